"""Keeps what anyone's detectors reported current between their runs."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any, NamedTuple

from mml_core.records import STEP_SECONDS
from scene_memory.association import correction, is_right, same_things
from scene_memory.boxes import LOST, Boxes, follow_a_step
from scene_memory.detections import Detection, Doubt, Track
from scene_memory.doubts import DoubtMeter
from scene_memory.flow import Pixels
from scene_memory.picture import Picture
from scene_memory.view import Frame, View

MOST_DETECTIONS = 256
FARTHEST = 1e12  # a coordinate beyond this is as useless as NaN
RUNS_PENDING = 8
OLDEST = 15.0  # seconds. A module in front of a still scene runs every 10 s.
PAUSE, LONGEST_PAUSE = 0.3, 0.25  # between two comparisons: part of a run's age, and seconds

Module = Any  # any hashable name


class Sent(NamedTuple):
    stamp: Hashable
    frame: Frame
    time: float


@dataclass(slots=True)
class Answer:
    detections: list[Detection] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)
    stamp: Hashable = None
    arrived: float = -math.inf
    sent: Sent | None = None
    boxes: Boxes | None = None  # of those detections that have one
    frames_since: int = 0
    replaced: list[Track] = field(default_factory=list)  # by this answer, for their ids
    first_message: int = 0  # how many of the detections came in it


class TrackMemory:
    """Takes frames and stamped answers, and gives each module's tracks at the latest frame.

    It knows no ROS and no arbiter. Call it from one thread. Times are in seconds, on any clock.

    Args:
        cameras: The name of each module's camera. Other modules' answers are only remembered.
        tracked: The modules whose boxes move with the image. The others' stay where they were.
        radius: The distance at which a thing counts as wholly corrected, for `correct`.
        doubts: Whether `see` should measure doubt, which takes some CPU.
    """

    def __init__(
        self,
        cameras: Mapping[Module, str] | None = None,
        tracked: Collection[Module] = (),
        radius: float | None = None,
        doubts: bool = True,
    ) -> None:
        self._cameras, self._tracked, self._radius = dict(cameras or {}), set(tracked), radius
        self._readers: dict[str, list[Module]] = defaultdict(list)
        for module, camera in self._cameras.items():
            self._readers[camera].append(module)
        self._meters = {m: DoubtMeter(m in self._tracked) for m in self._cameras if doubts}
        self._views: dict[str, View] = {}
        self._frame_times: dict[str, float] = {}  # of each camera's latest frame, seen or not
        self._sent: dict[Module, deque[Sent]] = defaultdict(lambda: deque(maxlen=RUNS_PENDING))
        self._answers: dict[Module, Answer] = defaultdict(Answer)
        self._compared: dict[Module, Frame] = {}
        self._ids = count(1)

    def see(
        self,
        camera: str,
        pixels: Pixels | Picture,
        now: float,
        size: tuple[int, int] | None = None,
        stamp: Hashable = None,
    ) -> dict[Module, Doubt]:
        """Moves the tracks of the camera's modules to this frame.

        Args:
            camera: The name under which its modules were listed.
            pixels: Grey or BGR bytes, which are not kept. They may have been made smaller.
                A `Picture` of them saves a copy.
            now: The frame's time, in seconds.
            size: The width and height of the full frame, if `pixels` is smaller.
            stamp: By which `sent` may name this frame after a few more have come.

        Returns:
            The doubt of each of those modules.

        Raises:
            MmlError: The pixels are of another kind. Nothing has changed.
        """
        picture = pixels if isinstance(pixels, Picture) else Picture(pixels.copy(), size)
        view, readers = self._views.get(camera), self._readers[camera]
        if view is None or not view.fits(picture):
            self._forget(readers)
            view = self._views[camera] = View(picture, now)
        seconds = now - view.time
        if view.is_due(picture, now, stamp):
            self._step(view, readers)
        self.pass_frame(camera, now)
        return {m: self._meters[m].passed(seconds) for m in readers if m in self._meters}

    def pass_frame(self, camera: str, now: float) -> None:
        """In place of `see`, for a frame that cannot be read. Tracks stay, but they grow older."""
        self._frame_times[camera] = now
        for module in self._readers[camera]:
            self._answers[module].frames_since += 1

    def sent(self, module: Module, stamp: Hashable = None) -> None:
        """The module was sent its camera's recent frame with this stamp, or else the latest."""
        camera, frame = self._cameras.get(module, ""), None
        if view := self._views.get(camera):
            if view.skipped:
                self._step(view, self._readers[camera])
            frame, time = view.frame_with(stamp)
            if (latest := self._frame_times[camera]) > view.time:  # which could not be read
                time = latest
            self._sent[module].append(Sent(stamp, frame, time))
            if frame is not view.frame:
                self._compared.pop(module, None)
        if module in self._meters:
            self._meters[module].ran(frame)

    def correct(
        self, module: Module, detections: Iterable[Detection], now: float, stamp: Hashable = None
    ) -> float:
        """Replaces a module's tracks with an answer, carried forward to the latest frame.

        The answer belongs to the frame that was sent with `stamp`, or else to the last one sent.
        `now` is the time of its arrival, in seconds.
        Only the first 256 detections count, and none with a coordinate that is not finite.

        Returns:
            By how much it corrected the memory (see `correction`), or 0 with no `radius`.
        """
        before, runs = self._answers[module], self._sent[module]
        sent = next(
            (run for run in reversed(runs) if run.stamp == stamp), runs[-1] if runs else None
        )
        answer = Answer(stamp=stamp, arrived=now, sent=sent, replaced=self.tracks(module))
        self._answers[module] = answer
        right = self._fill(module, _usable(detections))
        answer.first_message = len(answer.detections)
        if module in self._meters:
            things = len(answer.detections)
            self._meters[module].answered(things, things + len(answer.replaced) - 2 * right)
        if self._radius is None:
            return 0.0
        later = set(before.ids[before.first_message :])
        known = [_as_now(track) for track in answer.replaced if track.id not in later]
        return correction(known, [_as_now(track) for track in self.tracks(module)], self._radius)

    def extend(self, module: Module, detections: Iterable[Detection], stamp: Hashable) -> None:
        """Adds a further message to the module's last answer, if it has that answer's stamp."""
        answer = self._answers[module]
        if stamp is not None and stamp == answer.stamp:
            known = {each[:3] for each in answer.detections}
            more = [each for each in _usable(detections) if each[:3] not in known]
            if more:
                self._fill(module, (answer.detections + more)[:MOST_DETECTIONS])

    def tracks(self, module: Module) -> list[Track]:
        """Returns the module's last answer at the latest frame, without what is lost or old."""
        answer, camera = self._answers[module], self._cameras.get(module, "")
        things, fresh = zip(answer.detections, answer.ids, strict=True), answer.frames_since <= 1
        found_at = answer.sent.time if answer.sent else answer.arrived
        age = max(0.0, self._frame_times.get(camera, found_at) - found_at)
        view, follows = self._views.get(camera), module in self._tracked
        if not answer.detections or (follows and age > OLDEST):
            return []
        if not (view and answer.boxes):
            return [Track(each, each.box, number, age, fresh) for each, number in things]
        edges = answer.boxes.at(view.time - view.frame.time if view.skipped else 0.0)
        boxes = zip(edges.tolist(), answer.boxes.mismatch.tolist(), strict=True)
        tracks = []
        for each, number in things:
            box, mismatch = next(boxes) if each.box else (None, 0.0)
            if mismatch < LOST or not follows:
                tracks.append(Track(each, box and tuple(box), number, age, fresh))
        return tracks

    def certainty(self, module: Module, now: float) -> float:
        """How sure memory is of the module's last report, from 0 to 1. Any thread may ask."""
        answer = self._answers.get(module)
        if answer is None or not answer.detections:
            return 0.0
        return 1 / (1 + max(0.0, now - answer.arrived) / STEP_SECONDS)

    def forget(self) -> None:
        """Drops all frames and tracks, as when time jumps back."""
        self._views.clear()
        self._frame_times.clear()
        self._forget([*self._answers, *self._cameras])

    def _forget(self, modules: Iterable[Module]) -> None:
        for module in modules:
            self._answers.pop(module, None)
            self._sent.pop(module, None)
            self._compared.pop(module, None)
            if module in self._meters:
                self._meters[module].forget()

    def _fill(self, module: Module, detections: list[Detection]) -> int:
        """Returns how many of them the memory had right."""
        answer = self._answers[module]
        answer.detections, now = detections, detections
        if answer.sent:
            view = self._views[self._cameras[module]]
            answer.boxes = Boxes([d.box for d in detections if d.box], view, answer.sent.frame)
            view.is_steady = False  # new boxes have no speeds yet
            answer.boxes.catch_up(module in self._tracked)
            moved = iter(answer.boxes.edges.tolist())
            now = [d._replace(box=tuple(next(moved))) if d.box else d for d in detections]
        known = [_as_now(track) for track in answer.replaced]
        same = same_things(known, now, self._radius or math.inf)
        answer.ids = [
            answer.replaced[same[n]].id if n in same else next(self._ids) for n in range(len(now))
        ]
        return sum(is_right(known[old].box, now[new].box) for new, old in same.items())

    def _step(self, view: View, readers: list[Module]) -> None:
        boxes = {m: b for m in readers if (b := self._answers[m].boxes) and len(b.edges)}
        followed = [each for module, each in boxes.items() if module in self._tracked]
        with_own_motion = bool(self._meters) and not self._tracked.isdisjoint(readers)
        moved = follow_a_step(view, followed, with_own_motion)
        for module in readers:
            meter, runs = self._meters.get(module), self._sent[module]
            if meter and moved:
                meter.follow(view.frame)
            view.is_steady &= module in self._tracked and (not meter or meter.changed)
            # The longer ago a run was, the less one more frame can tell.
            compared = self._compared.get(module)
            pause = min(PAUSE * (view.time - runs[-1].time), LONGEST_PAUSE) if runs else 0.0
            can_wait = moved and compared and view.time - compared.time < pause
            if compared is view.frame or (can_wait and (not meter or meter.changed)):
                continue
            self._compared[module] = view.frame
            if module in boxes:
                boxes[module].compare()
            if meter:
                meter.compare(view, boxes.get(module))


def _usable(detections: Iterable[Detection]) -> list[Detection]:
    return [
        each
        for each in islice(detections, MOST_DETECTIONS)
        if all(abs(number) < FARTHEST for number in (*(each.box or ()), *(each.place or ())))
    ]


def _as_now(track: Track) -> Detection:
    return track.detection._replace(box=track.box)
