"""One camera's frames, made small once for all the modules that read it."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from scene_memory.flow import Floats, Pixels, box_motion
from scene_memory.picture import COARSER, Picture, differing, look_alike, thumbnail_of

NOISE = 8  # grey levels by which a still thumbnail may differ
WIDE_CHANGE = 0.2  # the least part of a thumbnail that changes when the camera moves
STEP, STEADY_STEP = (0.08, 3), (0.18, 6)  # the seconds or frames after which a step is due
OWN_SURPRISE = 3.0  # pixels of the grey image
LONGEST_GLANCING = 1.0  # seconds, after which a still view gets a step all the same
STEPS_KEPT, MOST_STEPS_TO_CATCH_UP = 50, 12
FRAMES_KEPT = 4  # a module may be sent an earlier frame, to match its other inputs


@dataclass(slots=True)
class Frame:
    grey: Pixels
    thumbnail: Pixels
    time: float
    number: int
    # The camera's own motion: a point p of the thumbnail before is now at zoom · p + shift.
    zoom: float = 1.0
    shift: complex = 0j


class Seen(NamedTuple):
    stamp: Hashable
    time: float
    picture: Picture


class View:
    """Takes a step only to a frame that differs from the last step's, so slow drift adds up.

    Attributes:
        frame: That of the last step.
        time: Of the latest frame, whether or not a step was taken to it.
        skipped: How many frames have come too soon after the last step.
        is_steady: Whether the boxes' speeds foretold the last step, so the next may be longer.
        limits: The width and height of the full frame, twice, as the upper limits of a box.
        scale: Takes a box from the full frame to the grey image.
    """

    def __init__(self, picture: Picture, time: float) -> None:
        grey, self.time = picture.grey, time
        self.limits = np.array(picture.size * 2, dtype=float)
        self.scale = np.array(grey.shape[::-1] * 2) / self.limits
        self.frame = Frame(grey, thumbnail_of(grey), time, 0)
        self.skipped, self.is_steady = 0, False
        self._sizes = picture.size, picture.coarse_size
        self._seen = deque[Seen](maxlen=FRAMES_KEPT)
        self._steps = deque([self.frame], maxlen=STEPS_KEPT)
        self._compared_at = time
        self._still: Pixels | None = None  # a glance at the last step, if nothing had moved
        self._changed_part = 0.0
        self._own_motion = np.zeros((1, 4))
        self._whole = self.limits * self.scale * [[-0.15, -0.15, 1.15, 1.15]]

    def fits(self, picture: Picture) -> bool:
        return (picture.size, picture.coarse_size) == self._sizes

    def is_due(self, picture: Picture, time: float, stamp: Hashable) -> bool:
        """Takes a frame. False if the view is still, or if the boxes' speeds will do for it."""
        self.time, waited = time, time - self._compared_at
        self._seen.append(Seen(stamp, time, picture))
        may_glance = not self.skipped and waited < LONGEST_GLANCING
        if may_glance and self._still is not None and look_alike(picture.glance, self._still):
            return False
        self.skipped += 1
        seconds, frames = STEADY_STEP if self.is_steady else STEP
        return waited >= seconds or self.skipped >= frames

    def step(self) -> Frame | None:
        """Goes on to the latest frame. Returns the one that it left, or None if nothing moved."""
        picture, before = self._seen[-1].picture, self.frame
        self.skipped, self._compared_at, thumbnail = 0, self.time, thumbnail_of(picture.grey)
        changed = cv2.countNonZero(differing(thumbnail, before.thumbnail, NOISE))
        self._still = None if changed else picture.glance
        if not changed:
            return None
        self._changed_part = changed / thumbnail.size
        self.frame = Frame(picture.grey, thumbnail, self.time, before.number + 1)
        self._steps.append(self.frame)
        return before

    def frame_with(self, stamp: Hashable) -> tuple[Frame, float]:
        """The recent frame with this stamp, or else the latest, and its time."""
        named = (seen for seen in reversed(self._seen) if seen.stamp == stamp)
        _, time, picture = next(named, self._seen[-1])
        if time >= self.frame.time:
            return self.frame, time
        number = max((each.number for each in self._steps if each.time <= time), default=0)
        return Frame(picture.grey, thumbnail_of(picture.grey), time, number), time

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
