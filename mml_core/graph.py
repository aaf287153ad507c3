"""One description of a scenario: parts, joined by topics, in the order of a step.

In each step every part is called once, with one value from each input, and answers with one
value for each output; None is the empty answer. An input whose producer comes later in the order
carries that producer's answer of the step before, and None in the first step. The values are
therefore the same whether parts run by direct calls or as ROS nodes.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from enum import IntEnum, auto
from operator import itemgetter
from typing import Any, NamedTuple, Self

from mml_core.errors import MmlError, shown

NODE_NAME = re.compile(r"[A-Za-z]([_-]?[A-Za-z0-9]){0,99}")


class Carries(IntEnum):
    """What a topic's values are."""

    TICK = auto()  # Tick
    FRAME = auto()  # Frame
    CAMERA = auto()  # Camera
    JOINTS = auto()  # dict[str, float]
    POINT = auto()  # Vector
    REQUEST = auto()  # Request
    OBSERVATIONS = auto()  # list[Observation]
    MEMORY = auto()  # list[ProtoObject]
    NUMBER = auto()  # float
    TEXT = auto()  # str
    DRIVE = auto()  # Drive
    ODOMETRY = auto()  # Odometry


class Topic(NamedTuple):
    """A connection between parts: its `name` in the run's namespace, and what it `carries`."""

    name: str
    carries: Carries


class Finished(Exception):  # noqa: N818 - like StopIteration, this is no error
    """Raised by a part to end the run."""


class Part(ABC):
    """An algorithm that knows no ROS."""

    @abstractmethod
    def step(self, *inputs: Any, **never: Any) -> Sequence[Any]:
        """Take one value for each input; return one for each output."""

    def freeze(self) -> None:  # noqa: B027 - most parts learn nothing
        """From now on act on what was learned, but learn and save nothing."""

    def close(self) -> None:  # noqa: B027 - most parts have nothing to close
        """Save results and release what was started. Called once, however the run ends."""


class Wrapper(Part):
    """A part that changes what another `part` is given or answers. Write its `step`."""

    def __init__(self, part: Part) -> None:
        self.part = part

    def freeze(self) -> None:
        self.part.freeze()

    def close(self) -> None:
        self.part.close()


@dataclass(frozen=True)
class Node:
    """Describes one ROS node of a scenario: a part and its wiring.

    Attributes:
        name: Up to 100 letters, digits and single underscores, with a letter first.
        build: Makes the part, in the process that will run it.
        inputs: One for each argument of the part's `step`. A list arrives as one sequence.
        outputs: One for each value that `step` returns.
        serve: Given the ROS node and the part, offers further topics and services while it runs.
    """

    name: str
    build: Callable[[], Part]
    inputs: Sequence[Topic | list[Topic]]
    outputs: Sequence[Topic]
    serve: Callable[[Any, Any], AbstractContextManager[None]] | None = None

    def subscriptions(self) -> Iterator[Topic]:
        for entry in self.inputs:
            yield from entry if isinstance(entry, list) else [entry]

    def argument_reader(self, slots: dict[Topic, int]) -> Callable[[list[Any]], Sequence[Any]]:
        """A function from the topics' values, laid out by `slots`, to `step`'s arguments."""
        if not any(isinstance(entry, list) for entry in self.inputs):
            return _gather([slots[topic] for topic in self.subscriptions()])
        readers = [
            _gather([slots[topic] for topic in entry])
            if isinstance(entry, list)
            else itemgetter(slots[entry])
            for entry in self.inputs
        ]
        return lambda values: [read(values) for read in readers]


def _gather(slots: list[int]) -> Callable[[list[Any]], Sequence[Any]]:
    if len(slots) > 1:
        return itemgetter(*slots)
    return lambda values: [values[slot] for slot in slots]


def ros_name(name: str) -> str:
    """ROS allows no hyphen in the name of a node or a topic."""
    return name.replace("-", "_")


def check_wiring(nodes: Sequence[Node]) -> None:
    """Under ROS, an input that nobody answers would leave the whole graph waiting."""
    names: set[str] = set()
    producers: dict[Topic, str] = {}
    for node in nodes:
        if not NODE_NAME.fullmatch(node.name):
            raise MmlError(
                f"'{shown(node.name)}' cannot name a node: use up to 100 letters and digits, "
                "a letter first, and single underscores between them"
            )
        if (name := ros_name(node.name)) in names:
            raise MmlError(f"Two nodes are called '{name}'")
        names.add(name)
        for topic in node.outputs:
            if producers.setdefault(topic, node.name) != node.name:
                raise MmlError(f"'{producers[topic]}' and '{node.name}' both output '{topic.name}'")
    for node in nodes:
        for topic in node.subscriptions():
            if topic not in producers:
                raise MmlError(f"'{node.name}' reads '{topic.name}', which no node outputs")


def producer(nodes: Sequence[Node], topic: Topic) -> Node:
    """The node that outputs a topic. A node's role follows from that, whatever its name."""
    return next(node for node in nodes if topic in node.outputs)


def delayed_inputs(nodes: Sequence[Node], node: Node) -> set[Topic]:
    """The inputs of `node` that carry the step before's values."""
    later = {topic for other in nodes[nodes.index(node) :] for topic in other.outputs}
    return later.intersection(node.subscriptions())


class DirectLoop:
    """Runs the parts by direct calls, with no ROS."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        topics = [topic for node in nodes for topic in node.outputs]
        self._slots = {topic: slot for slot, topic in enumerate(topics)}
        self._values: list[Any] = [None] * len(topics)
        self.parts: dict[str, Part] = {}
        self._stages = []
        with ExitStack() as built:
            first_output = 0
            for node in nodes:
                part = self.parts[node.name] = node.build()
                built.callback(part.close)
                outputs = slice(first_output, first_output + len(node.outputs))
                self._stages.append((part.step, node.argument_reader(self._slots), outputs))
                first_output = outputs.stop
            self._open_parts = built.pop_all()

    def __getitem__(self, topic: Topic) -> Any:
        """The topic's latest value."""
        return self._values[self._slots[topic]]

    def step(self, start: int = 0, stop: int | None = None) -> None:
        """One step, or the stretch of it from node number `start` up to `stop`."""
        values = self._values
        for step, read_arguments, outputs in self._stages[start:stop]:
            values[outputs] = step(*read_arguments(values))
        if len(values) != len(self._slots):
            raise TypeError("A part must answer with one value for each of its outputs")

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Step until a part raises `Finished`."""
        with suppress(Finished):
            while not should_stop():
                self.step()

    def close(self) -> None:
        self._open_parts.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
