from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from mml_core.errors import MmlError


def command(
    context: Context,
    file: Annotated[Path, Argument(help="The arbiter's YAML file.")],
    live: Annotated[
        bool, Option("--live", help="Also check topics and types against the running graph.")
    ] = False,
    wait: Annotated[float, Option(min=0, help="Seconds to wait for topics, with --live.")] = 3.0,
) -> None:
    """Name each mistake in an arbiter's file. It takes --ros-args."""
    from mml_manager.gate.config import Exclusive
    from mml_manager.gate.loading import load_config
    from mml_manager.gate.longest_waits import longest_waits
    from mml_manager.gate.store import Store, default_folder
    from mml_manager.node.messages import stop_mistakes

    loaded = load_config(file, context.obj)
    config = loaded.config
    store = Store(config.state_dir or default_folder(loaded.path, loaded.full_name), config)
    for name in config.resources:
        store.opened(name)
    for note in store.notes:
        print(f"warning: {note}")
    mistakes = list(stop_mistakes(config))
    if live and not mistakes:
        from mml_manager.node.graph_check import graph_mistakes

        mistakes, warnings = graph_mistakes(loaded, wait)
        for warning in warnings:
            print(f"warning: {warning}")
    if mistakes:
        raise MmlError("\n".join(f"{file}: {mistake}" for mistake in mistakes))
    waits = longest_waits(config)
    for name, keys in config.resources.items():
        if isinstance(keys, Exclusive):
            shared = keys.output or keys.action
            rule = f"one at a time on {shared}, decided every {keys.step_seconds():g} s"
        else:
            rule = f"a budget of {keys.budget:g} a second"
            if keys.keep_free is not None:
                rule = f"what leaves {keys.keep_free:g} cores free, up to {rule}"
        print(f"{name}: {', '.join(keys.modules) or 'no modules listed'}; {rule}")
        for module, longest in waits[name].items():
            print(f"  longest wait of {module}: {longest}")
    print("The file is valid" + (", and fits the running graph." if live else "."))
