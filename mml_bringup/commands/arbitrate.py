from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    file: Annotated[Path, Argument(help="The arbiter's YAML file.")],
    ros_args: Annotated[
        list[str] | None, Argument(metavar="[-- --ros-args ...]", help="Remappings, as usual.")
    ] = None,
    shadow: Annotated[
        bool, Option("--shadow", help="Send and learn nothing; only report the decisions.")
    ] = False,
) -> None:
    """Run the arbiter in front of your own nodes, until Ctrl-C."""
    from mml_core.errors import MmlError
    from mml_core.interrupts import stop_requests

    if ros_args and ros_args[0] != "--ros-args":
        raise MmlError(f"Give one file. '{ros_args[0]}' is neither that nor --ros-args")
    with stop_requests() as stop:
        from mml_manager.gate.loading import load_config

        loaded = load_config(file)
        if shadow:
            loaded = loaded._replace(config=loaded.config.model_copy(update={"shadow": True}))

        from mml_manager.node.arbiter_node import arbitrate

        arbitrate(loaded, stop.is_set)
