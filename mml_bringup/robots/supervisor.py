"""Runs a process for each node on a robot, and restarts those that die.

`python -m` this with RUN_FOLDER LAUNCH_PID and the flag for motion is what `ros2 launch` starts.
"""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from threading import Event

from mml_bringup.processes import (
    LAST_WORD,
    PYTHON,
    SECONDS_TO_STOP,
    death_of,
    descends_from,
    node_environment,
    stop_all,
)
from mml_bringup.recording import RECORDER
from mml_bringup.robots.deployment import robot_graph
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from mml_core.interrupts import stop_requests
from mml_ros.network import keep_off_shared_memory
from world_bridges.robot.robot import GUARD, WORLD

# Flags, and never settings: no file that is copied or run again can enable motion.
MAY_MOVE, RESTARTED = "--enable-motion", "--restarted"
MOST_RESTARTS, RESTART_WINDOW = 3, 60.0  # of one node, within so many seconds
GAVE_UP = 1  # the exit code after an error that the node has explained


def supervisor_command(settings: Settings, may_move: bool) -> list[str]:
    arguments = [str(settings.out), str(os.getpid()), *[MAY_MOVE] * may_move]
    return [*PYTHON, __name__, *arguments]


def supervise(settings: Settings, may_move: bool, should_stop: Callable[[], bool]) -> None:
    keep_off_shared_memory()
    environment = {**os.environ, **node_environment()}
    command = [*PYTHON, "mml_bringup.robots.node_process", str(settings.out)]

    def start(name: str, *flags: str) -> subprocess.Popen[bytes]:
        arguments = [*command, str(os.getpid()), name, *flags, *[MAY_MOVE] * may_move]
        return subprocess.Popen(arguments, env=environment, start_new_session=True)

    if not may_move:
        print("Motion is not enabled: the robot gets no command", file=sys.stderr)
    running: dict[str, subprocess.Popen[bytes]] = {}
    restarts: dict[str, list[float]] = defaultdict(list)
    # Ctrl-Z would suspend this process alone, and leave a moving robot deaf to Ctrl-C.
    suspended = Event()
    on_suspend = signal.signal(signal.SIGTSTP, lambda *_: suspended.set())
    try:
        for name in [*(node.name for node in robot_graph(settings)), *[GUARD] * may_move]:
            running[name] = start(name)
        while not (should_stop() or suspended.is_set()):
            time.sleep(0.02)
            for name, process in running.items():
                if (code := process.poll()) is None:
                    continue
                now = time.monotonic()
                restarts[name] = [at for at in restarts[name] if now - at < RESTART_WINDOW] + [now]
                hopeless = len(restarts[name]) > MOST_RESTARTS or (name, code) == (WORLD, GAVE_UP)
                if hopeless or name == LAST_WORD:
                    if death := death_of(name, code):
                        raise death
                    return
                print(f"Node '{name}' died (exit code {code}); restarting it", file=sys.stderr)
                running[name] = start(name, RESTARTED)
    finally:
        _end(running)
        signal.signal(signal.SIGTSTP, on_suspend)


def _end(running: dict[str, subprocess.Popen[bytes]]) -> None:
    """The recorder is never killed: it may hold steps that a slow disk has yet to take."""
    recorder = running.pop(RECORDER, None)
    if recorder:
        recorder.terminate()
    stop_all(list(running.values()))
    try:
        if recorder:
            recorder.wait(SECONDS_TO_STOP)
    except subprocess.TimeoutExpired as late:
        print(f"The bag is still being written, {late.timeout:g} s after the run", file=sys.stderr)


def main() -> None:
    folder, launch, *flags = sys.argv[1:]
    parent = os.getppid()
    if not descends_from(int(launch)):
        sys.exit("error: `ros2 launch` has ended, so the robot was not started")
    with stop_requests() as stop:
        try:
            settings = Settings.load(Path(folder) / "run.json")
            supervise(settings, MAY_MOVE in flags, lambda: stop.is_set() or os.getppid() != parent)
        except MmlError as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
