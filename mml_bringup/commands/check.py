from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mml_core.errors import MmlError


def command(
    file: Annotated[Path, Argument(help="The arbiter's YAML file.")],
    live: Annotated[
        bool, Option("--live", help="Also check topics and types against the running graph.")
    ] = False,
    wait: Annotated[float, Option(min=0, help="Seconds to wait for topics, with --live.")] = 3.0,
) -> None:
    """Name each mistake in an arbiter's file."""
    from mml_manager.gate.config import Exclusive
    from mml_manager.gate.loading import load_config

    loaded = load_config(file)
    if live:
        from mml_manager.node.graph_check import graph_mistakes

        if mistakes := graph_mistakes(loaded, wait):
            raise MmlError("\n".join(f"{file}: {mistake}" for mistake in mistakes))
    for name, keys in loaded.config.resources.items():
        if isinstance(keys, Exclusive):
            rule = f"one at a time on {keys.output}, decided every {keys.step_seconds():g} s"
        else:
            rule = f"a budget of {keys.budget:g} a second"
        print(f"{name}: {', '.join(keys.modules) or 'no modules listed'}; {rule}")
    print("The file is valid" + (", and fits the running graph." if live else "."))
