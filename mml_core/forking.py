"""A child process that begins as a copy of this one, and so has nothing left to import."""

import ctypes
import gc
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

PR_SET_PDEATHSIG = 1


class Forked:
    """Runs `work` in a child that `ps -e` lists as `name`. It is handled like a `Popen`.

    The child gets SIGTERM when this process dies, even by `kill -9`. Threads are not copied, so
    this process must not have started rclpy.
    """

    def __init__(self, name: str, work: Callable[[], object]) -> None:
        parent = os.getpid()
        _flush()
        # The collector writes to each object that it visits, which would copy the shared pages.
        gc.freeze()
        self.pid = os.fork()
        if not self.pid:
            code = 1
            try:
                code = _run_child(name, work, parent)
                _flush()
            finally:
                os._exit(code)
        self._process = psutil.Process(self.pid)

    def poll(self) -> int | None:
        try:
            return self.wait(0)
        except subprocess.TimeoutExpired:
            return None

    def wait(self, timeout: float | None = None) -> int:
        try:
            return int(self._process.wait(timeout))
        except psutil.TimeoutExpired as error:
            raise subprocess.TimeoutExpired(str(self.pid), error.seconds) from error

    def send_signal(self, number: int) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.send_signal(number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


def _run_child(name: str, work: Callable[[], object], parent: int) -> int:
    try:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
        Path("/proc/self/comm").write_text(name)
        if os.getppid() == parent:
            work()
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
            return 1
        return ending.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
