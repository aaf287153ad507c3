import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from mml_ros.network import private_environment

# rclpy then refuses an int in a float field, which it would otherwise send as garbage.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ.update(private_environment())

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

MML = [sys.executable, "-m", "mml_bringup.cli"]


@pytest.fixture
def mml(tmp_path):
    """Runs the `mml` command in a scratch folder."""

    def run(*arguments, timeout=300):
        command = [*MML, *map(str, arguments)]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=timeout
        )

    return run
