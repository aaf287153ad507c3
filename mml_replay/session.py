"""A replay or a what-if from start to end, as the commands run them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event

import cv2

from mml_analysis.moments import Moment
from mml_bringup.recording import recorded_settings
from mml_bringup.settings import Settings
from mml_bringup.worlds import ros_problem
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.files import new_folder
from mml_core.interrupts import stop_requests
from mml_replay import what_if
from mml_replay.budgeted_run import BudgetedRun
from mml_replay.footage import Footage
from mml_replay.plans import plan_for
from mml_replay.recorded_run import RecordedRun
from mml_replay.replay import Replay, analyse, watched, write_report
from world_bridges.bag.reader import Bag

SLOWEST_RATE = 0.001


@contextmanager
def _opened(path: Path, camera: str | None) -> Iterator[tuple[Bag, Settings | Footage]]:
    """One of our recordings is replayed as the run it was, unless a camera is named."""
    cv2.setNumThreads(0)  # a budget counts the seconds of one core
    with Bag(path) as bag, recorded_settings(bag) as settings:
        yield bag, settings if settings and not camera else Footage(bag, camera)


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
    if rate and (problem := ros_problem()):
        raise MmlError(problem)
    with _opened(path, camera) as (bag, source), stop_requests() as stop, ExitStack() as live:
        run: Replay
        if isinstance(source, Settings):
            _refuse_for_recorded_run(bag, config=config, learner=learner, budget=budget)
            run = RecordedRun(bag, source)
        else:
            plan = plan_for(source, config, learner, budget)
            run = BudgetedRun(source.steps(plan.sources.values()), plan, source.radius)
        out = new_folder(out, "replay")
        moments = watched(run.moments(), stop, seconds)
        log = analyse(run, _broadcast(run, moments, rate, stop, live) if rate else moments, out)
        print(run.verdict(), *bag.problems.tally())
        summary = [run.verdict(), *bag.problems, *bag.problems.tally()]
        print(write_report(out, f"Replay of {path.name}", summary, log, run.reward_is))
    if stop.is_set():
        raise KeyboardInterrupt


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
    with _opened(path, camera) as (bag, source), stop_requests() as stop:
        if isinstance(source, Settings):
            variants = what_if.of_recorded_run(bag, source, learners)
            _refuse_for_recorded_run(bag, config=configs, budget=budgets)
        else:
            variants = what_if.of_footage(source, configs, learners, budgets)
        out = new_folder(out, "whatif")
        comparison = variants.compare(watched(variants.reference.moments(), stop, seconds), out)
        for row in comparison.rows():
            figures = zip(row._fields[1:-1], row[1:-1], strict=True)
            given = ", ".join(f"{name} {value:g}" for name, value in figures if value is not None)
            print(f"{row.variant}: {given or f'not sound. {row.note}'}")
        print(variants.caveat, *bag.problems.tally())
        summary = [
            variants.reference.verdict(),
            variants.caveat,
            *bag.problems,
            *bag.problems.tally(),
        ]
        print(write_report(out, f"What if: {path.name}", summary, comparison))
    if stop.is_set():
        raise KeyboardInterrupt
