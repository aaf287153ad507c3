"""A publisher of relayed bytes, which takes its type from the topics that feed it."""

import time
from collections.abc import Callable
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.time import Time as RosTime

from mml_core.errors import MmlError
from mml_manager.gate.config import Stop
from mml_manager.node.inlet import DEPTH, Channel, Inlet, qos_of
from mml_manager.node.messages import message_class, stop_message
from mml_manager.node.topics import foreign_listeners, output_type, rivals
from mml_ros.stamps import has_header

Relayed = tuple[str | None, bytes]  # with the name of its type
LATEST_STAMP = (2**31 - 1) * 10**9


class Outlet:
    """Reliable, and by default not latched. In shadow mode it does not exist on the graph."""

    def __init__(
        self,
        node: Node,
        topic: str,
        shadow: bool,
        stated_type: str | None = None,
        stop_fields: Stop = "none",
        latched: bool = False,
    ) -> None:
        self.topic = topic
        self.sources: list[Inlet] = []
        self.type_name: str | None = None
        self.problems: list[str] = []
        self._owed_stop: Callable[[], None] | None = None
        self._listeners_stopped = 0
        self._node, self._shadow, self._latched = node, shadow, latched
        self._stated_type, self._stop_fields = stated_type, stop_fields
        self._publisher: Any = None
        self._stop: Any = None
        self._latest: bytes | None = None
        self._latest_at = 0  # nanoseconds of the monotonic clock
        if stated_type:
            self._become(stated_type)

    def is_heard(self) -> bool:
        return self._shadow or bool(self._publisher and self._publisher.get_subscription_count())

    def owe(self, stop: Callable[[], None]) -> None:
        """An earlier arbiter's command may still stand. Until one of ours, listeners get a stop."""
        self._owed_stop = stop

    def follow_graph(self) -> None:
        if self._owed_stop and self._publisher and not self._latest:
            connected = self._publisher.get_subscription_count()
            if connected > self._listeners_stopped:
                self._owed_stop()
            self._listeners_stopped = connected
        listeners = self._node.get_subscriptions_info_by_topic(self.topic)
        live = [inlet for inlet in self.sources if inlet.published and inlet.type_name]
        # Among equals the present type stays.
        sent = sorted((str(inlet.type_name) for inlet in live), key=lambda k: k != self.type_name)
        if self._latest and any(each.topic_type == self.type_name for each in listeners):
            sent.insert(0, str(self.type_name))  # its module may have left, and a stop be owed
        kind = output_type(self._stated_type, sent, listeners) or self.type_name
        # Connected before any module appears, it does not lose that module's first message.
        kind = kind or next((listener.topic_type for listener in listeners), None)
        own = self._node.get_fully_qualified_name() if self._publisher else None
        self.problems = [] if self._shadow else rivals(self._node, self.topic, own)
        if kind is None:
            return
        self.problems += foreign_listeners(self.topic, kind, listeners, self._latched) + [
            f"{inlet.topic} carries {inlet.type_name}, but {self.topic} carries {kind}"
            for inlet in live
            if inlet.type_name != kind
        ]
        if kind != self.type_name:
            try:
                self._become(kind)
            except (MmlError, RuntimeError) as error:  # the second: see `Inlet.follow_graph`
                self.problems.append(f"{self.topic} is closed: {error}")

    def send(self, relayed: Relayed) -> None:
        kind, data = relayed
        if self._publisher and kind == self.type_name:
            self._publisher.publish(data)
            self._latest, self._latest_at = data, time.monotonic_ns()

    def stop(self, now: Callable[[], Time], simulated: bool = False) -> None:
        if self._publisher is None or self._stop is None:
            return
        if has_header(type(self._stop)):
            stamp = _nanoseconds(now())
            if self._latest:
                latest = deserialize_message(self._latest, type(self._stop)).header
                if not _nanoseconds(latest.stamp):
                    stamp = 0  # a controller takes that for now, whatever its clock says
                elif not simulated:
                    # A controller drops what looks old, and its clock may be ahead of ours.
                    age = time.monotonic_ns() - self._latest_at
                    stamp = min(max(stamp, _nanoseconds(latest.stamp) + age), LATEST_STAMP)
                if "header" not in (self._stop_fields or {}):
                    self._stop.header.frame_id = latest.frame_id
            self._stop.header.stamp = RosTime(nanoseconds=stamp).to_msg()
        self._publisher.publish(self._stop)

    def flush(self, timeout: Duration) -> None:
        if self._publisher:
            self._publisher.wait_for_all_acked(timeout)

    def _become(self, kind: str) -> None:
        """What could not be stopped is not started: a wrong `stop` raises, and nothing is sent."""
        if self._publisher:
            self._node.destroy_publisher(self._publisher)
        self.type_name = self._publisher = self._latest = None
        self._stop = stop_message(kind, self._stop_fields)
        if not self._shadow:
            self._publisher = self._node.create_publisher(
                message_class(kind),
                self.topic,
                qos_of(Channel(reliable=True, latched=self._latched), DEPTH),
                event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),  # see `Inlet`
            )
        self.type_name = kind


def _nanoseconds(stamp: Time) -> int:
    return stamp.sec * 10**9 + stamp.nanosec
