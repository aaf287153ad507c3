from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from mml_core.errors import MmlError


def command(
    context: Context,
    strategy: Annotated[
        Path, Argument(help="A strategy, or an arbiter's YAML file for all that it has saved.")
    ],
    config: Annotated[
        Path | None, Option(help="The arbiter's file, whose guarantees shape the strategy's rates.")
    ] = None,
    rates: Annotated[
        Path | None, Option(help="Write an arbiter's file with these rates, and no learner.")
    ] = None,
) -> None:
    """Say what a strategy has learned, and give the equivalent fixed rates."""
    from mml_manager.explain.explaining import ExplainedFile, explain_strategy
    from mml_manager.gate.loading import load_config

    is_config = strategy.suffix.lower() in (".yaml", ".yml")
    if is_config and config:
        raise MmlError(f"{strategy} is an arbiter's file already, so leave out --config")
    if not (is_config or config):
        if rates:
            raise MmlError("--rates needs the arbiter's file too. Name it with --config")
        print(*explain_strategy(strategy), sep="\n")
        return
    file = load_config(config or strategy, context.obj)
    explained = ExplainedFile(file, None if is_config else strategy)
    print(*explained.lines(), sep="\n")
    if rates:
        explained.write_rates(rates)
        print(f"Wrote these rates to {rates}. Run it with `mml arbitrate`.")
