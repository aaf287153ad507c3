from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mml_bringup.commands.bench import MOST_JOBS


def command(
    recordings: Annotated[
        list[Path],
        Argument(help="Logs of `mml arbitrate`, or else recordings of `mml run --record`."),
    ],
    out: Annotated[Path | None, Option(help="An empty folder. [default: under runs/]")] = None,
    learner: Annotated[
        str | None, Option(help="default, mml, ... [default: the strategy's, or else default]")
    ] = None,
    strategy: Annotated[
        Path | None, Option(help="Go on from this strategy.json, or a folder of RESOURCE.json.")
    ] = None,
    jobs: Annotated[
        int | None,
        Option(min=1, max=MOST_JOBS, help="For logs: processes. [default: one for each core]"),
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="For logs: a Dask scheduler.")
    ] = None,
) -> None:
    """Fit one strategy to the decisions and rewards of many robots or runs."""
    from mml_core.errors import MmlError
    from mml_core.plugins import allow
    from mml_ros.log.reader import is_log, logs_in

    allow(learner)
    logs = [log for path in recordings for log in logs_in(path)]
    if any(map(is_log, logs)):
        _from_logs(logs, out, learner, strategy, jobs, cluster)
    elif cluster:
        raise MmlError(f"--cluster is for the logs of arbiters, and {recordings[0]} is none")
    else:
        _from_bags(recordings, out, learner, strategy)


def _from_logs(
    logs: list[Path],
    out: Path | None,
    learner: str | None,
    strategy: Path | None,
    jobs: int | None,
    cluster: str | None,
) -> None:
    from mml_core.errors import printable, require_extra

    require_extra("bench", "joblib")
    from joblib import cpu_count

    from mml_analysis.progress import progress
    from mml_bringup.workers import workers
    from mml_core.files import new_folder
    from mml_manager.explain.explaining import learned_by
    from mml_replay.fleet import learn_from_logs

    if out:
        new_folder(out, "learn")  # to refuse it before the work, and not after
    processes = min(jobs or cpu_count(), len(logs))
    with workers(processes, cluster), progress("log", len(logs)) as advance:
        fit = learn_from_logs(logs, learner, strategy, advance)
    for note in fit.notes:
        print(f"note: {printable(note)}")
    folder = new_folder(out, "learn")
    for name, arbiter in fit.arbiters.items():
        saved = folder / f"{name if len(fit.counts) > 1 else 'strategy'}.json"
        arbiter.save(saved)
        counts = ", ".join(f"{fit.counts[name][k]} {k}" for k in ("steps", "rewards", "episodes"))
        print(f"\n{name}: learned from {counts}.", *learned_by(arbiter), sep="\n")
        print(f"Strategy: {saved}")


def _from_bags(
    bags: list[Path], out: Path | None, learner: str | None, strategy: Path | None
) -> None:
    from mml_core.errors import MmlError
    from mml_core.files import new_folder
    from mml_replay.offline import OfflineFit
    from world_bridges.bag.reader import Bag

    fit = OfflineFit(learner, strategy)
    for path in bags:
        with Bag(path) as bag:
            fit.learn_from(bag)
    if not fit.rewards:
        raise MmlError(f"None of the {fit.steps} recorded steps has a reward to learn from")
    saved = new_folder(out, "learn") / "strategy.json"
    fit.arbiter.save(saved)
    print(f"Learned from {fit.steps} steps in {fit.epochs} epochs.\nStrategy: {saved}")
