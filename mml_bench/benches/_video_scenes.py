"""Cuts a folder of videos into scenes of equal length, with the detector's answer to each frame.

Frames do not depend on the grants, and the detectors are deterministic. So the detector runs once
on each frame, and every method draws on those answers.
"""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mml_bench.benches._video_detectors import Detector
from mml_core.sampling import stream
from scene_memory.detections import Detection
from scene_memory.flow import Pixels
from scene_memory.picture import Picture

SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".webm")
RATE = 10  # frames a second
FRAMES = 30 * RATE  # of a scene
MOST_SCENES = 4  # of one kind from one clip
WIDTH, LEAST_WIDTH = 640, 160
IDLE = 0.8  # the part of a quiet scene in which nothing moves
PANNED_VIEW = 0.7  # the part of the frame's width and height that a panned camera sees


class Shot(NamedTuple):
    """What a `Picture` gives, since whole frames would not fit in memory."""

    grey: Pixels
    glance: Pixels
    answer: list[Detection]
    seconds: dict[str, float]  # of CPU, that `grey` and `glance` took


class Replayed(Picture):
    """Adds to `costs` what each reduction took, when it is first asked for."""

    def __init__(self, shot: Shot, size: tuple[int, int], costs: list[float]) -> None:
        super().__init__(shot.grey, size)
        self._shot, self._costs = shot, costs

    @cached_property
    def grey(self) -> Pixels:
        self._costs[-1] += self._shot.seconds["grey"]
        return self._shot.grey

    @cached_property
    def glance(self) -> Pixels:
        self._costs[-1] += self._shot.seconds["glance"]
        return self._shot.glance


class Scene(NamedTuple):
    name: str
    clip: str
    kind: str  # fixed, moving, panned, quiet or empty
    size: tuple[int, int]
    shots: list[Shot]


def clips_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES)


def scenes_of(clip: Path, detect: Detector) -> list[Scene]:
    """Empty if the clip is unreadable, tiny or shorter than a second."""
    frames = list(frames_of(clip))
    if len(frames) < RATE:
        return []
    size = frames[0].shape[1], frames[0].shape[0]
    shots = [shot_of(frame, detect) for frame in frames]
    played = _to_and_fro(range(len(frames)), max(FRAMES, len(frames)))
    count = min(MOST_SCENES, len(played) // FRAMES)
    starts = np.linspace(0, len(played) - FRAMES, count).astype(int)
    as_filmed = [[shots[n] for n in played[start : start + FRAMES]] for start in starts]
    if camera_moves([shot.grey for shot in shots]):
        kinds = {"moving": as_filmed}
    else:
        panned = _panned([frames[n] for n in played[:FRAMES]], clip.name)
        kinds = {"fixed": as_filmed, "panned": [[shot_of(frame, detect) for frame in panned]]}
        kinds |= idle_cuts(shots, clip.name)
    return [
        Scene(f"{clip.name}, {kind} {number}", clip.name, kind, size, cut)
        for kind, cuts in kinds.items()
        for number, cut in enumerate(cuts[:MOST_SCENES], start=1)
    ]


def camera_moves(greys: Sequence[Pixels]) -> bool:
    """Whether, most of the time, over two thirds of the corners move a pixel in half a second."""
    moves = []
    for before, after in zip(greys[:: RATE // 2], greys[RATE // 2 :: RATE // 2], strict=False):
        if (corners := cv2.goodFeaturesToTrack(before, 200, 0.01, 10)) is not None:
            ends = cv2.calcOpticalFlowPyrLK(before, after, corners, None)[0]
            moves.append(np.mean(np.linalg.norm(ends - corners, axis=2) > 1) > 2 / 3)
    return sum(moves) > len(moves) / 2


def idle_cuts(shots: Sequence[Shot], name: str) -> dict[str, list[list[Shot]]]:
    """`quiet` scenes are made of any still spell, and `empty` ones of those with no detection."""
    still, empty = np.zeros((2, len(shots)), bool)
    for first in range(len(shots) - RATE):
        spell = shots[first : first + RATE + 1]
        changes = (cv2.absdiff(spell[0].grey, shot.grey) > 25 for shot in spell[:: RATE // 2])
        if all(change.mean() < 0.001 for change in changes):
            still[first : first + RATE + 1] = True
            empty[first : first + RATE + 1] |= not any(shot.answer for shot in spell)
    return {
        kind: [[shots[n] for n in order] for order in mostly_idle(idle, name)]
        for kind, idle in {"quiet": still, "empty": empty}.items()
    }


def mostly_idle(still: np.ndarray, name: str) -> Iterator[list[int]]:
    """For each still spell, a scene in which what follows it plays once, forward and then back.

    Before and after that, the spell plays to and fro.
    """
    rng, event = stream(0, name), round(FRAMES * (1 - IDLE) / 2)
    for is_still, group in groupby(range(len(still)), still.__getitem__):
        spell = list(group)[::-1]
        if is_still and spell[0] + event < len(still):
            there = range(spell[0] + 1, spell[0] + event + 1)
            before = int(rng.integers(2 * event, FRAMES - 3 * event))
            order = [*_to_and_fro(spell, before)[::-1], *there, *there[-2::-1]]
            yield order + _to_and_fro(spell, FRAMES - len(order))


def frames_of(clip: Path) -> Iterator[Pixels]:
    video = cv2.VideoCapture(str(clip))
    rate, read, given = video.get(cv2.CAP_PROP_FPS), 0, 0
    if video.get(cv2.CAP_PROP_FRAME_WIDTH) < LEAST_WIDTH:
        return
    step = max(1, round(rate / RATE)) if rate > 0 else 1
    while given < MOST_SCENES * FRAMES and video.grab():
        if read % step == 0 and (pixels := video.retrieve()[1]) is not None:
            size = WIDTH, round(WIDTH * pixels.shape[0] / pixels.shape[1])
            yield cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            given += 1
        read += 1


def shot_of(frame: Pixels, detect: Detector) -> Shot:
    small, seconds = {}, {}
    for name in ("grey", "glance"):
        picture = Picture(frame.copy())  # as in a node, which has just read the frame
        began = time.thread_time()
        small[name], seconds[name] = getattr(picture, name), time.thread_time() - began
    return Shot(small["grey"], small["glance"], detect(frame), seconds)


def _to_and_fro(items: Sequence[int], length: int) -> list[int]:
    cycle = [*items, *items[-2:0:-1]]
    return [cycle[n % len(cycle)] for n in range(length)]


def _panned(frames: Sequence[Pixels], name: str) -> Iterator[Pixels]:
    """As from a head that turns for a second and then rests for a second."""
    height, width = frames[0].shape[:2]
    gazes = stream(0, name).random((len(frames) // (2 * RATE) + 2, 2)) * (1 - PANNED_VIEW)
    for number, frame in enumerate(frames):
        turn, into = divmod(number, 2 * RATE)
        eased = (1 - np.cos(np.pi * min(1, into / RATE))) / 2
        left, top = (gazes[turn] + eased * (gazes[turn + 1] - gazes[turn])) * (width, height)
        crop = np.array([[PANNED_VIEW, 0, left], [0, PANNED_VIEW, top]])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        yield cv2.warpAffine(frame, crop, (width, height), flags=flags)
