from typing import Annotated

from typer import Context, Option


def command(
    context: Context,
    once: Annotated[bool, Option("--once", help="Print one screen and exit.")] = False,
    wait: Annotated[float, Option(min=0, help="Seconds to wait for it, with --once.")] = 10.0,
) -> None:
    """Show a running arbiter's rates, gaps, reward and verdict. It takes --ros-args."""
    from mml_core.interrupts import stop_requests
    from mml_manager.node.watch import watch

    with stop_requests() as stop:
        watch(stop.is_set, once, wait)
