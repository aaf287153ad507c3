"""Tells when the detectors' topics need no survey."""

from collections.abc import Sequence

from rclpy.node import Node

SURVEYS_AFTER_A_CHANGE = 4  # a node's name or a free type may come later than its endpoint
# Counts miss a node that replaces another between two surveys.
SURVEYS_FOR_EACH_MADE = 12


class Calm:
    """Counts the publishers of topics that are read, and the subscribers of those written."""

    def __init__(self, node: Node, read: Sequence[str], written: Sequence[str]) -> None:
        self._node, self._read, self._written = node, read, written
        self._counts: list[int] = []
        self._unchanged = 0

    def disturb(self) -> None:
        self._unchanged = 0

    def holds(self) -> bool:
        """Call it once for each survey."""
        counts = [*map(self._node.count_publishers, self._read)]
        counts += map(self._node.count_subscribers, self._written)
        self._unchanged = self._unchanged + 1 if counts == self._counts else 0
        self._counts = counts
        is_routine = self._unchanged % SURVEYS_FOR_EACH_MADE == 0
        return self._unchanged > SURVEYS_AFTER_A_CHANGE and not is_routine
