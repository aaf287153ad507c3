"""Reaching on an iCub."""

import math
import os
import sys
from collections.abc import Sequence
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
from mml_core.geometry import Vector
from mml_core.graph import Part, Wrapper
from mml_core.icub import LEFT_SHOULDER
from mml_core.records import ProtoObject, Tick
from perception_modules.faces import FaceFinder
from task_policies.reaching_monitor import EYE_CONTACT
from task_policies.sensed_monitors import SensedReachingMonitor
from world_bridges.robot.robot import VERDICT, Brake, Robot
from world_bridges.tabletop import TABLE_HEIGHT
from world_bridges.yarp.frames import Workspace
from world_bridges.yarp.settings import ICubSettings


class FromShoulder(Wrapper):
    """Shows a policy the scene as the simulated left arm would have it, wherever `shoulder` is."""

    def __init__(self, policy: Part, shoulder: Vector) -> None:
        super().__init__(policy)
        self._side, self._rise = math.copysign(1, shoulder[1]), LEFT_SHOULDER[2] - shoulder[2]

    def step(self, tick: Tick, memory: list[ProtoObject], hand: Vector, *rest: Any) -> list[Any]:
        side, rise = self._side, self._rise
        shown = [it._replace(y=side * it.y, z=it.z + rise, vy=side * it.vy) for it in memory]
        target, *hints = self.part.step(tick, shown, self._moved(hand, rise), *rest)
        return [target and self._moved(target, -rise), *hints]

    def _moved(self, point: Sequence[float], rise: float) -> Vector:
        return point[0], self._side * point[1], point[2] + rise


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
    build, shoulder = scenario.policy.build, Workspace(settings).shoulder
    policy = replace(scenario.policy, build=lambda: FromShoulder(build(), shoulder))
    return replace(scenario, monitor=monitor, modules=modules, policy=policy)


def use_installed_yarp() -> None:
    """Call before YARP is imported. conda says where its devices are only when activated."""
    folders = (Path(sys.prefix, "share", name) for name in ("yarp", "iCub"))
    known = [os.getenv("YARP_DATA_DIRS", ""), *(str(f) for f in folders if f.is_dir())]
    if any(known):
        os.environ["YARP_DATA_DIRS"] = os.pathsep.join(filter(None, known))
    os.environ.setdefault("YARP_QUIET", "1")


def _connect(node: Any, _listener: Any, *arguments: Any) -> Robot:
    require_world("yarp")
    use_installed_yarp()
    from world_bridges.yarp.icub import YarpICub

    return YarpICub(node, *arguments)


def _brake(_node: Any, settings: ICubSettings) -> Brake:
    use_installed_yarp()
    from world_bridges.yarp.icub import ICubBrake

    return ICubBrake(settings)


DEPLOYMENT = Deployment("reaching", "icub.yaml", ICubSettings, _adapt, _connect, _brake)
