"""Any scenario: one of ours, your own, or a scenario file."""

import sys
from pathlib import Path

from launch import LaunchDescription

sys.path.append(str(Path(__file__).resolve().parents[1]))  # to launch by path from a checkout

from mml_bringup.launching import scenario_launch


def generate_launch_description() -> LaunchDescription:
    return scenario_launch()
