from typing import Annotated

from typer import Argument, Exit, Option


def command(
    world: Annotated[str, Argument(help="base or yarp.")],
    then: Annotated[
        list[str] | None,
        Argument(metavar="[-- COMMAND]", help="Run beside it; the stand-in ends with it."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Decides the layouts.")] = 0,
    gui: Annotated[bool, Option("--gui", help="Open Gazebo's window.")] = False,
) -> None:
    """Start a simulated robot in real time, on a private network, to try a deployment."""
    from mml_bringup.stand_ins.hosting import host

    outcomes, exit_code = host(world, then or [], seed, gui)
    if outcomes:
        print(f"What truly happened: {', '.join(outcomes)}")
    raise Exit(exit_code)
