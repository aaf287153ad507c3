"""The boxes of one answer, as they are followed from frame to frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from scene_memory.detections import Box
from scene_memory.flow import Floats, grid
from scene_memory.picture import COARSER
from scene_memory.view import Frame, View

SAMPLES = grid(6, margin=1 / 12)  # where a box's appearance is read in the thumbnail
AROUND_A_POINT = 3.0  # thumbnail pixels. One alone flickers as fine detail moves across it.
LOST = 45.0  # the mean difference in grey levels at which a box no longer shows its thing
RIM = 2.0  # pixels of the grey image, within which a box touches the frame's border
INWARD = np.array([1.0, 1.0, -1.0, -1.0])
ENTERING = 0.4  # the part of its motion by which an edge leaves the border
SURPRISE = 0.5  # box sizes a second, by which steady boxes may stray from their speeds
NO_BOXES = np.zeros((0, 4))


class Boxes:
    """Arrays with a row for each box, in the pixels of the camera's full frame.

    Attributes:
        found: Where the detector put them, in `frame`.
        edges: Where they are at the view's last step.
        speeds: Of the edges, in pixels a second.
        mismatch: The mean difference in grey levels from how each looked when it was found.
    """

    def __init__(self, boxes: Sequence[Box], view: View, frame: Frame) -> None:
        self.frame, self._view = frame, view
        self.found = self.edges = np.array(boxes).reshape(-1, 4).clip(-view.limits, 2 * view.limits)
        self.speeds, self.mismatch = np.zeros_like(self.edges), np.zeros(len(boxes))
        self._to_thumbnail = view.scale / COARSER
        self._border, self._rim = view.limits * [0, 0, 1, 1], RIM / view.scale
        self._cut = (self.edges - self._border) * INWARD < self._rim
        is_point = (self.edges[:, :2] == self.edges[:, 2:]).all(axis=1)
        self._around_points = is_point[:, None, None] * SAMPLES * AROUND_A_POINT
        self._appearance = self._read(frame) if len(boxes) else None

    def catch_up(self, follow: bool) -> None:
        """Carries them from the frame in which they were found to the view's last step."""
        before, view = self.frame, self._view
        if not len(self.edges) or before is view.frame:
            return
        for after in view.steps_since(before) if follow else ():
            seconds = after.time - before.time
            self.move(view.motion(before, after, self.edges, self.speeds * seconds), seconds)
            before = after
        self.compare()

    def move(self, motion: Floats, seconds: float) -> None:
        """A thing that the border cuts off grows as it comes in, and shrinks as it goes out."""
        self.speeds = motion / max(seconds, 1e-3)
        entering = self._cut & (motion * INWARD > 0)
        self.edges = self._inside(self.edges + np.where(entering, ENTERING * motion, motion))

    def compare(self) -> None:
        """Sets `mismatch`. It is infinite for good once a box has left the frame."""
        now = cv2.absdiff(self._read(self._view.frame), self._appearance)
        # How far each edge is from the opposite border.
        inside = (self._border[[2, 3, 0, 1]] - self.edges) * INWARD
        left = (inside < self._rim / 2).any(axis=1) | (self.mismatch == np.inf)
        self.mismatch = np.where(left, np.inf, now.sum(axis=1) / len(SAMPLES))

    def at(self, seconds: float) -> Floats:
        """Where they are this long after the view's last step."""
        return self._inside(self.edges + self.speeds * seconds) if seconds else self.edges

    def _inside(self, edges: Floats) -> Floats:
        return np.minimum(np.maximum(edges, 0), self._view.limits)

    def _read(self, frame: Frame) -> np.ndarray:
        edges = self.edges * self._to_thumbnail
        sizes = edges[:, None, 2:] - edges[:, None, :2]
        points = edges[:, None, :2] + (SAMPLES + 0.5) * sizes + self._around_points - 0.5
        at = points.astype(np.float32)
        return cv2.remap(frame.thumbnail, at, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def follow_a_step(view: View, followed: Sequence[Boxes], with_own_motion: bool) -> bool:
    """Moves all the boxes of a camera in one call of the optical flow. False if nothing moved."""
    before = view.step()
    view.is_steady = before is not None
    if before is None:
        for each in followed:
            each.speeds[:] = 0
        return False
    seconds = view.frame.time - before.time
    edges = np.concatenate([NO_BOXES, *(each.edges for each in followed)])
    expected = np.concatenate([NO_BOXES, *(each.speeds for each in followed)]) * seconds
    if with_own_motion:
        motion = view.motion_with_own(before, edges, expected)
    else:
        motion = view.motion(before, view.frame, edges, expected) if followed else edges
    if followed and view.is_steady:
        sizes = np.abs(edges[:, 2:] - edges[:, :2]) + 1
        surprise = (np.abs(motion - expected)[:, :2] / sizes).sum() / len(edges)
        view.is_steady = surprise < SURPRISE * seconds
    for each in followed:
        each.move(motion[: len(each.edges)], seconds)
        motion = motion[len(each.edges) :]
    return True
