"""Records a graph whose nodes share one process, without a recorder node.

As a ROS node, the recorder would receive and decode every message of the run once more.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mml_core.graph import Node, Topic
from mml_core.topics import RECORDED


def without_recorder(graph: Sequence[Node]) -> list[Node]:
    """The other nodes, of which none waits for the recorder's answer."""

    def rest_of(entry: Topic | list[Topic]) -> Topic | list[Topic]:
        return [topic for topic in entry if topic != RECORDED] if isinstance(entry, list) else entry

    others = (node for node in graph if RECORDED not in node.outputs)
    return [replace(node, inputs=list(map(rest_of, node.inputs))) for node in others]


class Tap:
    """Takes the other nodes' answers, and steps the recorder once it has a whole step's."""

    def __init__(self, recorder: Node) -> None:
        self.part = recorder.build()
        self._wanted = dict.fromkeys(recorder.subscriptions())
        self._arrived: dict[Topic, Any] = {}

    def take(self, outputs: Sequence[Topic], answers: Sequence[Any]) -> None:
        if not self._wanted.keys().isdisjoint(outputs):
            self._arrived.update(zip(outputs, answers, strict=True))
        if len(self._arrived) == len(self._wanted):
            self.part.step([self._arrived.pop(topic) for topic in self._wanted])
