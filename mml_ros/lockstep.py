"""The shell that makes a part a ROS 2 node, in lock-step with the others."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from operator import call
from typing import Any

import rclpy.node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message

from mml_core import topics
from mml_core.graph import Node, Part, Topic
from mml_core.records import Tick
from mml_ros.codecs import CODECS, to_stamp, wires_of
from mml_ros.publishing import TopicPublisher
from mml_ros.repeats import LastMessage

# Reliable and latched, so that nodes may start in any order. No node is ever two steps ahead.
LOCK_STEP_QOS = QoSProfile(depth=4, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@cache
def _shared_decoder(topic: Topic) -> Callable[..., Any]:
    """Nodes of one process that receive the same bytes share one value, as direct calls do.

    Building a Python message costs several times as much as receiving it.
    """
    decode = CODECS[topic.carries]().decode
    readers = [
        partial(LastMessage(kind).read, deserialize=partial(deserialize_message, message_type=kind))
        for _, kind in wires_of(topic)
    ]
    latest: tuple[bytes, ...] = ()
    value = None

    def shared(*wires: bytes) -> Any:
        nonlocal latest, value
        if wires != latest:
            latest, value = wires, decode(*map(call, readers, wires))
        return value

    return shared


Receiver = Callable[[bytes], None]


def _hand_out(receivers: Sequence[Receiver], message: bytes) -> None:
    for receive in receivers:
        receive(message)


class LockStepNode(rclpy.node.Node):
    """Steps its part as soon as each input has one message, and answers on every output.

    Each input is a queue, so the order in which messages arrive changes nothing. Nodes that are
    given the same `receivers` share one subscription for each topic, which the first of them makes.
    """

    def __init__(
        self,
        node: Node,
        part: Part,
        delayed: Collection[Topic],
        namespace: str,
        receivers: dict[str, list[Receiver]] | None = None,
    ) -> None:
        super().__init__(
            topics.ros_name(node.name),
            namespace=namespace,
            start_parameter_services=False,
            enable_rosout=False,
            # Its types are all standard, and every endpoint is one more for each peer to discover.
            parameter_overrides=[Parameter("start_type_description_service", value=False)],
        )
        self.part = part
        self._receivers = {} if receivers is None else receivers
        self.ending: Exception | None = None  # what the part raised, for whoever spins the node
        self.on_answer: Callable[[Sequence[Topic], Sequence[Any]], None] = lambda *_: None
        self._answered_topics = node.outputs
        self._stamp = to_stamp(0.0)
        inputs = list(dict.fromkeys(node.subscriptions()))
        self._read_arguments = node.argument_reader({t: slot for slot, t in enumerate(inputs)})
        self._queues: list[deque[Any]] = []
        self._inputs = [
            (self._decoder(topic), self._subscribe(topic, topic in delayed)) for topic in inputs
        ]
        self._empty_queues = sum(not queue for queue in self._queues)
        self.outputs = [TopicPublisher(self, topic, LOCK_STEP_QOS) for topic in node.outputs]
        self._tick_input = inputs.index(topics.TICK) if topics.TICK in inputs else None

    def step_while_ready(self) -> None:
        """Call once at the start: the world's first step waits for nothing."""
        while not (self._empty_queues or self.ending):
            self._answer_or_end([[queue.popleft() for queue in each] for _, each in self._inputs])
            self._empty_queues = sum(not queue for queue in self._queues)

    def answer(self, arrived: list[list[Any]]) -> None:
        values = [
            None if messages[0] is None else decode(*messages)
            for (decode, _), messages in zip(self._inputs, arrived, strict=True)
        ]
        answers = self.part.step(*self._read_arguments(values))
        self.on_answer(self._answered_topics, answers)
        tick = answers[0] if self._tick_input is None else values[self._tick_input]
        if isinstance(tick, Tick):
            self._stamp = to_stamp(tick.time)
        for output, value in zip(self.outputs, answers, strict=True):
            output.publish(value, self._stamp)

    def _answer_or_end(self, arrived: list[list[Any]]) -> None:
        try:
            self.answer(arrived)
        except Exception as ending:  # the executor would log even `Finished` as a crash
            self.ending = ending

    def _decoder(self, topic: Topic) -> Callable[..., Any]:
        """From what `_subscribe` receives to the topic's value."""
        return _shared_decoder(topic)

    def _subscribe(self, topic: Topic, delayed: bool) -> list[deque[Any]]:
        queues = []
        for name, kind in wires_of(topic):
            queues.append(deque([None] if delayed else []))
            if name not in self._receivers:
                take = partial(_hand_out, self._receivers.setdefault(name, []))
                self.create_subscription(kind, topics.ros_name(name), take, LOCK_STEP_QOS, raw=True)
            self._receivers[name].append(partial(self._receive, queues[-1]))
        self._queues += queues
        return queues

    def _receive(self, queue: deque[Any], message: bytes) -> None:
        queue.append(message)
        if len(queue) == 1:
            self._empty_queues -= 1
            self.step_while_ready()
