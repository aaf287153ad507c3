"""What each module would see in each frame of any bag or video, and what that would cost.

A module is one of the built-in detectors, which then runs, or a user's node whose answers are
in the bag.
"""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from mml_bringup.scenarios.reaching import HUES
from mml_bringup.worlds import require_ros
from mml_core.errors import MmlError
from mml_core.records import Frame, Kind, Observation, Pixels
from mml_manager.adapters import Camera, Fields, adapter_for
from mml_manager.adapters.adapter import frame_of
from mml_manager.node.messages import STAMP_BYTES, message_class
from mml_ros.bags.storage import NANOSECONDS, Stream
from perception_modules import pedestrians
from perception_modules.blobs import HueFinder
from scene_memory.detections import Detection
from world_bridges.bag.camera import BagCamera
from world_bridges.bag.reader import Bag, decompressed, deserialize, standard_types

PERSON_WIDTH = 32 / pedestrians.WIDTH  # of the frame's
INPUTS_AWAITING_AN_ANSWER = 100
MOST_SECONDS_BACK, MOST_SECONDS_AHEAD = 1.0, 3600.0  # from one message to the next

Detector = Callable[[Pixels], list[Observation]]


class Look(NamedTuple):
    seen: list[Observation]
    seconds: float
    detections: list[Detection] | None = None  # of a recorded answer, with boxes and labels


class Answers(NamedTuple):
    """The topics on which a user's node was recorded, and how its answers are read."""

    input: str
    done: str
    fields: Fields | None = None
    must_be_read: bool = False

    @property
    def topics(self) -> tuple[str, str]:
        return self.input, self.done


Source = str | Answers  # a built-in detector goes by its name


class Step(NamedTuple):
    time: float
    frame: Frame
    looks: dict[Source, Callable[[], Look]]  # each does its work once, when first called
    viewers: Collection[Source] = ()  # those whose input is this frame's camera


def _largest_patch(finder: HueFinder, pixels: Pixels) -> list[Observation]:
    # In a frame of its own it shares no work, so its cost does not depend on who else runs.
    blobs = finder.blobs(Frame(pixels.view))
    return [Observation(*blob.centre, 0.0, hue=finder.hue) for blob in blobs[:1]]


def _people(detector: pedestrians.RegionDetector, pixels: Pixels) -> list[Observation]:
    return [Observation(x, y, 0.0, Kind.PERSON) for x, y in detector(pixels)]


@cache
def built_in_detectors() -> dict[str, Detector]:
    """They report places in pixels."""
    colours = {name: partial(_largest_patch, HueFinder(hue)) for name, hue in HUES.items()}
    regions = {name: partial(_people, d) for name, d in pedestrians.region_detectors().items()}
    return {**colours, **regions}


def _timed(detect: Detector, frame: Frame) -> Look:
    pixels = frame.pixels  # decoding is no part of a module's cost
    began = time.process_time()
    return Look(detect(pixels), time.process_time() - began)


class _RecordedNode:
    """Pairs an answer with the input that has its stamp, or else with the latest."""

    def __init__(self, source: Answers) -> None:
        self._source = source
        self._inputs: deque[tuple[bytes, float]] = deque(maxlen=INPUTS_AWAITING_AN_ANSWER)
        self._answered_at = 0.0

    def hear(self, stream: Stream, now: float, data: bytes) -> float | None:
        """For an answer, the seconds that its run took."""
        if stream.topic == self._source.input:
            self._inputs.append((data[STAMP_BYTES], now))
        if stream.topic != self._source.done or not self._inputs:
            return None
        stamp = adapter_for(stream.type, self._source.fields).stamp(data, data[STAMP_BYTES])
        sent = next((at for its, at in reversed(self._inputs) if its == stamp), self._inputs[-1][1])
        # An input that was queued behind the one before cost nothing while it waited.
        began, self._answered_at = max(sent, self._answered_at), now
        return now - began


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


def _recorded(
    stream: Stream, data: bytes, seconds: float, source: Answers, camera: Camera | None
) -> Look:
    answer = _decoded(stream, data)
    try:
        found = adapter_for(stream.type, source.fields).read(answer, camera)
    except MmlError as error:
        if source.must_be_read:
            raise MmlError(
                f"The {stream.type} on {stream.topic} cannot be read: {error}"
            ) from error
        found = []
    return Look([Observation(*each.position) for each in found if each.position], seconds, found)


class Footage:
    def __init__(self, bag: Bag, camera: str | None = None) -> None:
        self.bag = bag
        self.camera = BagCamera(bag, camera)
        self.radius = max(1.0, PERSON_WIDTH * self.camera.shape[1])
        self.workload = cache(self._workload)  # it reads the bag, and variants share their nodes

    def steps(self, sources: Collection[Source]) -> Iterator[Step]:
        """One for each frame. A recorded answer belongs to the first frame after it."""
        detectors = {s: built_in_detectors()[s] for s in sources if isinstance(s, str)}
        nodes = {source: _RecordedNode(source) for source in sources if isinstance(source, Answers)}
        topics = {self.camera.topic, *(topic for source in nodes for topic in source.topics)}
        looks: dict[Source, Callable[[], Look]] = {}
        viewers = [s for s in sources if isinstance(s, str) or s.input == self.camera.topic]
        camera = None
        for stream, now, data in self._on_a_steady_clock(topics):
            for source, node in nodes.items():
                if stream.topic in source.topics:
                    data = decompressed(data)
                    if (seconds := node.hear(stream, now, data)) is not None:
                        own = camera if source.input == self.camera.topic else None
                        looks[source] = cache(
                            partial(_recorded, stream, data, seconds, source, own)
                        )
            if stream.topic == self.camera.topic and (frame := self.camera.frame(stream, data)):
                camera = camera or Camera(frame_of(deserialize(stream, data)))
                looks |= {name: cache(partial(_timed, d, frame)) for name, d in detectors.items()}
                yield Step(now, frame, looks, viewers)
                looks = {}

    def _workload(self, source: Answers) -> tuple[float, float]:
        """From a node's first answer to its last: its answers an input, and its busy share."""
        node, began, shares = _RecordedNode(source), None, (0.0, 0.0)
        inputs = answers = busy = 0.0
        for stream, now, data in self._on_a_steady_clock(source.topics):
            if (seconds := node.hear(stream, now, decompressed(data))) is None:
                inputs += began is not None
            elif began is None:
                began = now
            elif now > began:
                answers, busy = answers + 1, busy + seconds
                shares = answers / max(1, inputs), busy / (now - began)
        return shares

    def count(self, topic: str) -> int:
        return sum(n for stream, n in self.bag.contents.counts.items() if stream.topic == topic)

    def _on_a_steady_clock(self, topics: Collection[str]) -> Iterator[tuple[Stream, float, Any]]:
        """Clocks get set and simulators restart. A budget earns nothing by that, and loses none."""
        now: float | None = None
        shift = 0.0
        for stream, nanoseconds, data in self.bag.messages(topics):
            stated = nanoseconds / NANOSECONDS + shift
            now = stated if now is None else now
            if -MOST_SECONDS_BACK <= stated - now <= MOST_SECONDS_AHEAD:
                now = max(now, stated)
            else:
                shift += now - stated
                self.bag.problems.report(
                    f"The clock jumps by {stated - now:+.0f} s. The jump is taken out of all times."
                )
            yield stream, now, data
