"""A subscription that takes its type and its QoS from whoever publishes, whenever they start."""

from collections import deque
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, NamedTuple

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from mml_core.errors import MmlError
from mml_manager.node.copies import Copies
from mml_manager.node.messages import message_class
from mml_manager.node.topics import type_of
from mml_ros.stamps import STAMP_BYTES, has_header

DEPTH, DEPTH_OF_STATES = 10, 100
RETIRED_KEPT = 16


class Channel(NamedTuple):
    """The QoS of one subscription."""

    reliable: bool
    latched: bool


PLAIN, BEST_EFFORT = Channel(True, False), Channel(False, False)


class Inlet:
    """Hands the bytes of each message to its listeners, once and undecoded.

    No one QoS suits every publisher: best effort loses large frames, and the others exclude some
    publishers. So it adds a subscription for each kind that it meets, and keeps it for the next
    publisher of that kind. A latched message is read only if `wants_latched`, which marks a topic
    that carries a state: an old command or reward must not count as new.

    While it is not `needed` it has no subscription, so that a lazy publisher can rest.

    While the listeners run, `sent_at` is the message's time in nanoseconds on its publisher's
    clock, and `channel` says how it came.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        wanted: Sequence[str],
        wants_latched: bool,
        afterwards: Callable[[], Any],
        needed: bool = True,
        depth: int | None = None,
    ) -> None:
        self.topic = topic
        self.type_name: str | None = None
        self.problem: str | None = None
        self.published = self.ever_published = False
        self.listeners: list[Callable[[bytes], None]] = []
        self.wanted = wanted
        self.sent_at, self.channel = 0, PLAIN
        self._node, self._wants_latched, self._afterwards = node, wants_latched, afterwards
        self._depth = depth or (DEPTH_OF_STATES if wants_latched else DEPTH)
        self._kind: Any = None
        self.is_stamped = self.needed = self._heard = False
        self._copies = Copies(restores_order=wants_latched)
        self._subscriptions: dict[Channel, Any] = {}
        # The executor may have a message queued for one of these, and holds no reference to it.
        self._retired = deque[Any](maxlen=RETIRED_KEPT)
        self.set_needed(needed)

    def set_needed(self, needed: bool) -> None:
        """Once it is needed again, `follow_graph` subscribes."""
        was_needed, self.needed = self.needed, needed
        if was_needed and not needed:
            self._unsubscribe()
            self._copies = Copies(restores_order=self._wants_latched)
        elif needed and not was_needed and len(self.wanted) == 1:
            # So that even a new publisher's first message arrives.
            channels = {PLAIN, BEST_EFFORT} if self._wants_latched else {PLAIN}
            self._subscribe(self.wanted[0], channels)

    def follow_graph(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        self.published, self.problem = bool(publishers), None
        if not publishers:
            return
        self.ever_published = True
        try:
            kind = type_of(self.topic, publishers, self.wanted)
        except MmlError as error:
            self.problem = str(error)
            # A stray publisher of another type must not cut off the right ones.
            right = self.type_name or next(iter(self.wanted), None)
            publishers = [each for each in publishers if each.topic_type == right]
            if not publishers or right is None:
                return
            kind = right
        try:
            self._subscribe(kind, {c for p in publishers for c in self._channels(p.qos_profile)})
        except RuntimeError as error:
            # DDS refuses a second type until the executor has let go of the first. Try next time.
            self.problem = f"{self.topic} cannot be read yet: {error}"

    @property
    def awaits_latched(self) -> bool:
        return not self._heard and any(channel.latched for channel in self._subscriptions)

    def decoded(self, data: bytes) -> Any:
        return deserialize_message(data, self._kind)

    def stamp(self, data: bytes) -> bytes | None:
        return data[STAMP_BYTES] if self.is_stamped else None

    def _channels(self, offer: QoSProfile) -> set[Channel]:
        reliable = offer.reliability == ReliabilityPolicy.RELIABLE
        latched = self._wants_latched and offer.durability == DurabilityPolicy.TRANSIENT_LOCAL
        return {Channel(reliable, False), Channel(reliable, latched)}

    def _unsubscribe(self) -> None:
        while self._subscriptions:
            self._retired.append(self._subscriptions.popitem()[1])
            self._node.destroy_subscription(self._retired[-1])

    def _subscribe(self, kind: str, channels: set[Channel]) -> None:
        if kind != self.type_name:
            self._unsubscribe()
            self.type_name, self._kind = kind, message_class(kind)
            self.is_stamped = has_header(self._kind)
        for channel in sorted(channels - self._subscriptions.keys()) if self.needed else ():
            self._subscriptions[channel] = self._node.create_subscription(
                self._kind,
                self.topic,
                self._callback(kind, channel),
                qos_of(channel, self._depth),
                raw=True,
                # The executor raises on a queued QoS event whose subscription was destroyed.
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            )

    def _callback(self, kind: str, channel: Channel) -> Callable[..., None]:
        def deliver(*taken: Any) -> None:
            # The events executor of rclpy 7.1 passes the message and its details as one pair.
            data, details = taken if len(taken) == 2 else taken[0]
            identity = details["source_timestamp"], details["publication_sequence_number"] or 0
            is_current = self.needed and kind == self.type_name
            if is_current and self._copies.is_news(identity, channel):
                self._heard = self.ever_published = True
                self.sent_at, self.channel = identity[0], channel
                for listener in self.listeners:
                    listener(data)
                self._afterwards()

        deliver.__signature__ = signature(lambda data, details: None)  # type: ignore[attr-defined]
        return deliver


def qos_of(channel: Channel, depth: int) -> QoSProfile:
    reliable, latched = channel
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )
