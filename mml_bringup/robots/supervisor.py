"""Runs a process for each node on a robot, and restarts those that die.

`python -m` this with RUN_FOLDER, and the flag that enables motion, is what `ros2 launch` starts.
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

from mml_bringup.processes import LAST_WORD, death_of, node_environment, stop_all
from mml_bringup.robots.deployment import robot_graph
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from mml_core.interrupts import stop_requests

WORLD = "world"
# Flags, and never settings: no file that is copied or run again can enable motion.
MAY_MOVE, RESTARTED = "--enable-motion", "--restarted"
NEVER_RESTARTED = (LAST_WORD, "recorder")  # they would overwrite what they have written
MOST_RESTARTS, RESTART_WINDOW = 3, 60.0  # of one node, within so many seconds
GAVE_UP = 1  # the exit code after an error that the node has explained


def supervisor_command(settings: Settings, may_move: bool) -> list[str]:
    return [sys.executable, "-m", __name__, str(settings.out), *[MAY_MOVE] * may_move]


def supervise(settings: Settings, may_move: bool, should_stop: Callable[[], bool]) -> None:
    environment = {**os.environ, **node_environment()}
    command = [sys.executable, "-m", "mml_bringup.robots.node_process", str(settings.out)]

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
        for node in robot_graph(settings):
            running[node.name] = start(node.name)
        while not (should_stop() or suspended.is_set()):
            time.sleep(0.02)
            for name, process in running.items():
                if (code := process.poll()) is None:
                    continue
                now = time.monotonic()
                restarts[name] = [at for at in restarts[name] if now - at < RESTART_WINDOW] + [now]
                hopeless = len(restarts[name]) > MOST_RESTARTS or (name, code) == (WORLD, GAVE_UP)
                if hopeless or name in NEVER_RESTARTED:
                    if death := death_of(name, code):
                        raise death
                    return
                print(f"Node '{name}' died (exit code {code}); restarting it", file=sys.stderr)
                running[name] = start(name, RESTARTED)
    finally:
        stop_all(list(running.values()))
        signal.signal(signal.SIGTSTP, on_suspend)


def main() -> None:
    folder, *flags = sys.argv[1:]
    parent = os.getppid()
    with stop_requests() as stop:
        try:
            settings = Settings.load(Path(folder) / "run.json")
            supervise(settings, MAY_MOVE in flags, lambda: stop.is_set() or os.getppid() != parent)
        except MmlError as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
