"""Records the values of a graph's topics, step by step.

A process of its own serialises, compresses and writes them. That keeps the work out of the
robot's loop, and the bag is finished properly even if the loop is killed.
"""

import fcntl
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from mml_core.graph import Carries, Part, Topic

# Played back by any tool, a recording must not reach the topics that command a robot.
NAMESPACE = "/recorded/"
NOTES = "mml_attention"
PIPE_BYTES = 2**20  # the most that Linux allows by default


def recorded_name(wire: str) -> str:
    return NAMESPACE + wire.replace("-", "_")


class Recorder(Part):
    """Its one input is the list of all values, the tick first."""

    def __init__(self, folder: Path, topics: Sequence[Topic], notes: dict[str, str]) -> None:
        self._frames = [n for n, topic in enumerate(topics) if topic.carries is Carries.FRAME]
        receiver, self._sender = Pipe(duplex=False)
        with suppress(OSError):
            fcntl.fcntl(self._sender.fileno(), fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        same_imports = os.pathsep.join(map(os.path.abspath, sys.path))
        with receiver:
            self._writer = subprocess.Popen(
                [sys.executable, "-P", "-m", "world_bridges.bag.recorder_process"],
                stdin=receiver.fileno(),
                env={**os.environ, "PYTHONPATH": same_imports, "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the run, which then closes the pipe
            )
        with suppress(OSError):  # so that a step's arrival does not push the loop off its core
            os.sched_setscheduler(self._writer.pid, os.SCHED_BATCH, os.sched_param(0))
        self._send((folder, list(topics), notes))

    def step(self, values: Sequence[Any]) -> tuple[None]:
        if not self._sender.closed:
            sent = list(values)
            for place in self._frames:
                sent[place] = sent[place] and sent[place].pixels
            self._send(sent)
        return (None,)

    def close(self) -> None:
        self._sender.close()
        self._writer.wait()

    def _send(self, item: Any) -> None:
        try:
            self._sender.send(item)
        except BrokenPipeError:
            self._sender.close()
            print("warning: the recording has stopped, and the run goes on", file=sys.stderr)
