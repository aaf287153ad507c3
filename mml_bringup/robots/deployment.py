"""Turns a scenario, as the simulations run it, into the graph for a real robot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from mml_bringup.robots import deployment_of
from mml_bringup.scenarios import describe
from mml_bringup.scenarios.assembly import Scenario
from mml_bringup.scenarios.own_modules import add_modules
from mml_bringup.settings import Settings, validated
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.graph import Node
from world_bridges.robot.robot import GUARD, VERDICT, Brake, Robot, RobotSettings

LATEST_TICK = 0.03  # seconds by which the world node may overrun a step


@dataclass(frozen=True)
class Deployment:
    scenario: str
    example: str  # the commented file of its settings, under config/
    settings: type[RobotSettings]
    adapt: Callable[[Scenario, Any], Scenario]  # replaces the parts that are told the truth
    connect: Callable[..., Robot]  # from a ROS node, a listener, the settings, `may_move`, a folder
    brake: Callable[..., Brake]  # from a ROS node and the settings


def robot_settings(world: str, values: dict[str, Any]) -> Any:
    deployment = deployment_of(world)
    fields = deployment.settings.model_fields
    if not values and any(field.is_required() for field in fields.values()):
        example = shared_file(f"config/{deployment.example}")
        raise MmlError(f"World '{world}' needs --robot FILE (robot:=FILE). Start from {example}")
    return validated(deployment.settings, values, "robot setting")


def robot_graph(settings: Settings) -> list[Node]:
    """Its first node stands for the robot: only its wiring is used."""
    deployment = deployment_of(settings.world)
    if settings.scenario != deployment.scenario:
        raise MmlError(f"World '{settings.world}' runs the scenario '{deployment.scenario}' alone")
    robot = robot_settings(settings.world, settings.robot)
    scenario = describe(settings.model_copy(update={"world": "embedded", "modules": {}}))
    if topics.TRUTH in (scenario.memory_sources or ()):
        raise MmlError(f"'{settings.learner}' needs the ground truth, which a robot does not have")
    scenario = replace(deployment.adapt(scenario, robot), senses=[*scenario.senses, VERDICT])
    scenario.robot_step = robot.step_seconds + LATEST_TICK
    add_modules(scenario, settings)  # after the robot's own, which a user's may replace
    if GUARD in scenario.module_names:
        raise MmlError(f"On a robot, '{GUARD}' is the name of a node of our own. Choose another")
    # In lock-step the journal holds a step back until every node has answered. Here none can be.
    return [
        replace(node, inputs=[*node.inputs[:-1], []])
        if topics.EPOCHS_DONE in node.outputs
        else node
        for node in scenario.nodes(settings)
    ]
