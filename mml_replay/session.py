"""A replay or a what-if from start to end, as the commands run them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from threading import Event

import cv2
from rich.console import Console
from rich.live import Live

from mml_analysis.attention_log import AttentionLog
from mml_analysis.comparison import Comparison
from mml_analysis.moments import Moment
from mml_bringup.recording import recorded_settings
from mml_bringup.settings import Settings
from mml_bringup.worlds import require_ros
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.files import new_folder
from mml_core.interrupts import stop_requests
from mml_replay import what_if
from mml_replay.budgeted_run import FootageRun
from mml_replay.footage import Footage
from mml_replay.plans import inputs_named, plan_for
from mml_replay.recorded_run import RecordedRun
from mml_replay.replay import Replay
from world_bridges.bag.reader import Bag

SLOWEST_RATE = 0.001
MOST_MODULE_LINES = 40  # more are only in the report and in modules.csv


@contextmanager
def _opened(
    path: Path, camera: str | None, files: Sequence[Path | None]
) -> Iterator[tuple[Bag, Settings | Footage, Event]]:
    """One of our recordings is replayed as the run it was, unless a camera is named."""
    cv2.setNumThreads(0)  # a budget counts the seconds of one core
    with Bag(path) as bag, recorded_settings(bag) as settings:
        source = (
            settings if settings and not camera else Footage(bag, camera, inputs_named(bag, files))
        )
        with stop_requests() as stop:
            yield bag, source, stop
    if stop.is_set():
        raise KeyboardInterrupt


def _require_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise MmlError(f"--{name} must be a number above 0, not {value:g}")


def _refuse_for_recorded_run(bag: Bag, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise MmlError(
                f"{bag.path} records a scenario, which --{name} cannot change. `mml whatif "
                "--learner` compares learners, and --camera takes the frames as plain footage"
            )


def replay(
    path: Path,
    out: Path | None = None,
    camera: str | None = None,
    rate: float | None = None,
    seconds: float | None = None,
    config: Path | None = None,
    learner: str | None = None,
    budget: float | None = None,
) -> None:
    _require_positive(rate=rate, seconds=seconds, budget=budget)
    if rate and rate < SLOWEST_RATE:
        raise MmlError(f"--rate must be at least {SLOWEST_RATE}, not {rate:g}")
    if rate:
        require_ros()
    with _opened(path, camera, [config]) as (bag, source, stop), ExitStack() as live:
        run: Replay
        if isinstance(source, Settings):
            _refuse_for_recorded_run(bag, config=config, learner=learner, budget=budget)
            run = RecordedRun(bag, source)
        else:
            plan = plan_for(source, config, learner, budget)
            run = FootageRun(source.steps(plan.sources.values()), plan.sources, source.radius, plan)
        out = new_folder(out, "replay")
        moments = watched(run.moments(), stop, seconds)
        log = analyse(run, _broadcast(run, moments, rate, stop, live) if rate else moments, out)
        print(run.verdict(), *bag.problems.tally())
        summary = [run.verdict(), *bag.problems, *bag.problems.tally()]
        print(write_report(out, f"Replay of {path.name}", summary, log, run.reward_is))


def _broadcast(
    run: Replay, moments: Iterable[Moment], rate: float, stop: Event, live: ExitStack
) -> Iterator[Moment]:
    from world_bridges.bag.broadcast import broadcasting

    show = live.enter_context(broadcasting(rate, stop))
    for moment in moments:
        values = {
            topics.FRAME: moment.frame,
            topics.MEMORY: moment.memory,
            topics.GRANT: " ".join(claim.module for claim in moment.granted),
            topics.REWARD: moment.reward,
            topics.OUTCOME: moment.outcome,
        }
        show(run.began + moment.time, values)
        yield moment


def compare(
    path: Path,
    out: Path | None,
    camera: str | None,
    seconds: float | None,
    configs: Sequence[Path],
    learners: Sequence[str],
    budgets: Sequence[float],
) -> None:
    _require_positive(seconds=seconds)
    for budget in budgets:
        _require_positive(budget=budget)
    with _opened(path, camera, configs) as (bag, source, stop):
        if isinstance(source, Settings):
            variants = what_if.of_recorded_run(bag, source, learners)
            _refuse_for_recorded_run(bag, config=configs, budget=budgets)
        else:
            variants = what_if.of_footage(source, configs, learners, budgets)
        out = new_folder(out, "whatif")
        comparison = variants.compare(watched(variants.reference.moments(), stop, seconds), out)
        _print_rows(comparison)
        print(variants.caveat, *bag.problems.tally())
        summary = [
            variants.reference.verdict(),
            variants.caveat,
            *bag.problems,
            *bag.problems.tally(),
        ]
        print(write_report(out, f"What if: {path.name}", summary, comparison))


def _print_rows(comparison: Comparison) -> None:
    def given(figures: Iterable[tuple[str, float | None]]) -> str:
        return ", ".join(f"{name} {value:g}" for name, value in figures if value is not None)

    modules = comparison.module_rows()
    for row in comparison.rows():
        figures = zip(row._fields[1:-1], row[1:-1], strict=True)
        print(f"{row.variant}: {given(figures) or f'not sound. {row.note}'}")
        if sum(map(len, modules.values())) <= MOST_MODULE_LINES:
            for own in modules.get(row.variant, []):
                print(f"  {own.module}: {given(own.figures().items())}")


def watched(moments: Iterable[Moment], stop: Event, seconds: float | None) -> Iterator[Moment]:
    """Until the user stops it or `seconds` are over, with the time shown in a terminal."""
    now = 0.0
    console = Console(stderr=True)
    with Live(get_renderable=lambda: f"{now:.0f} s replayed", console=console, transient=True):
        for moment in moments:
            now = moment.time
            yield moment
            if stop.is_set() or (seconds is not None and now >= seconds):
                return


def analyse(replay: Replay, moments: Iterable[Moment], out: Path) -> AttentionLog:
    """Writes the CSV files."""
    with closing(AttentionLog(out, replay.claims)) as log:
        for moment in moments:
            log.add(moment)
    replay.save(out)
    return log


def write_report(
    out: Path,
    title: str,
    summary: Sequence[str],
    found: AttentionLog | Comparison,
    reward: str = "",
) -> str:
    """Says where the results are."""
    if not (found.steps and find_spec("matplotlib") and find_spec("jinja2")):
        return f"Results: {out} (a report needs a step, matplotlib and jinja2)"
    from mml_analysis.attention_report import attention_sections, comparison_sections
    from mml_analysis.page import write_page

    if isinstance(found, AttentionLog):
        sections = attention_sections(found, reward)
    else:
        sections = comparison_sections(found)
    return f"Report: {write_page(out / 'report.html', title, ' '.join(summary), sections)}"
