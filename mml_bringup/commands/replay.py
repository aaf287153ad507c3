from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    bag: Annotated[Path, Argument(help="A bag's folder or file, a run's folder, or a video.")],
    out: Annotated[Path | None, Option(help="An empty folder. [default: under runs/]")] = None,
    camera: Annotated[str | None, Option(help="The image topic, if there are several.")] = None,
    rate: Annotated[
        float | None, Option(help="Publish under /replay, with /clock; 1 is real time.")
    ] = None,
    seconds: Annotated[float | None, Option(help="Only this much of the recording.")] = None,
    config: Annotated[Path | None, Option(help="For footage: an arbiter's YAML file.")] = None,
    learner: Annotated[str | None, Option(help="For footage: default, round-robin, ...")] = None,
    budget: Annotated[float | None, Option(help="For footage: cores. [default: 0.25]")] = None,
) -> None:
    """Run modules, arbiter and memory on a recording, and write a report with CSV tables."""
    from mml_core.plugins import allow
    from mml_replay.session import replay

    allow(learner)
    replay(bag, out, camera, rate, seconds, config, learner, budget)
