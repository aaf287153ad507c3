"""`mml replay` as a launch description."""

from typing import Any

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction

from launch import LaunchContext, LaunchDescription
from mml_bringup.processes import PYTHON, node_environment
from mml_core.errors import MmlError

# An empty value leaves an option at its default.
OPTIONS = {
    "out": "An empty folder for the results; by default a new one under runs/",
    "camera": "The image topic, if there are several",
    "rate": "Publish under /replay, with /clock; 1 is real time. By default: as fast as possible",
    "seconds": "Only this much of the recording",
    "config": "For footage: an arbiter's YAML file",
    "learner": "For footage: default, round-robin, ...",
    "budget": "For footage: cores",
}
SECONDS_TO_WRITE_THE_REPORT = "30"


def replay_launch() -> LaunchDescription:
    bag = DeclareLaunchArgument("bag", description="A bag's folder or file, or a video")
    options = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in OPTIONS.items()
    ]
    return LaunchDescription([bag, *options, OpaqueFunction(function=_start)])


def _start(context: LaunchContext) -> list[Any]:
    given = context.launch_configurations
    options = [f"--{name}={given[name]}" for name in OPTIONS if given[name]]
    return [
        ExecuteProcess(
            cmd=[*PYTHON, "mml_bringup.cli", "replay", *options, "--", given["bag"]],
            name="replay",
            additional_env=node_environment(),
            output="screen",
            sigterm_timeout=SECONDS_TO_WRITE_THE_REPORT,
            on_exit=_exited,
        )
    ]


def _exited(event: Any, context: LaunchContext) -> None:
    if event.returncode and not context.is_shutdown:
        raise MmlError("The replay failed")  # launch exits non-zero only after an exception
