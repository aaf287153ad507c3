"""The topic that keeps a robot from moving."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy.node

from mml_core.locks import Locks
from mml_core.saved_locks import SavedLocks
from world_bridges.robot.robot import NAMESPACE, Listener

LOCK = f"{NAMESPACE}/lock"
IS_SET = f"{LOCK} is set"


class Lock:
    """Connects the topic to `Locks`. The run's `folder` keeps its state for a restarted node."""

    def __init__(self, node: rclpy.node.Node, listener: Listener, folder: Path) -> None:
        self.on_set: Callable[[str], None] = lambda cause: None
        self._node, self._listener, self._saved = node, listener, SavedLocks(folder)
        self._locks = Locks({LOCK: 0.0})
        self._locks.start(time.monotonic)
        if self._saved.engaged_at(LOCK) is not None:
            self._locks.hear(LOCK, True, time.monotonic())
        listener.listen(LOCK, ["std_msgs/msg/Bool"], self._hear, latched=True)

    def problem(self, is_standing: bool) -> str | None:
        """A publisher may repeat `true` only now and then, so a robot that stands waits for it."""
        if self._locks.is_engaged(LOCK):
            return IS_SET
        is_awaited = is_standing and self._locks.is_silent(LOCK, time.monotonic())
        if is_awaited and self._node.count_publishers(LOCK):
            return f"{LOCK} has not been heard yet"
        return self._listener.problem_of(LOCK)

    def _hear(self, message: Any) -> None:
        if message.data:
            self.on_set(IS_SET)
        if message.data != self._locks.is_engaged(LOCK):
            self._saved.save(LOCK, time.time_ns() if message.data else None)
        self._locks.hear(LOCK, message.data, time.monotonic())
