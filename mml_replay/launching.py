"""`mml replay` as a launch description."""

from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction

from launch import LaunchContext, LaunchDescription
from mml_bringup.launching import optional_arguments, process_of
from mml_core.supervisor import MML

OPTIONS = {
    "out": "An empty folder for the results; by default a new one under runs/",
    "camera": "The image topic, if there are several",
    "rate": "Publish under /replay, with /clock; 1 is real time. By default: as fast as possible",
    "seconds": "Only this much of the recording",
    "config": "For footage: an arbiter's YAML file",
    "learner": "For footage: default, round-robin, ...",
    "budget": "For footage: cores",
}


def replay_launch() -> LaunchDescription:
    bag = DeclareLaunchArgument("bag", description="A bag's folder or file, or a video")
    return LaunchDescription([bag, *optional_arguments(OPTIONS), OpaqueFunction(function=_start)])


def _start(context: LaunchContext) -> list[Any]:
    given = context.launch_configurations
    options = [f"--{name}={given[name]}" for name in OPTIONS if given[name]]
    return [process_of("replay", [*MML, "replay", *options, "--", given["bag"]], {})]
