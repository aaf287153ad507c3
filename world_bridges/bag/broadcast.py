"""Shows a replay on live topics, at the recording's pace and with its clock.

Only the topics listed here are published, and none of them is a command.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock

from mml_core import topics
from mml_ros.codecs import to_stamp
from mml_ros.network import make_room_for_large_frames
from mml_ros.publishing import TopicPublisher
from mml_ros.spinning import ros_node
from world_bridges.world import Signals

NAMESPACE = "/replay"
SHOWN = (topics.FRAME, topics.MEMORY, topics.GRANT, topics.REWARD, topics.OUTCOME)
QOS = QoSProfile(depth=10)
SECONDS_FOR_DISCOVERY = 1.0


class Broadcast:
    """A replay that falls behind its rate goes on at its own pace, and drops nothing."""

    def __init__(self, node: Node, rate: float, stop: Event) -> None:
        self._rate, self._stop = rate, stop
        self._clock = node.create_publisher(Clock, "/clock", QOS)
        self._outputs = [TopicPublisher(node, topic, QOS) for topic in SHOWN]
        self._due = time.monotonic() + SECONDS_FOR_DISCOVERY
        self._shown: float | None = None

    def show(self, seconds: float, values: Signals) -> None:
        """Waits until the time `seconds` of the recording has come."""
        gap = 0.0 if self._shown is None else max(0.0, seconds - self._shown) / self._rate
        self._due, self._shown = max(self._due + gap, time.monotonic()), seconds
        self._stop.wait(self._due - time.monotonic())
        stamp = to_stamp(seconds)
        self._clock.publish(Clock(clock=stamp))
        for output in self._outputs:
            wanted = output.topic != topics.FRAME or output.wires[0].get_subscription_count()
            if wanted and values[output.topic] is not None:
                output.publish(values[output.topic], stamp)


@contextmanager
def broadcasting(rate: float, stop: Event) -> Iterator[Callable[[float, Signals], None]]:
    make_room_for_large_frames()
    with ros_node("replay", namespace=NAMESPACE) as node:
        yield Broadcast(node, rate, stop).show
