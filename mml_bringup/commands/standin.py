import sys
from typing import Annotated

from typer import Argument, Exit, Option

from mml_core.errors import MmlError
from mml_core.supervisor import MML


def command(
    world: Annotated[str, Argument(help="base or yarp.")],
    then: Annotated[
        list[str],
        Argument(metavar="-- COMMAND", help="Run beside it, such as `mml run` or a shell."),
    ],
    seed: Annotated[int, Option(min=0, help="Decides the layouts.")] = 0,
    gui: Annotated[bool, Option("--gui", help="Open Gazebo's window.")] = False,
    right_arm: Annotated[
        bool, Option("--right-arm", help="Give the iCub's right arm the controller.")
    ] = False,
) -> None:
    """Start a simulated robot in real time, on a private network, to try a deployment."""
    from mml_bench.stand_ins.hosting import run_beside, stand_in
    from mml_bench.stand_ins.isolation import is_isolated, run_isolated

    if right_arm and world != "yarp":
        raise MmlError("--right-arm is for the stand-in 'yarp'")
    if world == "yarp" and not is_isolated():
        run_isolated([*MML, *sys.argv[1:]])
    del sys.argv[1:]  # rclpy would take the command's NAME:=VALUE for its own
    with stand_in(world, seed, gui, 0, **({"arm": "right"} if right_arm else {})) as (node, robot):
        exit_code = run_beside(node, then)
    if robot.outcomes:
        print(f"What truly happened: {', '.join(robot.outcomes)}")
    raise Exit(exit_code)
