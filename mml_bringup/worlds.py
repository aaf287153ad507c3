"""Whether each world, and ROS itself, can run on this machine."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

from mml_core.errors import MmlError
from world_bridges.gazebo import availability


def ros_problem() -> str | None:
    try:
        for package in ("rclpy.experimental", "sensor_msgs.msg", "visualization_msgs.msg"):
            import_module(package)
    except ImportError as error:
        return (
            f"ROS 2 is missing ({error}). Source ROS 2 Jazzy, with rclpy 7.1.4 or later, or "
            "install requirements/ros.txt with pip, as `make setup` does"
        )
    return None


def require_ros() -> None:
    if problem := ros_problem():
        raise MmlError(problem)


def _yarp_problem() -> str | None:
    if find_spec("yarp") is None:
        return (
            "YARP's Python bindings are missing. Install them, or run `make setup-yarp` in the "
            "repository and use .robots/bin/mml"
        )
    return ros_problem()


PROBLEM_OF_WORLD: dict[str, Callable[[], str | None]] = {
    "embedded": lambda: None,
    "gazebo": availability.problem,
    "base": ros_problem,
    "yarp": _yarp_problem,
}


def require_world(world: str) -> None:
    if problem := PROBLEM_OF_WORLD[world]():
        raise MmlError(problem)
