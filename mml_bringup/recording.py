"""Adds a recorder to a scenario's graph, and notes in the bag how the run began."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from mml_bringup.settings import Settings, validated
from mml_core.errors import MmlError
from mml_core.graph import Carries, Node, Part, Topic
from world_bridges.bag.recorder import NOTES, Recorder

if TYPE_CHECKING:
    from world_bridges.bag.reader import Bag

VERSION = 1
RECORDER = "recorder"
RECORDED = Topic("recorder/step_done", Carries.NUMBER)
# Bags are passed around, so they neither name nor lead to files of any machine.
LOCAL_SETTINGS = {"strategy", "policy_file", "out", "record", "gui"}


def recorder_node(settings: Settings, upstream: Sequence[Node]) -> Node:
    """An observer that records every output of `upstream`, whose first is the tick."""
    recorded = [topic for node in upstream for topic in node.outputs]
    return Node(RECORDER, partial(_recorder, settings, recorded), [recorded], [RECORDED])


def _recorder(settings: Settings, recorded: list[Topic]) -> Recorder:
    notes = {"version": str(VERSION), "settings": settings.model_dump_json(exclude=LOCAL_SETTINGS)}
    if settings.strategy:
        notes["strategy"] = json.dumps(json.loads(settings.strategy.read_bytes()))
    # On a robot, a recorder that has died is started again.
    folders = (Path(str(settings.out), f"bag-{n}" if n > 1 else "bag") for n in count(1))
    return Recorder(next(folder for folder in folders if not folder.exists()), recorded, notes)


@contextmanager
def recorded_settings(bag: "Bag") -> Iterator[Settings | None]:
    """How the recorded run began, or None for a bag that something else made."""
    notes = bag.notes(NOTES)
    if notes is None:
        yield None
        return
    if notes.get("version") != str(VERSION):
        raise MmlError(f"{bag.path} was recorded by a later release. Upgrade mml_attention.")
    try:
        stored = json.loads(notes["settings"]).items()
    except (KeyError, ValueError, AttributeError, RecursionError) as error:
        raise MmlError(f"The settings in {bag.path} are damaged") from error
    values = {key: value for key, value in stored if key not in LOCAL_SETTINGS}
    with TemporaryDirectory() as scratch:
        if "strategy" in notes:
            values["strategy"] = Path(scratch, "recorded-strategy.json")
            values["strategy"].write_text(notes["strategy"], encoding="utf-8")
        yield validated(Settings, values, f"setting in {bag.path}:")


def tapped(graph: Sequence[Node]) -> list[Node]:
    """The same graph for one process: parts hand their answers straight to the recorder.

    As a ROS node, the recorder would receive and decode every message of the run once more.
    """
    recorder = next((node for node in graph if node.name == RECORDER), None)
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
