"""Scenarios on real robots. Each robot is a module here that exports one `DEPLOYMENT`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mml_bringup.robots.deployment import Deployment

ROBOT_WORLDS = ("base", "yarp")
# A flag, and never a setting: no file that is copied or run again can enable motion.
MAY_MOVE = "--enable-motion"


def deployment_of(world: str) -> "Deployment":
    return import_module(f"{__name__}.{world}").DEPLOYMENT
