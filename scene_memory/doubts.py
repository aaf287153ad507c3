"""How much a module would gain from a run, told from the pixels alone."""

import math

import cv2
import numpy as np

from scene_memory.boxes import Boxes
from scene_memory.detections import Doubt
from scene_memory.picture import COARSER, differing
from scene_memory.view import Frame, View

CHANGE = 15  # grey levels by which a pixel of the thumbnail must differ
LEAST_CHANGE = 2  # pixels of the thumbnail, so about 11x11 of a frame that is 640 wide
MISMATCH = 30.0  # grey levels at which a box is wrong two times in three
UNEXPECTED = 4.0  # things that any change may bring, so that an empty view is not neglected
FORGETTING = 0.25  # for each answer, of the mean number of things
TRUST = 3.0  # things of doubt that count as borne out before any answer has come
KEPT = 0.85  # for each answer, of the sums of doubt and of mistakes
USUAL = 4.0  # things in a view whose weight is 1
LONGEST_STEP = 1.0  # seconds: a camera that paused has shown nothing meanwhile


class DoubtMeter:
    """Estimates how many things one module's memory has wrong, and sums that over time.

        doubt = Σ (1 − exp(−m / MISMATCH)) + (n + UNEXPECTED) √c        debt = w ∫ doubt dt

    m is each box's mismatch, n the mean number of things in the module's answers, and c the part
    of the view that has changed outside the boxes since its last run. Where boxes are followed,
    the last run's frame first moves with the camera, so only what comes into view is a change.
    The detector's own flicker is in no term, since another run would flicker as much.

        w = min(1, (TRUST + Σ mistakes) / (TRUST + Σ doubt)) · √((USUAL + 1) / (n + 1))

    The sums are over recent runs. The first factor is the part of the doubt that their answers
    bore out, so leaves, water and screens come to count for little. The second keeps a crowded
    view from starving the others.
    """

    def __init__(self, follows: bool) -> None:
        self._follows = follows
        self._things = 1.0
        self._runs = 0
        self._doubt = self._doubt_at_run = self._foretold = self._borne_out = 0.0
        self._weight = 1.0
        self._restart(None)

    def _restart(self, frame: Frame | None) -> None:
        self._reference, self.changed = frame, frame is None
        self._doubt = self._debt = 0.0
        self._zoom, self._shift = 1.0, 0j

    def ran(self, frame: Frame | None) -> None:
        self._runs += 1
        self._doubt_at_run = self._doubt
        self._restart(frame)

    def answered(self, things: int, mistakes: int) -> None:
        """`mistakes` are the things that the memory lacked, and those that it held wrongly."""
        self._foretold = KEPT * self._foretold + self._doubt_at_run
        self._borne_out = KEPT * self._borne_out + mistakes
        self._things += FORGETTING * (things - self._things)
        trust = min(1.0, (TRUST + self._borne_out) / (TRUST + self._foretold))
        self._weight = trust * math.sqrt((USUAL + 1) / (self._things + 1))

    def forget(self) -> None:
        self._restart(None)

    def follow(self, frame: Frame) -> None:
        """Takes each step of the view."""
        if self._follows:
            self._zoom = min(self._zoom * frame.zoom, 1e3)
            self._shift = self._shift * frame.zoom + frame.shift

    def compare(self, view: View, boxes: Boxes | None) -> None:
        """Measures the doubt at the view's last step."""
        if self._reference is None:
            return
        frame = view.frame
        changes = differing(frame.thumbnail, self._expected(self._reference, frame), CHANGE)
        self.changed = self.changed or cv2.countNonZero(changes) >= LEAST_CHANGE
        self._doubt = 0.0
        # The boxes of an earlier run are about to be replaced.
        if boxes and len(boxes.edges) and boxes.frame is self._reference:
            self._doubt = len(boxes.edges) - float(np.exp(boxes.mismatch / -MISMATCH).sum())
            scale, shift = view.scale / COARSER, [self._shift.real, self._shift.imag] * 2
            known = np.concatenate([boxes.edges * scale, boxes.found * scale * self._zoom + shift])
            for left, top, right, bottom in np.maximum(known, 0).astype(int).tolist():
                changes[top : bottom + 1, left : right + 1] = 0
        unexplained = cv2.countNonZero(changes) / changes.size
        self._doubt += (self._things + UNEXPECTED) * math.sqrt(unexplained)

    def passed(self, seconds: float) -> Doubt:
        """Takes each frame, with the time since the one before."""
        if self.changed:
            self._debt += self._doubt * min(max(seconds, 0.0), LONGEST_STEP)
        debt = self._weight * self._debt if self._reference else math.inf
        return Doubt(debt, self.changed, self._runs)

    def _expected(self, reference: Frame, frame: Frame) -> np.ndarray:
        if self._zoom == 1 and self._shift == 0:
            return reference.thumbnail
        warp = np.array([[self._zoom, 0, self._shift.real], [0, self._zoom, self._shift.imag]])
        unseen = frame.thumbnail ^ 0x80  # differs from the frame at every pixel
        size, mode = unseen.shape[::-1], cv2.BORDER_TRANSPARENT
        return cv2.warpAffine(reference.thumbnail, warp, size, unseen, cv2.INTER_LINEAR, mode)
