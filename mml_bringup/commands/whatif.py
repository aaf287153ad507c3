from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    bag: Annotated[Path, Argument(help="A bag's folder or file, a run's folder, or a video.")],
    learner: Annotated[list[str] | None, Option(help="Repeatable. [default: the file's]")] = None,
    budget: Annotated[list[float] | None, Option(help="In cores. Repeatable.")] = None,
    config: Annotated[
        list[Path] | None, Option(help="An arbiter's file. Repeatable. [default: the recorded one]")
    ] = None,
    out: Annotated[Path | None, Option(help="An empty folder. [default: under runs/]")] = None,
    camera: Annotated[str | None, Option(help="The image topic, if no file names it.")] = None,
    seconds: Annotated[float | None, Option(help="Only this much of the recording.")] = None,
) -> None:
    """Run a recording again under other learners, budgets or configs, beside two baselines."""
    from mml_core.plugins import allow
    from mml_replay.session import compare

    allow(*learner or [])
    compare(bag, out, camera, seconds, config or [], learner or [], budget or [])
