"""Reaching on an iCub."""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mml_bringup.robots.deployment import Deployment
from mml_bringup.scenarios.assembly import Scenario
from mml_bringup.scenarios.reaching import PARTNER
from mml_bringup.worlds import require_world
from mml_core import topics
from mml_core.errors import MmlError
from perception_modules.faces import FaceFinder
from task_policies.reaching_monitor import EYE_CONTACT
from task_policies.sensed_monitors import SensedReachingMonitor
from world_bridges.robot.robot import VERDICT, Robot
from world_bridges.tabletop import TABLE_HEIGHT
from world_bridges.yarp.settings import ICubSettings


def _adapt(scenario: Scenario, settings: ICubSettings) -> Scenario:
    if PARTNER not in scenario.module_names:
        raise MmlError("On an iCub there is one partner, so `table` must be 'thesis'")
    simulated: Any = scenario.monitor.build()
    ahead, left, above_table = settings.seat
    seat = ahead, left, TABLE_HEIGHT + above_table
    monitor = replace(
        scenario.monitor,
        build=partial(SensedReachingMonitor, simulated.task, seat, settings.judge == "senses"),
        inputs=[topics.TICK, VERDICT, topics.MEMORY, topics.HAND, topics.CAMERA],
    )
    finder = partial(FaceFinder, seat, EYE_CONTACT)
    modules = [replace(m, build=finder) if m.name == PARTNER else m for m in scenario.modules]
    return replace(scenario, monitor=monitor, modules=modules)


def use_installed_yarp() -> None:
    """Call before YARP is imported. conda says where its devices are only when activated."""
    folders = (Path(sys.prefix, "share", name) for name in ("yarp", "iCub"))
    known = [os.getenv("YARP_DATA_DIRS", ""), *(str(f) for f in folders if f.is_dir())]
    if any(known):
        os.environ["YARP_DATA_DIRS"] = os.pathsep.join(filter(None, known))
    os.environ.setdefault("YARP_QUIET", "1")


def _connect(node: Any, _listener: Any, settings: ICubSettings, may_move: bool) -> Robot:
    require_world("yarp")
    use_installed_yarp()
    from world_bridges.yarp.icub import YarpICub

    return YarpICub(node, settings, may_move)


DEPLOYMENT = Deployment("reaching", "icub.yaml", ICubSettings, _adapt, _connect)
