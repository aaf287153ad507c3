"""Replays a bag or a video, and writes its analysis. Nothing is sent to a robot."""

import sys
from pathlib import Path

from launch import LaunchDescription

sys.path.append(str(Path(__file__).resolve().parents[1]))  # to launch by path from a checkout

from mml_replay.launching import replay_launch


def generate_launch_description() -> LaunchDescription:
    return replay_launch()
