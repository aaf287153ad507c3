"""Runs a stand-in on a private network, and a command beside it."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from typing import Any

from mml_bringup.robots import ROBOT_WORLDS
from mml_bringup.robots.yarp import use_installed_yarp
from mml_bringup.worlds import require_world
from mml_core.errors import unknown
from mml_core.interrupts import stop_requests
from mml_core.supervisor import Supervisor
from mml_ros.network import private_environment


@contextmanager
def stand_in(
    world: str, seed: int, gui: bool = False, first_epoch: int = 0, **options: str
) -> Iterator[tuple[Any, Any]]:
    """Its ROS node, and itself. It runs while the node is spun."""
    if world not in ROBOT_WORLDS:
        raise unknown("stand-in", world, ROBOT_WORLDS)
    require_world("gazebo")
    require_world(world)
    from mml_ros.spinning import ros_node

    os.environ.update(private_environment())
    use_installed_yarp()
    build = import_module(f"{__package__}.{world}").STAND_IN
    with (
        ros_node("stand_in") as node,
        closing(build(node, seed, first_epoch, gui, **options)) as robot,
    ):
        yield node, robot


def run_beside(node: Any, command: Sequence[str]) -> int:
    """Spins the stand-in's node until the command ends, and returns its exit code."""
    from mml_ros.spinning import spin

    with stop_requests() as stop, closing(Supervisor(signal.SIGINT, env=None)) as supervisor:
        beside = supervisor.start("command", command)
        spin([node], lambda: stop.is_set() or beside.poll() is not None)
    return beside.returncode
