"""Navigation on a mobile base."""

import time
from dataclasses import replace
from typing import Any

from mml_bringup.robots.deployment import Deployment
from mml_bringup.scenarios.assembly import Scenario
from mml_core import topics
from task_policies.sensed_monitors import SensedNavigationMonitor
from world_bridges.base.settings import BaseSettings
from world_bridges.robot.robot import VERDICT, Brake, Robot


def _adapt(scenario: Scenario, settings: BaseSettings) -> Scenario:
    simulated: Any = scenario.monitor.build()
    monitor = replace(
        scenario.monitor,
        build=lambda: SensedNavigationMonitor(simulated.task, settings.judge == "senses"),
        inputs=[topics.TICK, VERDICT, topics.MEMORY, topics.ODOMETRY],
    )
    return replace(scenario, monitor=monitor)


def _connect(
    node: Any, listener: Any, settings: BaseSettings, may_move: bool, _folder: Any
) -> Robot:
    from world_bridges.base.mobile_base import MobileBase

    return MobileBase(node, listener, settings, may_move)


def _brake(node: Any, settings: BaseSettings) -> Brake:
    from world_bridges.base.wheels import Wheels

    return Wheels(node, settings.cmd_vel, True, time.time)


DEPLOYMENT = Deployment("navigation", "base.yaml", BaseSettings, _adapt, _connect, _brake)
