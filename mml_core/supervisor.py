"""Starts processes, restarts those that die if their policy says so, and ends them all."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mml_core.errors import MmlError
from mml_core.forking import Forked

# -P: a file in the current folder, which anyone may have put there, must not pass for a library.
PYTHON = (sys.executable, "-P", "-m")
MML = (*PYTHON, "mml_bringup.cli")
RESTARTED = "--restarted"  # is added to the command of a process that starts again
RESTART_WINDOW, SECONDS_TO_STOP, SECONDS_BETWEEN_CHECKS = 60.0, 20.0, 0.02


def node_environment() -> dict[str, str]:
    """Children import this very copy of the package, and do not each start a pool of threads."""
    paths = [str(Path(__file__).resolve().parents[1]), os.getenv("PYTHONPATH", "")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OPENBLAS_NUM_THREADS": "1"}


def tied(command: Sequence[object]) -> list[str]:
    """The command, made to get SIGTERM when this process dies, even by `kill -9`.

    The shell covers the moment before setpriv has asked for that. Both give way to the command.
    """
    if_still_ours = f'[ "$PPID" = {os.getpid()} ] && exec "$@"'
    return ["setpriv", "--pdeathsig", "TERM", "sh", "-c", if_still_ours, "mml", *map(str, command)]


class RestartPolicy(NamedTuple):
    restarts: int = 0  # allowed within RESTART_WINDOW seconds; one more exit is an error
    gave_up: int | None = None  # an exit code that no restart would mend
    ends_run: bool = False  # its exit with code 0 is the regular end
    may_be_killed: bool = True  # if it has not ended SECONDS_TO_STOP after it was asked to


NO_RESTART = RestartPolicy()
Process = subprocess.Popen | Forked


class Supervisor:
    """Owns named processes. Use it with `contextlib.closing`, and start them on the main thread.

    Args:
        stop_signal: What `close` sends first.
        **options: For `subprocess.Popen`. The default `env` adds `node_environment()`.
    """

    def __init__(self, stop_signal: int = signal.SIGTERM, **options: Any) -> None:
        self.running: dict[str, Process] = {}
        self._stop_signal = stop_signal
        self._options = {"env": os.environ | node_environment(), **options}
        self._started: dict[str, tuple[Callable[..., Process], RestartPolicy]] = {}
        self._exits: dict[str, list[float]] = defaultdict(list)

    def start(
        self, name: str, command: Sequence[object], policy: RestartPolicy = NO_RESTART
    ) -> subprocess.Popen[bytes]:
        def launch(*flags: str) -> subprocess.Popen[bytes]:
            return subprocess.Popen(tied([*command, *flags]), **self._options)

        self._started[name] = launch, policy
        process = self.running[name] = launch()
        return process

    def fork(self, name: str, work: Callable[..., object], policy: RestartPolicy) -> None:
        """As `start`, for a function that runs in a copy of this process and takes the flags."""

        def launch(*flags: str) -> Forked:
            return Forked(name, partial(work, *flags))

        self._started[name] = launch, policy
        self.running[name] = launch()

    def supervise(self, should_stop: Callable[[], bool]) -> None:
        """Returns when `should_stop` says so, or at the regular end.

        Raises:
            MmlError: A process has ended, and its policy allows no restart.
        """
        while not should_stop():
            for name, process in self.running.items():
                if (code := process.poll()) is None:
                    continue
                (launch, policy), now = self._started[name], time.monotonic()
                if policy.ends_run and code == 0:
                    return
                exits = self._exits[name] = [
                    at for at in self._exits[name] if now - at < RESTART_WINDOW
                ]
                if len(exits) >= policy.restarts or code == policy.gave_up:
                    raise MmlError(f"Node '{name}' died (exit code {code}), so the run ended early")
                exits.append(now)
                print(f"Node '{name}' died (exit code {code}); restarting it", file=sys.stderr)
                self.running[name] = launch(RESTARTED)
            time.sleep(SECONDS_BETWEEN_CHECKS)

    def close(self) -> None:
        for process in self.running.values():
            process.send_signal(self._stop_signal)
        for name, process in self.running.items():
            try:
                process.wait(SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                if self._started[name][1].may_be_killed:
                    process.kill()
                    process.wait()
                else:
                    print(f"Node '{name}' is still writing, and is left to end", file=sys.stderr)
