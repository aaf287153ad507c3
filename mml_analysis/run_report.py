"""report.html, from the files in a run's folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mml_analysis import film, run_plots
from mml_analysis.page import Section, colours_of, write_page
from mml_analysis.tables import read_epochs
from mml_core.files import RUN_VERSION, STRATEGY_VERSION, load_versioned
from mml_core.records import STEP_SECONDS, SUCCESS, EpochResult, percent

SHORTEST_WINDOW, LONGEST_WINDOW = 10, 100


def write_run_report(folder: Path) -> Path:
    """Needs one completed epoch. What a dead node did not save is left out."""
    epochs = read_epochs(folder / "epochs.csv")
    run = load_versioned(folder / "run.json", "run", RUN_VERSION)
    strategy = _saved(folder / "strategy.json", "strategy", STRATEGY_VERSION)
    filmed = _saved(folder / "film.json", "film", film.VERSION)
    window = min(len(epochs), LONGEST_WINDOW, max(SHORTEST_WINDOW, len(epochs) // 5))
    colours = colours_of(list(epochs[0].grants))
    sections = [
        Section(
            "Learning curve and outcomes",
            f"Each point is the mean of the {window} epochs up to it.",
            [run_plots.learning_curve(epochs, window)],
            _outcome_table(epochs, window),
        ),
        Section("Who was granted", figures=[run_plots.shares(epochs, window, colours)]),
    ]
    if filmed and filmed["before"]:
        animation, *stills = _film_sections(filmed, colours)
        sections = [animation, *sections, *stills]
    if strategy:
        picture = run_plots.strategy_picture(
            strategy["worth"], epochs[-window:], strategy["state"], colours
        )
        sections.append(Section("The learned strategy", figures=[picture]))
    learner = strategy["learner"] if strategy else run["learner"] or "default"
    minutes = sum(result.steps for result in epochs) * STEP_SECONDS / 60
    summary = (
        f"{percent(epochs[-window:], SUCCESS):.0f}% success in the last {window} of {len(epochs)} "
        f"epochs ({minutes:.0f} minutes of robot time). Learner {learner}, policy {run['policy']}, "
        f"memory {run['memory']}, seed {run['seed']}."
    )
    title = f"{run['scenario']} in the {run['world']} world"
    return write_page(folder / "report.html", title, summary, sections)


def _saved(path: Path, kind: str, version: int) -> dict[str, Any] | None:
    return load_versioned(path, kind, version) if path.is_file() else None


def _outcome_table(epochs: Sequence[EpochResult], window: int) -> list[list[str]]:
    spans = {
        f"first {window} epochs": epochs[:window],
        f"last {window}": epochs[-window:],
        "all": epochs,
    }
    outcomes = run_plots.outcomes_of(epochs)
    return [
        ["outcome", *spans],
        *([o, *(f"{percent(span, o):.0f}%" for span in spans.values())] for o in outcomes),
    ]


def _film_sections(filmed: dict[str, Any], colours: dict[str, str]) -> list[Section]:
    reels = {f"{name} learning": filmed[name] for name in ("before", "after") if filmed[name]}
    return [
        Section(
            "What the robot saw, attended to and remembered",
            "Above, the camera; below, the scene from above. Rings are memory, with its age in "
            "steps. Dots are the truth, and the black line is the hand's or the base's path.",
            film={**filmed, "colours": colours},
        ),
        Section(
            "Timeline of grants",
            "A solid line ends a success, and a dotted line a failure.",
            [run_plots.grant_timeline(reels, colours)],
        ),
        Section(
            "Paths from above",
            "In metres, from the black square. Dots are where things were; rings are where memory "
            "held them to be.",
            [run_plots.paths_from_above(reels)],
        ),
    ]
