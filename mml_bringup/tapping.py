"""Records a graph whose nodes share one process, without a recorder node."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mml_core.graph import Node, Part, Topic
from mml_core.topics import RECORDED


def tapped(graph: Sequence[Node]) -> list[Node]:
    """The same graph for one process: parts hand their answers straight to the recorder.

    As a ROS node, the recorder would receive and decode every message of the run once more.
    """
    recorder = next((node for node in graph if RECORDED in node.outputs), None)
    if recorder is None:
        return list(graph)
    collector = _Collector(recorder)
    return [
        replace(node, build=partial(_Tap, node, collector))
        if not collector.wanted.keys().isdisjoint(node.outputs)
        else replace(node, inputs=[_without_recorder(entry) for entry in node.inputs])
        for node in graph
        if node is not recorder
    ]


def _without_recorder(entry: Topic | list[Topic]) -> Topic | list[Topic]:
    return [topic for topic in entry if topic != RECORDED] if isinstance(entry, list) else entry


class _Collector:
    """Steps the recorder once each of its topics has a new value."""

    def __init__(self, recorder: Node) -> None:
        self.wanted = {topic: place for place, topic in enumerate(recorder.subscriptions())}
        self._build: Callable[[], Part] = recorder.build
        self._values: list[Any] = [None] * len(self.wanted)
        self._arrived = 0
        self._recorder: Part | None = None

    def open(self) -> None:
        self._recorder = self._recorder or self._build()

    def take(self, first: int, answers: Sequence[Any]) -> None:
        self._values[first : first + len(answers)] = answers
        self._arrived = (self._arrived + len(answers)) % len(self._values)
        if self._arrived == 0 and self._recorder:
            self._recorder.step(self._values)

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()
        self._recorder = None


class _Tap(Part):
    def __init__(self, node: Node, collector: _Collector) -> None:
        self._part = node.build()
        self._first = collector.wanted[node.outputs[0]]
        self._collector = collector
        collector.open()

    def step(self, *inputs: Any) -> Sequence[Any]:
        answers = self._part.step(*inputs)
        self._collector.take(self._first, answers)
        return answers

    def close(self) -> None:
        try:
            self._part.close()
        finally:
            self._collector.close()
