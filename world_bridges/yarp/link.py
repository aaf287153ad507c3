"""One connection to the robot, in a thread of its own, since YARP's calls have no time limit."""

import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from threading import Event, Thread
from typing import Any

import yarp

from mml_core.errors import MmlError
from world_bridges.robot.robot import Finding, Pulse

SECONDS_BETWEEN_ATTEMPTS = 0.5
SECONDS_TO_CLOSE = 4.0


class LinkError(MmlError):
    """A call to YARP that failed."""


def start_yarp() -> None:
    """A link's finding says what failed. YARP would repeat it at each attempt to connect."""
    yarp.Log.setMinimumPrintLevel(yarp.Log.FatalType)
    yarp.Network.init()


def require(succeeded: object, otherwise: str) -> None:
    if not succeeded:
        raise LinkError(otherwise)


def to_vector(values: Iterable[float]) -> Any:
    vector = yarp.Vector()
    for value in values:
        vector.push_back(float(value))
    return vector


def from_vector(vector: Any) -> list[float]:
    return [vector.get(index) for index in range(vector.size())]


def time_of(stamp: Any) -> float:
    """By the sender's clock, or by ours if it sent none."""
    return stamp.getTime() if stamp.isValid() and stamp.getTime() > 0 else time.time()


class Link(ABC):
    """Connects, works, and connects again after a failure. A call that hangs stops its pulse."""

    pause: float  # seconds between rounds of work

    def __init__(self, remote: str, remedy: str) -> None:
        self.remote = remote
        self.local = f"/mml/{os.getpid()}/{type(self).__name__}"
        self._remedy = remedy
        self._pulse = Pulse(remote, remedy)
        self._failure: str | None = None
        self._ended, self._woken = Event(), Event()
        self._thread = Thread(target=self._run, daemon=True)

    @abstractmethod
    def connect(self, connection: ExitStack) -> None:
        """Puts what must be undone on `connection`."""

    @abstractmethod
    def work(self) -> bool:
        """Whether it heard from the robot."""

    def start(self) -> None:
        self._thread.start()

    def finding(self) -> Finding:
        if failure := self._failure:
            return Finding(self.remote, f"{failure}. {self._remedy}", False)
        return self._pulse.finding()

    def wake(self) -> None:
        """Cuts the pause before the next round short."""
        self._woken.set()

    def end(self) -> None:
        self._ended.set()
        self.wake()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)
        if self._thread.is_alive():
            print(f"{self.remote} hangs, and was left as it is", file=sys.stderr)

    def _goes_on(self) -> bool:
        if self._woken.wait(self.pause):
            self._woken.clear()
        return not self._ended.is_set()

    def _run(self) -> None:
        while not self._ended.is_set():
            with ExitStack() as connection:
                try:
                    self.connect(connection)
                    while self._goes_on():
                        if self.work():
                            self._pulse.beat()
                            self._failure = None
                except MmlError as error:
                    self._failure = str(error)
            self._ended.wait(SECONDS_BETWEEN_ATTEMPTS)


def close_links(links: Sequence[Link]) -> None:
    for link in links:
        link.end()
    deadline = time.monotonic() + SECONDS_TO_CLOSE
    for link in links:
        link.wait(max(0.0, deadline - time.monotonic()))
