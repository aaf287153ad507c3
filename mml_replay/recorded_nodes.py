"""The runs of a user's nodes in a bag: which input each was for, what it saw, and what it cost."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mml_bringup.worlds import require_ros
from mml_core.errors import MmlError
from mml_core.records import Observation
from mml_manager.adapters import Camera, Fields, adapter_for
from mml_manager.node.messages import message_class
from mml_manager.recordings import COST, SENT
from mml_ros.bags.storage import Stream, standard_types
from mml_ros.stamps import STAMP_BYTES
from scene_memory.detections import Detection
from world_bridges.bag.reader import decompressed, deserialize

# How far ahead of an input its answer is looked for.
MOST_SECONDS_AHEAD, MOST_BYTES_AHEAD, MOST_INPUTS_AHEAD = 10.0, 256 * 2**20, 300


class Look(NamedTuple):
    seen: list[Observation]
    seconds: float  # from the input to the answer
    cost: float
    detections: list[Detection]


class Answers(NamedTuple):
    """The topics on which a user's node was recorded, and how its answers are read."""

    input: str
    done: str
    fields: Fields | None = None
    must_be_read: bool = False

    @property
    def topics(self) -> tuple[str, ...]:
        return self.input, self.done, self.done + SENT, self.done + COST


@dataclass(slots=True)
class Run:
    """One with no messages was silent. With no cost either, the recording ended before it did."""

    began: float
    seconds: float = 0.0
    cost: float | None = None
    messages: list[tuple[Stream, bytes]] = field(default_factory=list)

    @property
    def has_ended(self) -> bool:
        return bool(self.messages) or self.cost is not None

    def look(self, source: Answers, camera: Camera | None) -> Look:
        found = [each for message in self.messages for each in _read(*message, source, camera)]
        seen = [Observation(*each.position) for each in found if each.position]
        return Look(seen, self.seconds, self.seconds if self.cost is None else self.cost, found)


class Heard(NamedTuple):
    """A message. If it is an input, `runs` has the run of each node that worked on it."""

    stream: Stream
    time: float
    data: Any
    runs: dict[Answers, Run]


class _Input(NamedTuple):
    stamp: bytes
    time: float
    runs: dict[Answers, Run]


class _Node:
    """An answer is for the input that has its stamp. Otherwise it is for the latest."""

    def __init__(self, source: Answers) -> None:
        self.reached = -float("inf")  # the time of the input of its latest run
        self._source = source
        self._inputs = deque[_Input](maxlen=MOST_INPUTS_AHEAD)
        self._sent: _Input | None = None  # the latest, if an arbiter recorded the bag
        self._answered_at = 0.0

    def hear(self, heard: Heard) -> None:
        source, (stream, now, data, _) = self._source, heard
        if stream.topic == source.input:
            self._inputs.append(_Input(data[STAMP_BYTES], now, heard.runs))
        elif not self._inputs:
            return
        elif stream.topic == source.done:
            self._answer(stream, now, data)
        elif stream.topic == source.done + SENT:
            self._sent = self._stamped(data[STAMP_BYTES]) or self._inputs[-1]
            self._sent.runs[source], self.reached = Run(now), self._sent.time
        elif self._sent:
            run = self._sent.runs[source]
            if not math.isfinite(cost := deserialize(stream, data).data):
                raise MmlError(f"A message on {stream.topic} is damaged: a run cost {cost}")
            run.cost = max(0.0, (run.cost or 0.0) + cost)
            run.seconds = run.seconds if run.messages else now - run.began

    def _answer(self, stream: Stream, now: float, data: bytes) -> None:
        source = self._source
        named = self._stamped(
            adapter_for(stream.type, source.fields).stamp(data, data[STAMP_BYTES])
        )
        if self._sent:
            its = named if named and source in named.runs else self._sent
        else:
            its = named or self._inputs[-1]
            if not named or source not in its.runs:
                # An input that was queued behind the one before cost nothing while it waited.
                its.runs[source], self.reached = Run(max(its.time, self._answered_at)), its.time
        run, self._answered_at = its.runs[source], now
        run.seconds = run.seconds if run.messages else now - run.began
        run.messages.append((stream, data))

    def _stamped(self, stamp: bytes | None) -> _Input | None:
        return next((each for each in reversed(self._inputs) if each.stamp == stamp), None)


def with_runs(
    messages: Iterable[tuple[Stream, float, Any]], sources: Collection[Answers]
) -> Iterator[Heard]:
    """The same messages. Each is held back until the nodes have gone on to a later input."""
    nodes = {source: _Node(source) for source in sources}
    listeners: dict[str, list[_Node]] = {}
    for source, node in nodes.items():
        for topic in source.topics:
            listeners.setdefault(topic, []).append(node)
    held, size = deque[tuple[Heard, int]](), 0
    for stream, now, stored in messages:
        own = listeners.get(stream.topic, [])
        heard = Heard(stream, now, decompressed(stored) if own else stored, {})
        for node in own:
            node.hear(heard)
        held.append((heard, len(heard.data) if isinstance(heard.data, bytes) else 0))
        size += held[-1][1]
        reached = min((node.reached for node in nodes.values()), default=float("inf"))
        settled = max(reached, now - MOST_SECONDS_AHEAD)
        while held and (held[0][0].time < settled or size > MOST_BYTES_AHEAD):
            size -= held[0][1]
            yield held.popleft()[0]
    yield from (heard for heard, _ in held)


def _read(stream: Stream, data: bytes, source: Answers, camera: Camera | None) -> list[Detection]:
    answer = _decoded(stream, data)
    try:
        return adapter_for(stream.type, source.fields).read(answer, camera)
    except MmlError as error:
        if source.must_be_read:
            raise MmlError(
                f"The {stream.type} on {stream.topic} cannot be read: {error}"
            ) from error
        return []


def _decoded(stream: Stream, data: bytes) -> Any:
    """A standard type needs no ROS. Any other must be installed."""
    if stream.type in standard_types(stream.serialization).types:
        return deserialize(stream, data)
    if stream.serialization != "cdr":
        raise MmlError(f"The answers on {stream.topic} must be ROS 2 messages")
    require_ros()
    from rclpy.serialization import deserialize_message

    try:
        return deserialize_message(data, message_class(stream.type))
    except MmlError as error:
        raise MmlError(f"{stream.topic}: {error}") from error
    except RuntimeError as error:
        raise MmlError(f"A message on {stream.topic} is damaged") from error
