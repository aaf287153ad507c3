"""Records the values of a graph's topics, step by step.

A process of its own serialises, compresses and writes them. That keeps the work out of the
robot's loop, and the bag is finished properly even if the loop is killed.
"""

import fcntl
import os
import pickle
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from threading import Event, Thread
from typing import Any

from mml_core.graph import Carries, Part, Topic
from mml_core.topics import ros_name

# Played back by any tool, a recording must not reach the topics that command a robot.
NAMESPACE = "/recorded/"
NOTES = "mml_attention"
PIPE_BYTES = 2**20  # the most that Linux allows by default
SECONDS_BETWEEN_BATCHES = 0.05
MOST_STEPS_IN_A_BATCH = 16
MOST_BYTES_WAITING, LEAST_STEP_BYTES = 24 * 2**20, 2**15


def recorded_name(wire: str) -> str:
    return NAMESPACE + ros_name(wire)


class Recorder(Part):
    """Its one input is the list of all values, the tick first. Nobody may change them later."""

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
        with suppress(OSError):  # so that a batch's arrival does not push the loop off its core
            os.sched_setscheduler(self._writer.pid, os.SCHED_BATCH, os.sched_param(0))
        self._opening = folder, list(topics), notes
        self._waiting: deque[list[Any]] = deque()
        self._closing = Event()
        self._courier = Thread(target=self._send_batches, daemon=True)
        self._courier.start()

    def step(self, values: Sequence[Any]) -> tuple[None]:
        if self._courier.is_alive():
            sent, size = list(values), LEAST_STEP_BYTES
            for place in self._frames:
                if sent[place]:
                    sent[place] = sent[place].pixels
                    size += sent[place].nbytes
            self._waiting.append(sent)
            while len(self._waiting) > 1 + MOST_BYTES_WAITING // size and self._courier.is_alive():
                time.sleep(SECONDS_BETWEEN_BATCHES / 10)
        return (None,)

    def close(self) -> None:
        self._closing.set()
        self._courier.join()
        self._writer.wait()

    def _send_batches(self) -> None:
        """In a thread, so that the loop waits neither for the writer's start nor for the pipe."""
        try:
            with self._sender:
                self._sender.send(self._opening)
                while not self._closing.wait(SECONDS_BETWEEN_BATCHES):
                    self._send_waiting()
                self._send_waiting()
        except BrokenPipeError:
            print("warning: the recording has stopped, and the run goes on", file=sys.stderr)

    def _send_waiting(self) -> None:
        while count := min(len(self._waiting), MOST_STEPS_IN_A_BATCH):
            batch = [self._waiting.popleft() for _ in range(count)]
            self._sender.send_bytes(pickle.dumps(batch, pickle.HIGHEST_PROTOCOL))
            if count < MOST_STEPS_IN_A_BATCH:
                return
