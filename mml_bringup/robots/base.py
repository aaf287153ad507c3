"""Navigation on a mobile base."""

from dataclasses import replace
from typing import Any

from mml_bringup.robots.deployment import Deployment
from mml_bringup.scenarios.assembly import Scenario
from mml_core import topics
from task_policies.sensed_monitors import SURE_SHARE, SensedNavigationMonitor
from world_bridges.arena import BALL_RADIUS
from world_bridges.base.footprint import Footprint
from world_bridges.base.settings import BaseSettings
from world_bridges.robot.robot import VERDICT, Brake, Robot

LAST_STRETCH = 0.05  # metres that it needs to stop in, at its slowest


def _adapt(scenario: Scenario, settings: BaseSettings) -> Scenario:
    simulated: Any = scenario.monitor.build()
    task = simulated.task
    if settings.footprint:  # a low scanner sees the target too, and stops the base before it
        nearest = Footprint(settings.footprint).front + settings.clearance + LAST_STRETCH
        reach = max(task.pickup_radius, (nearest + BALL_RADIUS) / SURE_SHARE)
        task = replace(task, pickup_radius=reach)
    monitor = replace(
        scenario.monitor,
        build=lambda: SensedNavigationMonitor(task, settings.judge == "senses"),
        inputs=[topics.TICK, VERDICT, topics.MEMORY, topics.ODOMETRY],
    )
    return replace(scenario, monitor=monitor)


def _connect(
    node: Any, listener: Any, settings: BaseSettings, may_move: bool, _folder: Any
) -> Robot:
    from world_bridges.base.mobile_base import MobileBase

    return MobileBase(node, listener, settings, may_move)


def _brake(node: Any, settings: BaseSettings) -> Brake:
    from world_bridges.base.odometer import Odometer
    from world_bridges.base.wheels import Wheels

    return Wheels(node, settings.cmd_vel, True, Odometer.listening(node, settings.odometry))


DEPLOYMENT = Deployment("navigation", "base.yaml", BaseSettings, _adapt, _connect, _brake)
