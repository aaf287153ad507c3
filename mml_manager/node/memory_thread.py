"""The thread on which frames are decoded and tracks are moved, so that no decision waits."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from rclpy.node import Node

from mml_manager.gate.resource import ignore

SECONDS_TO_FINISH = 2.0
Work = tuple[Callable[[], Any], Callable[[Any], None]]


class MemoryThread:
    """Does work in order, and hands each result to a function on the node's own thread."""

    def __init__(self, node: Node) -> None:
        self.failure: str | None = None  # of the latest work that raised
        self._node = node
        self._queue: SimpleQueue[Work | None] = SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="memory", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[], Any], then: Callable[[Any], None] = ignore) -> None:
        self._queue.put((work, then))

    def close(self) -> None:
        self._closed = True
        self._queue.put(None)
        self._thread.join(SECONDS_TO_FINISH)

    def _work(self) -> None:
        while (job := self._queue.get()) and not self._closed:
            work, then = job
            try:
                result = work()
            except Exception as error:  # locks and relays must outlive any fault of tracking
                self.failure = f"tracking failed: {error!r}"
                continue
            if then is not ignore and (executor := self._node.executor):
                executor.create_task(then, result)
