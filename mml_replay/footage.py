"""What each module would see in each frame of any bag or video, and what that would cost.

A module is one of the built-in detectors, which then runs, or a user's node whose answers are
in the bag.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from mml_bringup.scenarios.reaching import HUES
from mml_core.errors import MmlError
from mml_core.records import Frame, Kind, Observation, Pixels
from mml_manager.adapters import Camera
from mml_manager.adapters.adapter import frame_of
from mml_manager.recordings import NOTES, PREFIX, Notes, read_notes
from mml_replay.recorded_nodes import Answers, Heard, Look, with_runs
from mml_ros.bags.storage import NANOSECONDS, Stream
from mml_ros.camera_info import camera_info_topic, lens_of
from mml_ros.images import IMAGE_TYPES
from perception_modules import pedestrians
from perception_modules.blobs import HueFinder
from scene_memory.detections import Detection
from world_bridges.bag.camera import BagCamera
from world_bridges.bag.reader import Bag, deserialize

PERSON_WIDTH = 32 / pedestrians.WIDTH  # of the frame's
MOST_SECONDS_BACK, MOST_SECONDS_AHEAD = 1.0, 3600.0  # from one message to the next

Detector = Callable[[Pixels], list[Observation]]
Source = str | Answers  # a built-in detector goes by its name


class Step(NamedTuple):
    """A frame of the main camera, with the other inputs that came since the frame before."""

    time: float
    frame: Frame
    # Each does its work once, when first called. None if the node did not get that input.
    looks: dict[Source, Callable[[], Look] | None]
    frames: Mapping[Source, Frame]  # of those whose input is an image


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
    seen = detect(pixels)
    seconds = time.process_time() - began
    return Look(seen, seconds, seconds, [Detection(place=each.position) for each in seen])


def notes_in(bag: Bag) -> Notes | None:
    """None unless `mml arbitrate --record` wrote it."""
    stored = bag.notes(NOTES)
    return None if stored is None else read_notes(stored, bag.path)


class _View:
    """One camera, as the adapters need to know it."""

    def __init__(self, frames: BagCamera) -> None:
        self.frames = frames
        self.camera: Camera | None = None

    def frame(self, heard: Heard) -> Frame | None:
        if (frame := self.frames.frame(heard.stream, heard.data)) and not self.camera:
            self.camera = Camera(frame_of(deserialize(heard.stream, heard.data)))
        return frame

    def calibrate(self, heard: Heard) -> None:
        if self.camera and not self.camera.lens:
            with suppress(MmlError, AttributeError):  # places then stay where they were found
                self.camera = self.camera._replace(
                    lens=lens_of(deserialize(heard.stream, heard.data))
                )


class Footage:
    """A bag or a video, whose main camera sets the steps.

    With no `camera`, that is the fastest of the modules' `inputs`, or else the bag's only one.
    """

    def __init__(self, bag: Bag, camera: str | None = None, inputs: Iterable[str] = ()) -> None:
        self.bag = bag
        self.notes = notes_in(bag)
        self._cameras = {stream.topic for stream in bag.streams() if stream.type in IMAGE_TYPES}
        if camera is None:
            named = (topic for topic in inputs if topic in self._cameras)
            camera = max(named, key=self.count, default=None)
        elif self.notes and not camera.startswith(f"{PREFIX}/"):
            camera = f"{PREFIX}/{camera.lstrip('/')}"
        self.camera = BagCamera(bag, camera)
        self.radius = max(1.0, PERSON_WIDTH * self.camera.shape[1])
        self.workload = cache(self._workload)  # it reads the bag, and variants share their nodes

    def steps(self, sources: Collection[Source]) -> Iterator[Step]:
        """One for each frame of the main camera. A node has inputs from its first run on."""
        main = self.camera.topic
        detectors = {s: built_in_detectors()[s] for s in sources if isinstance(s, str)}
        nodes = [source for source in dict.fromkeys(sources) if isinstance(source, Answers)]
        others = {node.input for node in nodes} & self._cameras - {main}
        views = {main: _View(self.camera), **{t: _View(BagCamera(self.bag, t)) for t in others}}
        infos = {topic: camera_info_topic(topic) for topic in views if nodes}
        topics = {main, *infos.values(), *(topic for node in nodes for topic in node.topics)}
        looks: dict[Source, Callable[[], Look] | None] = {}
        frames: dict[Source, Frame] = {}
        started: set[Answers] = set()
        for heard in with_runs(self._on_a_steady_clock(topics), nodes):
            topic = heard.stream.topic
            for image in (image for image, info in infos.items() if info == topic):
                views[image].calibrate(heard)
            view = views.get(topic)
            if not (frame := view and view.frame(heard)) and view:
                continue
            for node in (node for node in nodes if node.input == topic):
                if (run := heard.runs.get(node)) and run.has_ended:
                    looks[node] = cache(partial(run.look, node, view.camera if view else None))
                    started.add(node)
                elif node in started:
                    looks.setdefault(node, None)
                frames |= {node: frame} if frame else {}
            if frame and topic == main:
                looks |= {name: cache(partial(_timed, d, frame)) for name, d in detectors.items()}
                yield Step(heard.time, frame, looks, frames | dict.fromkeys(detectors, frame))
                looks, frames = {}, {}

    def _workload(self, source: Answers) -> tuple[float, float]:
        """From a node's first answer to its last: its answers an input, and its busy share."""
        began, shares = None, (0.0, 0.0)
        inputs = answers = busy = 0.0
        for heard in with_runs(self._on_a_steady_clock(source.topics), [source]):
            inputs += began is not None and heard.stream.topic == source.input
            if run := heard.runs.get(source):
                ended = run.began + run.seconds
                if began is None:
                    began = ended
                elif ended > began:
                    answers, busy = answers + 1, busy + run.seconds
                    shares = answers / max(1, inputs), busy / (ended - began)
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
