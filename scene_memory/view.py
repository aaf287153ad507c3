"""One camera's frames, made small once for all the modules that read it."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from mml_core.errors import MmlError
from scene_memory.flow import Floats, Pixels, box_motion

__all__ = ["Frame", "Pixels", "View", "reduced"]

SIDE = 320  # the longer side of the grey image in which boxes are followed
COARSER = 4  # the thumbnail, in which change is looked for, is this many times smaller
NOISE = 8  # grey levels by which a still thumbnail may differ
WIDE_CHANGE = 0.2  # the least part of a thumbnail that changes when the camera moves
STEP, STEADY_STEP = (0.08, 3), (0.18, 6)  # the seconds or frames after which a step is due
OWN_SURPRISE = 6.0  # pixels of the grey image
STEPS_KEPT, MOST_STEPS_TO_CATCH_UP = 50, 12


def reduced(pixels: Pixels) -> Pixels:
    """Grey or BGR pixels as a new grey image with a longer side of `SIDE`."""
    if (
        pixels.dtype != np.uint8
        or not pixels.size
        or pixels.ndim < 2
        or pixels.shape[2:] not in ((), (3,))
    ):
        raise MmlError(
            f"A frame must be grey or BGR bytes, not {pixels.dtype} of shape {pixels.shape}"
        )
    height, width = pixels.shape[:2]
    size = [
        COARSER * max(1, round(n * SIDE / max(width, height) / COARSER)) for n in (width, height)
    ]
    if pixels.ndim == 2:
        return cv2.resize(pixels, size)
    if max(width, height) > 2 * SIDE:  # then most pixels are never read
        return cv2.cvtColor(cv2.resize(pixels, size), cv2.COLOR_BGR2GRAY)
    return cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), size)


def thumbnail_of(grey: Pixels) -> Pixels:
    """Halving twice is three times as fast as OpenCV's area filter."""
    return cv2.resize(cv2.resize(grey, None, fx=0.5, fy=0.5), None, fx=0.5, fy=0.5)


def differing(one: Pixels, other: Pixels, levels: int) -> Pixels:
    """1 where two images differ by more than `levels`, and 0 elsewhere."""
    return cv2.threshold(cv2.absdiff(one, other), levels, 1, cv2.THRESH_BINARY)[1]


@dataclass(slots=True)
class Frame:
    grey: Pixels
    thumbnail: Pixels
    time: float
    number: int
    # The camera's own motion: a point p of the thumbnail before is now at zoom · p + shift.
    zoom: float = 1.0
    shift: complex = 0j


class View:
    """Takes a step only to a frame that differs from the last step's, so slow drift adds up.

    Attributes:
        frame: That of the last step.
        time: Of the latest frame, whether or not a step was taken to it.
        is_steady: Whether the boxes' speeds foretold the last step, so the next may be longer.
        limits: The width and height of the full frame, twice, as the upper limits of a box.
        scale: Takes a box from the full frame to the grey image.
    """

    def __init__(self, grey: Pixels, time: float, size: tuple[int, int]) -> None:
        self.size, self.time = size, time
        self.limits = np.array(size * 2, dtype=float)
        self.scale = np.array(grey.shape[::-1] * 2) / self.limits
        self.frame = Frame(grey, thumbnail_of(grey), time, 0)
        self.skipped: list[Pixels] = []  # frames that came too soon after the last step
        self.is_steady = False
        self._steps = deque([self.frame], maxlen=STEPS_KEPT)
        self._compared_at = time
        self._changed_part = 0.0
        self._own_motion = np.zeros((1, 4))
        self._whole = self.limits * self.scale * [[-0.15, -0.15, 1.15, 1.15]]

    def is_due(self, grey: Pixels, time: float) -> bool:
        """Takes a frame. False if the boxes' speeds will do for it, as on a fast camera."""
        self.time = time
        self.skipped.append(grey)
        seconds, frames = STEADY_STEP if self.is_steady else STEP
        return time - self._compared_at >= seconds or len(self.skipped) >= frames

    def step(self) -> Frame | None:
        """Goes on to the latest frame. Returns the one that it left, or None if nothing moved."""
        grey, before = self.skipped[-1], self.frame
        self.skipped.clear()
        self._compared_at, thumbnail = self.time, thumbnail_of(grey)
        changed = cv2.countNonZero(differing(thumbnail, before.thumbnail, NOISE))
        if not changed:
            return None
        self._changed_part = changed / thumbnail.size
        self.frame = Frame(grey, thumbnail, self.time, before.number + 1)
        self._steps.append(self.frame)
        return before

    def motion(self, before: Frame, after: Frame, boxes: Floats, expected: Floats) -> Floats:
        """As `box_motion`, in the pixels of the full frame."""
        scale = self.scale
        return box_motion(before.grey, after.grey, boxes * scale, expected * scale) / scale

    def motion_with_own(self, before: Frame, boxes: Floats, expected: Floats) -> Floats:
        """As `motion` to `frame`. It also follows the whole view, as one more box."""
        if self._changed_part < WIDE_CHANGE:
            self._own_motion[:] = 0
            return self.motion(before, self.frame, boxes, expected) if len(boxes) else boxes
        boxes = np.concatenate([boxes * self.scale, self._whole])
        expected = np.concatenate([expected * self.scale, self._own_motion])
        motion = box_motion(before.grey, self.frame.grey, boxes, expected)
        self.is_steady &= np.abs(motion[-1] - self._own_motion).max() < OWN_SURPRISE
        self._own_motion = motion[-1:]
        (left, top, right, _), (dx, dy, dx_right, _) = self._whole[0].tolist(), motion[-1].tolist()
        growth = (dx_right - dx) / (right - left)
        self.frame.zoom = 1 + growth
        self.frame.shift = (complex(dx, dy) - growth * complex(left, top)) / COARSER
        return motion[:-1] / self.scale

    def steps_since(self, frame: Frame) -> list[Frame]:
        """The way from an earlier frame to `frame`, in longer strides if it is long."""
        later = [each for each in self._steps if each.number > frame.number]
        stride = 1 + len(later) // (MOST_STEPS_TO_CATCH_UP + 1)
        return later[::-stride][::-1]
