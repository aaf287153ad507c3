"""Starts, steps and stops a private Gazebo server."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from mml_core.errors import MmlError
from mml_core.interrupts import on_stop_signals
from mml_core.supervisor import PYTHON, node_environment
from world_bridges.gazebo.availability import HOW_TO_RENDER, require_display
from world_bridges.gazebo.protocol import Motion, Reading, Start

SECONDS_TO_START = 180.0
SECONDS_TO_STEP = 60.0
COLOUR_CODES = re.compile(r"\x1b\[[\d;]*m")


def _environment() -> dict[str, str]:
    """Its own partition, on loopback, whatever the user's shell says."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GZ_RELAY", "GZ_DISCOVERY", "GZ_TRANSPORT"))
    }
    return {
        # conda sets this only on activation.
        "OGRE2_RESOURCE_PATH": str(Path(sys.prefix, "lib", "OGRE-Next")),
        # On frames this small, Mesa's threads cost more than they save.
        "LP_NUM_THREADS": "0",
        **inherited,
        "GZ_IP": "127.0.0.1",
        "GZ_PARTITION": f"mml_{secrets.token_hex(8)}",
        **node_environment(),
    }


def _interruptible() -> AbstractContextManager[None]:
    """In a run Ctrl-C waits for the step's end. There is no need to wait for the start's."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    return on_stop_signals(signal.default_int_handler) if on_main_thread else nullcontext()


class GazeboServer:
    """The server runs in a session of its own, so Ctrl-C reaches it only through `close`."""

    def __init__(self, start: Start) -> None:
        if start.gui:
            require_display()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._connection, far_end = Pipe()
        with far_end:
            self.process = subprocess.Popen(
                [*PYTHON, f"{__package__}.server_process", str(far_end.fileno())],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                env=_environment(),
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
        with _interruptible():
            self._ask(start, SECONDS_TO_START)

    def step(self, motion: Motion) -> Reading:
        return self._ask(motion, SECONDS_TO_STEP)

    def close(self) -> None:
        """The server has nothing to save, so it is killed, together with its window."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()
        self._connection.close()
        self._log.close()

    def _ask(self, question: Start | Motion, seconds: float) -> Any:
        try:
            try:
                self._connection.send(question)
                if self._connection.poll(seconds):
                    return self._connection.recv()
                failure = f"did not answer within {seconds:g} s"
            except (EOFError, ConnectionError):
                failure = "stopped"
            raise MmlError(f"Gazebo {failure}{self._complaint()}")
        except BaseException:
            self.close()
            raise

    def _complaint(self) -> str:
        """Its first error, since the later ones tend to follow from it."""
        self._log.seek(0)
        lines = COLOUR_CODES.sub("", self._log.read().decode(errors="replace")).splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        if errors and "Ogre" in errors[0]:  # it blames Ogre for a missing driver
            return f", as it cannot render. {HOW_TO_RENDER}"
        return f". It said: {errors[0].strip()}" if errors else ""
