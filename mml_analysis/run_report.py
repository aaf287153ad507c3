"""report.html, from the files in a run's folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mml_analysis import film, run_plots
from mml_analysis.page import Section, colours_of, write_page
from mml_analysis.tables import PEER_FOLDER, read_epochs
from mml_core.files import RUN_VERSION, STRATEGY_VERSION, load_versioned
from mml_core.records import STEP_SECONDS, SUCCESS, EpochResult, percent

SHORTEST_WINDOW, LONGEST_WINDOW = 10, 100


class Run(NamedTuple):
    epochs: list[EpochResult]
    settings: dict[str, Any]
    strategy: dict[str, Any] | None
    filmed: dict[str, Any] | None

    @classmethod
    def read(cls, folder: Path) -> "Run":
        return cls(
            read_epochs(folder / "epochs.csv"),
            load_versioned(folder / "run.json", "run", RUN_VERSION),
            _saved(folder / "strategy.json", "strategy", STRATEGY_VERSION),
            _saved(folder / "film.json", "film", film.VERSION),
        )

    @property
    def learner(self) -> str:
        return self.strategy["learner"] if self.strategy else self.settings["learner"] or "default"


def write_run_report(folder: Path) -> Path:
    """Needs one completed epoch. What a dead node did not save is left out."""
    run = Run.read(folder)
    epochs, settings, peer = run.epochs, run.settings, _finished_peer(folder, run)
    window = min(len(epochs), LONGEST_WINDOW, max(SHORTEST_WINDOW, len(epochs) // 5))
    colours = colours_of(list(epochs[0].grants))
    curves = [(each.learner, each.epochs) for each in (run, peer) if each]
    sections = [
        Section(
            "Learning curve and outcomes",
            f"Each point is the mean of the last {window} epochs, or of all so far.",
            [run_plots.learning_curve(curves, window)],
            _outcome_table(epochs, peer, window),
        ),
        Section("Who was granted", figures=[run_plots.shares(epochs, window, colours)]),
    ]
    if reels := _reels(run, peer):
        animation, *stills = _film_sections(reels, colours)
        sections = [animation, *sections, *stills]
    if run.strategy:
        picture = run_plots.strategy_picture(
            run.strategy["worth"], epochs[-window:], run.strategy["state"], colours
        )
        about = "For the same in sentences, run mml explain on strategy.json in this folder."
        sections.append(Section("The learned strategy", about, [picture]))
    minutes = sum(result.steps for result in epochs) * STEP_SECONDS / 60
    summary = (
        f"{percent(epochs[-window:], SUCCESS):.0f}% success in the last {window} of {len(epochs)} "
        f"epochs ({minutes:.0f} minutes of robot time). "
    )
    if peer:
        summary += f"In the same epochs, {peer.learner} has {percent(peer.epochs[-window:]):.0f}%. "
    summary += (
        f"Learner {run.learner}, policy {settings['policy']}, memory {settings['memory']}, "
        f"seed {settings['seed']}."
    )
    title = f"{settings['scenario']} in the {settings['world']} world"
    return write_page(folder / "report.html", title, summary, sections)


def _finished_peer(folder: Path, run: Run) -> Run | None:
    if not (folder / PEER_FOLDER / "epochs.csv").is_file():
        return None
    peer = Run.read(folder / PEER_FOLDER)
    return peer if len(peer.epochs) == len(run.epochs) else None


def _saved(path: Path, kind: str, version: int) -> dict[str, Any] | None:
    return load_versioned(path, kind, version) if path.is_file() else None


def _outcome_table(epochs: Sequence[EpochResult], peer: Run | None, window: int) -> list[list[str]]:
    spans = {
        f"first {window} epochs": epochs[:window],
        f"last {window}": epochs[-window:],
        "all": epochs,
    }
    if peer:
        spans[f"{peer.learner}, last {window}"] = peer.epochs[-window:]
    outcomes = run_plots.outcomes_of([result for span in spans.values() for result in span])
    return [
        ["outcome", *spans],
        *([o, *(f"{percent(span, o):.0f}%" for span in spans.values())] for o in outcomes),
    ]


def _reels(run: Run, peer: Run | None) -> dict[str, run_plots.Reel]:
    """The learner's last epochs stand next to the peer's, or else next to its own first."""
    ours = run.filmed or {}
    first = {"Before learning": ours.get("before")}
    last = {"After learning": ours.get("after")}
    reels = first | last
    if peer and peer.filmed:
        reels = last | {f"{peer.learner}, in the same epochs": peer.filmed["after"]} | first
    return {title: reel for title, reel in reels.items() if reel}


def _film_sections(reels: dict[str, run_plots.Reel], colours: dict[str, str]) -> list[Section]:
    return [
        Section(
            "What the robot saw, attended to and remembered",
            "Above, the camera; below, the scene from above. Rings are memory, with its age in "
            "steps. Dots are the truth, and the black line is the hand's or the base's path.",
            film={"reels": list(reels.items()), "colours": colours},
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
