"""Runs a scenario with a process for each node, as `ros2 launch` does, without launch."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from threading import Event

import psutil

from mml_bringup.scenarios import graph_of
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from mml_ros.network import free_dead_segments

LAST_WORD = "journal"  # the node whose exit ends a run
SECONDS_TO_STOP = 20.0
# -P: a file in the current folder, which may be a stranger's, must not pass for a library.
PYTHON = (sys.executable, "-P", "-m")


def node_commands(settings: Settings, namespace: str) -> dict[str, list[str]]:
    runner = [*PYTHON, "mml_bringup.ros_graph", str(settings.out), namespace]
    return {node.name: [*runner, str(os.getpid()), node.name] for node in graph_of(settings)}


def node_environment() -> dict[str, str]:
    """Nodes import this very copy of the package, and do not each start a pool of threads."""
    paths = [str(Path(__file__).resolve().parents[1]), os.getenv("PYTHONPATH", "")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OPENBLAS_NUM_THREADS": "1"}


def descends_from(starter: int) -> bool:
    """No longer, if the starter died while this process was still importing."""
    return starter in (ancestor.pid for ancestor in psutil.Process().parents())


def death_of(name: str, exit_code: int) -> MmlError | None:
    """Why the run failed, if it did, given the first node to exit."""
    if name == LAST_WORD and exit_code == 0:
        return None
    return MmlError(f"Node '{name}' died (exit code {exit_code}), so the run ended early")


def run_processes(settings: Settings, namespace: str, stop: Event) -> None:
    environment = {**os.environ, **node_environment()}
    running: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for name, command in node_commands(settings, namespace).items():
            # In a group of its own a node hears of Ctrl-C from us alone, after we know of it.
            # A session of its own would also give it a share of the CPU that `nice` cannot lower.
            running[name] = subprocess.Popen(command, env=environment, process_group=0)
        while not stop.wait(0.05):
            for name, process in running.items():
                if process.poll() is not None:
                    if death := death_of(name, process.returncode):
                        raise death
                    return
    finally:
        stop_all(list(running.values()))


def stop_all(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.send_signal(signal.SIGTERM)
    for process in processes:
        try:
            process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
    free_dead_segments()
