"""The topic that keeps a robot from moving."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import rclpy.node

from world_bridges.robot.robot import NAMESPACE, Listener

LOCK = f"{NAMESPACE}/lock"
IS_SET = f"{LOCK} is set"
SECONDS_TO_BE_HEARD = 5.0


class Lock:
    """A file in the run's `folder` keeps its state for a restarted node."""

    def __init__(self, node: rclpy.node.Node, listener: Listener, folder: Path) -> None:
        self.on_set: Callable[[str], None] = lambda cause: None
        self._node, self._listener, self._memo = node, listener, folder / ".locked"
        self._is_set = self._memo.exists()
        self._awaited_until = time.monotonic() + SECONDS_TO_BE_HEARD
        listener.listen(LOCK, ["std_msgs/msg/Bool"], self._keep, latched=True)

    def problem(self, is_standing: bool) -> str | None:
        """A publisher may repeat `true` only now and then, so a robot that stands waits for it."""
        if self._is_set:
            return IS_SET
        is_awaited = is_standing and time.monotonic() < self._awaited_until
        if is_awaited and self._node.count_publishers(LOCK):
            return f"{LOCK} has not been heard yet"
        return self._listener.problem_of(LOCK)

    def _keep(self, message: Any) -> None:
        was_set, self._is_set, self._awaited_until = self._is_set, message.data, 0.0
        if self._is_set:
            self.on_set(IS_SET)
        if self._is_set != was_set:
            with suppress(OSError):  # a restarted node stays stopped until it is armed, in any case
                self._memo.touch() if self._is_set else self._memo.unlink()
