"""Runs a stand-in on a private network, and a command beside it."""

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from importlib import import_module

from mml_bringup.robots import ROBOT_WORLDS
from mml_bringup.worlds import require_world, ros_problem
from mml_core.errors import MmlError, unknown
from mml_core.interrupts import stop_requests
from mml_ros.network import private_environment

SECONDS_TO_END = 60


def host(
    world: str, command: Sequence[str], seed: int, gui: bool = False, first_epoch: int = 0
) -> tuple[list[str], int]:
    """The true outcomes of the epochs, and the command's exit code."""
    if world not in ROBOT_WORLDS:
        raise unknown("stand-in", world, ROBOT_WORLDS)
    if problem := ros_problem():
        raise MmlError(problem)
    require_world("gazebo")
    users_own = dict(os.environ)
    os.environ.update(private_environment())
    stand_in = import_module(f"{__package__}.{world}")
    with stop_requests() as stop, stand_in.running(seed, gui, first_epoch) as run:
        if not command:
            changed = {k: value for k, value in os.environ.items() if users_own.get(k) != value}
            exports = shlex.join(f"{name}={value}" for name, value in changed.items())
            print(f"# Ready. In another shell:\nexport {exports}", flush=True)
            return run(stop.is_set), 0
        with subprocess.Popen(command) as beside:
            try:
                outcomes = run(lambda: stop.is_set() or beside.poll() is not None)
            finally:
                beside.send_signal(signal.SIGINT)
                try:
                    beside.wait(SECONDS_TO_END)
                except subprocess.TimeoutExpired:
                    beside.kill()
        return outcomes, beside.returncode
