from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    bags: Annotated[list[Path], Argument(help="Recordings made by `mml run --record`.")],
    out: Annotated[Path | None, Option(help="An empty folder. [default: under runs/]")] = None,
    learner: Annotated[
        str | None, Option(help="default, mml, ... [default: the strategy's, or else default]")
    ] = None,
    strategy: Annotated[Path | None, Option(help="Go on from this strategy.json.")] = None,
) -> None:
    """Fit a strategy to recorded decisions and rewards, to start a robot from."""
    from mml_core.errors import MmlError
    from mml_core.files import new_folder
    from mml_core.plugins import allow
    from mml_replay.offline import OfflineFit
    from world_bridges.bag.reader import Bag

    allow(learner)
    fit = OfflineFit(learner, strategy)
    for path in bags:
        with Bag(path) as bag:
            fit.learn_from(bag)
    if not fit.rewards:
        raise MmlError(f"None of the {fit.steps} recorded steps has a reward to learn from")
    saved = new_folder(out, "learn") / "strategy.json"
    fit.arbiter.save(saved)
    print(f"Learned from {fit.steps} steps in {fit.epochs} epochs.\nStrategy: {saved}")
