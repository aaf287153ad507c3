"""A scenario as a launch description, which starts the supervisor of its nodes."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from mml_bringup.robots import ROBOT_WORLDS
from mml_bringup.runners import supervisor_command
from mml_bringup.runs import prepare
from mml_bringup.settings import Settings, validated
from mml_core.errors import MmlError, unknown
from mml_core.files import shared_file
from mml_core.models import Strict
from mml_core.supervisor import PYTHON, node_environment, tied
from mml_ros.network import private_environment, private_namespace
from world_bridges.robot.robot import NAMESPACE

SECONDS_TO_END = "60"  # the default of 5 could kill a process that is still saving
ARGUMENTS = {
    "world": "embedded (the default), gazebo, or a real robot: base or yarp",
    "learner": "default, mml, round-robin, random, ..., or MODULE:CLASS",
    "modules": "Your own perception modules, as [NAME=]MODULE:CLASS with commas between",
    "epochs": "How many epochs to run",
    "seed": "Decides the setup and every epoch",
    "strategy": "A strategy.json to go on from",
    "policy": "default or thesis",
    "memory": "default or thesis",
    "out": "An empty folder for the results; by default a new one under runs/",
    "record": "true: write a bag of the run",
    "rviz": "true: show the robot, its frames and its memory in RViz",
    "gui": "true: open Gazebo's window",
    "robot": "A real robot's settings, as a YAML file",
    "enable_motion": "true: let a real robot move",
}


class Switches(Strict):
    rviz: bool = False
    enable_motion: bool = False


def optional_arguments(descriptions: dict[str, str]) -> list[DeclareLaunchArgument]:
    """An empty value leaves a setting at its default."""
    return [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]


def process_of(
    name: str, command: Sequence[object], environment: dict[str, str], *then: Any
) -> ExecuteProcess:
    """A process that ends with the launch, and fails it if it fails. `then` follows its end."""

    def exited(event: Any, context: LaunchContext) -> list[Any]:
        if event.returncode and not context.is_shutdown:
            # launch exits non-zero only after an exception.
            raise MmlError(f"The {name} failed (exit code {event.returncode})")
        return list(then)

    return ExecuteProcess(
        cmd=tied(command),
        name=name,
        additional_env=environment | node_environment(),
        output="screen",
        sigterm_timeout=SECONDS_TO_END,
        on_exit=exited,
    )


def scenario_launch(scenario: str | None = None, robot: str | None = None) -> LaunchDescription:
    """With no `scenario`, a launch argument names it. `robot` is the model that RViz shows."""
    declared = optional_arguments(ARGUMENTS)
    if scenario is None:
        about = "A scenario's name, MODULE:NAME, or a scenario file"
        declared.insert(0, DeclareLaunchArgument("scenario", description=about))
    return LaunchDescription([*declared, OpaqueFunction(function=_start, args=[scenario, robot])])


def _start(context: LaunchContext, scenario: str | None, robot: str | None) -> list[Any]:
    # Other names may be an including launch file's own, so only near misses are refused.
    for name in context.launch_configurations.keys() - ARGUMENTS.keys():
        if get_close_matches(name, ARGUMENTS, cutoff=0.8):
            raise unknown("argument", name, ARGUMENTS)
    options: dict[str, Any] = {
        name: context.launch_configurations[name] or None for name in ARGUMENTS
    }
    given = {name: options.pop(name) or False for name in Switches.model_fields}
    switches = validated(Switches, given, "argument")
    if switches.rviz:
        from ament_index_python import get_package_prefix

        for package in ("robot_state_publisher", "rviz2"):
            get_package_prefix(package)  # names what is missing, before a folder is made
    options["modules"] = options["modules"].split(",") if options["modules"] else ()
    settings = prepare(scenario or context.launch_configurations["scenario"], **options)
    on_robot = settings.world in ROBOT_WORLDS
    namespace = NAMESPACE if on_robot else private_namespace()
    environment = {} if on_robot else private_environment()
    viewers = _viewers(settings, robot, namespace, environment) if switches.rviz else []
    command = supervisor_command(settings, namespace, switches.enable_motion)
    actions = [
        *viewers,
        process_of("supervisor", command, environment, Shutdown(reason="the run has ended")),
    ]
    if on_robot:
        return actions
    where = f"This simulation is private: ROS_DOMAIN_ID={environment['ROS_DOMAIN_ID']}, {namespace}"
    return [LogInfo(msg=where), *actions]


def _viewers(
    settings: Settings, robot: str | None, namespace: str, environment: dict[str, str]
) -> list[ExecuteProcess]:
    """A base has a TF tree and a model of its own. Any other tree is kept in the namespace."""
    from mml_bringup import body_node

    view = ["-d", os.fspath(shared_file("config/scenario.rviz"))]
    shared: dict[str, Any] = {"namespace": namespace, "additional_env": environment}
    rviz = partial(Node, package="rviz2", executable="rviz2", **shared)
    if settings.world == "base":
        own_model = [("robot_description", "/robot_description")]
        return [rviz(arguments=[*view, "-f", "odom"], remappings=own_model)]
    private_tree = [("/tf", "tf"), ("/tf_static", "tf_static")]
    viewers = [rviz(arguments=view, remappings=private_tree)]
    if robot is None:
        return viewers
    urdf = body_node.model_of(robot, settings).urdf
    tree = Node(
        package="robot_state_publisher",
        executable="robot_state_publisher",
        parameters=[{"robot_description": ParameterValue(urdf, value_type=str)}],
        remappings=[*private_tree, ("joint_states", body_node.ALL_JOINTS)],
        **shared,
    )
    command = [*PYTHON, body_node.__name__, settings.out, namespace, robot]
    joints = ExecuteProcess(cmd=tied(command), additional_env=environment, output="screen")
    return [joints, tree, *viewers]
