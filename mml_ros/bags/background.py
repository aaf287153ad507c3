"""Writes a bag on a thread of its own, so that a slow or full disk never holds up its caller."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from mml_ros.bags.writer import BagWriter, Notes, check_room

MOST_BYTES_QUEUED = 256 * 2**20
SECONDS_BETWEEN_FLUSHES = 0.5


class BackgroundBag:
    """Once `failure` has a cause, the bag is finished with what it has, and takes no more.

    Args:
        define: Gives the definition of a type that is no standard one.
    """

    def __init__(self, folder: Path, notes: Notes, define: Callable[[str], str]) -> None:
        check_room(folder.parent)
        self.folder, self._define = folder, define
        self.failure: str | None = None
        self._writer = BagWriter(folder, notes)
        self._channels: dict[tuple[str, str], int] = {}
        self._queue = SimpleQueue[tuple[str, str, int, bytes] | None]()
        self._bytes_queued = self._bytes_written = 0  # each has one thread that changes it
        self._clock_offset = time.time_ns() - time.monotonic_ns()
        self._thread = Thread(target=self._run, name="bag", daemon=True)
        self._thread.start()

    def write(self, topic: str, type_name: str, data: bytes) -> None:
        if self.failure:
            return
        self._bytes_queued += len(data)
        if self._bytes_queued - self._bytes_written > MOST_BYTES_QUEUED:
            self.failure = "the disk or the processor cannot keep up with the inputs"
            self._queue.put(None)
        else:
            self._queue.put((topic, type_name, time.monotonic_ns() + self._clock_offset, data))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            while self._write_until(time.monotonic() + SECONDS_BETWEEN_FLUSHES):
                self._writer.flush()
                check_room(self.folder)
        except OSError as error:
            self.failure = error.strerror or str(error)
        try:
            self._writer.close()
        except OSError as error:
            self.failure = self.failure or error.strerror or str(error)

    def _write_until(self, deadline: float) -> bool:
        """False once the bag is to be closed."""
        with suppress(Empty):
            while (seconds := deadline - time.monotonic()) > 0:
                if (message := self._queue.get(timeout=seconds)) is None:
                    return False
                topic, kind, nanoseconds, data = message
                if (topic, kind) not in self._channels:
                    self._channels[topic, kind] = self._writer.add_topic(topic, kind, self._define)
                self._writer.write(self._channels[topic, kind], nanoseconds, data)
                self._bytes_written += len(data)
        return True
