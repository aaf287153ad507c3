"""The arbiter alone, in front of your own nodes."""

import sys
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription

sys.path.append(str(Path(__file__).resolve().parents[1]))  # to launch by path from a checkout

from mml_bringup.settings import validated
from mml_core.errors import MmlError
from mml_core.models import Strict
from mml_core.supervisor import PYTHON, node_environment

SECONDS_TO_RESPAWN = 0.5
REFUSED = 1  # the exit code after a mistake in the input


class Arguments(Strict):
    config: Path
    shadow: bool


def start(context: LaunchContext) -> list[Node]:
    given = {name: context.launch_configurations[name] for name in Arguments.model_fields}
    arguments = validated(Arguments, given, "argument")
    path = arguments.config.expanduser().resolve()
    command = ["mml_bringup.cli", "arbitrate", str(path), *["--shadow"] * arguments.shadow]
    arbiter = Node(
        executable=PYTHON[0],
        arguments=[*PYTHON[1:], *command],
        exec_name="arbiter",
        additional_env=node_environment(),
        output="screen",
        respawn=True,
        respawn_delay=SECONDS_TO_RESPAWN,
        on_exit=fail_with_it,
    )
    return [arbiter]


def fail_with_it(event: Any, context: LaunchContext) -> None:
    """A restart mends no mistake in the input. launch exits non-zero only after an exception."""
    if event.returncode == REFUSED and not context.is_shutdown:
        raise MmlError("The arbiter refused to run, for the reason above")


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", description="The arbiter's YAML file"),
            DeclareLaunchArgument("shadow", default_value="false", description="true: only report"),
            OpaqueFunction(function=start),
        ]
    )
