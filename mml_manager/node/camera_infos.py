"""The `camera_info` topics beside the gated images."""

import time
from collections.abc import Collection, Iterator

from rclpy.node import Node

from mml_manager.gate.resource import ignore
from mml_manager.node.inlet import DEPTH, Inlet
from mml_manager.node.outlet import Outlet
from mml_manager.node.topics import CAMERA_INFO, sender_of
from mml_ros.camera_info import camera_info_topic
from mml_ros.images import IMAGE_TYPES

SECONDS_FOR_THE_FIRST = 2.0  # a camera may advertise the topic, and never send on it


class InfoRelay:
    """One `camera_info` topic that modules may read, and the camera's own that feeds it.

    It is published only once there is a use for it, and never beside another publisher. It is
    latched, which suits subscribers of both kinds.
    """

    def __init__(self, node: Node, source: Inlet, topic: str) -> None:
        self.source, self.topic = source, topic
        self.images: list[tuple[Inlet, Outlet]] = []  # the gated images beside it
        self.other_cameras: list[str] = []  # whose images are gated beside it too
        self.is_heard = False
        self._node = node
        self._outlet = Outlet(node, topic, shadow=False, latched=True)
        self._outlet.sources.append(source)
        self._is_wanted = self._is_ours = False
        self._heard_since = 0.0
        self.latest: bytes | None = None
        source.listeners.append(self._remember)

    @property
    def is_new(self) -> bool:
        return time.monotonic() < self._heard_since + SECONDS_FOR_THE_FIRST

    @property
    def is_coming(self) -> bool:
        """Whether an image should wait for the camera's first `camera_info`."""
        return self.source.published and self.is_new

    def follow_graph(self) -> None:
        own = self._node.get_fully_qualified_name()
        senders = {sender_of(each) for each in self._node.get_publishers_info_by_topic(self.topic)}
        has_images = any(inlet.type_name in (None, *IMAGE_TYPES) for inlet, _ in self.images)
        is_free = has_images and senders <= {own}
        self._is_wanted = is_free and bool(self._node.count_subscribers(self.topic))
        self._is_ours = is_free and not self.other_cameras
        if self._is_ours and (self._is_wanted or self.source.published):
            self._outlet.follow_graph()

    def follow_listeners(self) -> None:
        if not self.is_heard:
            self._heard_since = time.monotonic()
        if not self.source.needed:
            self.latest = None  # the camera may be another by the time that it is read again
        self.is_heard = self._is_ours and self._is_wanted and self._outlet.is_heard()
        # Some nodes wait for a calibration before they subscribe to images.
        if (
            self.is_heard
            and self.latest
            and not any(outlet.is_heard() for _, outlet in self.images)
        ):
            self.send(self.latest)

    def send(self, info: bytes) -> None:
        if self._is_ours:
            self._outlet.send((CAMERA_INFO, info))

    def problems(self) -> Iterator[str]:
        if self._is_wanted and self.other_cameras:
            yield mixed_cameras(self.topic, [self.source.topic, *self.other_cameras])
        elif self._is_wanted:
            yield from self._outlet.problems
            yield from filter(None, [self.source.problem])

    def _remember(self, info: bytes) -> None:
        self.latest = info


def mixed_cameras(topic: str, sources: Collection[str]) -> str:
    return (
        f"{topic} gets nothing, since it would mix {' and '.join(sources)}. "
        "Give the output of each camera a namespace of its own"
    )


def info_topics(images: Collection[tuple[str, str]]) -> dict[str, str]:
    """Of one module's inputs and outputs: each `camera_info` that it may read, with its source.

    Where several outputs share a namespace, the first one's counts. A module whose output is
    beside the camera's image reads the camera's own.
    """
    sources: dict[str, str] = {}
    for source, topic in images:
        sources.setdefault(camera_info_topic(topic), camera_info_topic(source))
    return {topic: source for topic, source in sources.items() if topic != source}


class InfoRelays:
    """All those of one arbiter. `taken` are the topics that its file names."""

    def __init__(self, node: Node, shadow: bool, taken: Collection[str]) -> None:
        self.relays: dict[str, InfoRelay] = {}
        self.sources: dict[str, Inlet] = {}
        self._node, self._shadow, self._taken = node, shadow, taken

    def beside(self, images: list[tuple[Inlet, Outlet]]) -> list[InfoRelay | None]:
        """For each of one module's inputs, the relay of its `camera_info` if it has one."""
        wanted = info_topics([(inlet.topic, outlet.topic) for inlet, outlet in images])
        found: list[InfoRelay | None] = []
        for image in images:
            topic = camera_info_topic(image[1].topic)
            source = wanted.pop(topic, None)
            is_needed = source and topic not in self._taken and not self._shadow
            found.append(self._relay(str(source), topic, image) if is_needed else None)
        return found

    def _relay(self, source: str, topic: str, image: tuple[Inlet, Outlet]) -> InfoRelay:
        if source not in self.sources:
            # With a deeper queue than the images', it would fall behind them on a busy machine.
            inlet = Inlet(self._node, source, [CAMERA_INFO], True, ignore, False, DEPTH)
            self.sources[source] = inlet
        if topic not in self.relays:
            self.relays[topic] = InfoRelay(self._node, self.sources[source], topic)
        relay = self.relays[topic]
        relay.images.append(image)
        if source not in (relay.source.topic, *relay.other_cameras):
            relay.other_cameras.append(source)
        return relay
