"""A subscription that takes its type and its QoS from whoever publishes, whenever they start."""

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from mml_core.errors import MmlError
from mml_manager.node.messages import STAMP_BYTES, has_header, message_class
from mml_manager.node.topics import type_of

DEPTH = 10


class Inlet:
    """Hands the bytes of each message to its listeners, undecoded.

    It is reliable if every publisher is, since best effort loses large frames. A latched message
    is read only if `wants_latched`: an old command or reward must not count as new.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        wanted: Sequence[str],
        wants_latched: bool,
        afterwards: Callable[[], Any],
    ) -> None:
        self.topic = topic
        self.type_name: str | None = None
        self.problem: str | None = None
        self.published = False
        self.listeners: list[Callable[[bytes], None]] = []
        self.wanted = wanted
        self._node, self._wants_latched, self._afterwards = node, wants_latched, afterwards
        self._kind: Any = None
        self._stamped = self._heard = False
        self._subscriptions: dict[tuple[str, bool, bool], Any] = {}
        if len(wanted) == 1:  # so that even a new publisher's first message arrives
            self._subscribe(wanted[0], [_qos(reliable=True, latched=False)])

    def follow_graph(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        self.published, self.problem = bool(publishers), None
        if not publishers:
            return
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
            self._subscribe(kind, [each.qos_profile for each in publishers])
        except RuntimeError as error:
            # DDS refuses a second type until the executor has let go of the first. Try next time.
            self.problem = f"{self.topic} cannot be read yet: {error}"

    @property
    def awaits_latched(self) -> bool:
        return not self._heard and any(latched for _, _, latched in self._subscriptions)

    def decoded(self, data: bytes) -> Any:
        return deserialize_message(data, self._kind)

    def stamp(self, data: bytes) -> bytes | None:
        return data[STAMP_BYTES] if self._stamped else None

    def _subscribe(self, kind: str, offers: list[QoSProfile]) -> None:
        def reliable(some: list[QoSProfile]) -> bool:
            return all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in some)

        latching = [q for q in offers if q.durability == DurabilityPolicy.TRANSIENT_LOCAL]
        latching = latching if self._wants_latched else []
        needed = {(kind, reliable(latching), True)} if latching else set()
        if len(latching) < len(offers):
            needed.add((kind, reliable(offers), False))
        self.type_name, self._kind = kind, message_class(kind)
        self._stamped = has_header(self._kind)
        for key in self._subscriptions.keys() - needed:
            self._node.destroy_subscription(self._subscriptions.pop(key))
        for key in needed - self._subscriptions.keys():
            self._subscriptions[key] = self._node.create_subscription(
                self._kind, self.topic, self._deliver, _qos(*key[1:]), raw=True
            )

    def _deliver(self, data: bytes) -> None:
        self._heard = True
        for listener in self.listeners:
            listener(data)
        self._afterwards()


def _qos(reliable: bool, latched: bool) -> QoSProfile:
    return QoSProfile(
        depth=DEPTH,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )
