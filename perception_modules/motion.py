"""Draws the gaze to whatever moved between two frames (Eq 4.5 of the thesis)."""

import math

import cv2

from mml_core.geometry import Camera
from mml_core.records import NO_REQUEST, Frame, Request, Tick
from perception_modules.gaze_module import FIXATION_DISTANCE, GazeModule, Percept

LEAST_CHANGE = 20  # grey levels
LEAST_SHARE_OF_IMAGE = 4e-4
STILLNESS = 2e-3  # radians or metres


def _has_moved(now: Camera, then: Camera) -> bool:
    return max(math.dist(now.ahead, then.ahead), math.dist(now.position, then.position)) > STILLNESS


class MotionDetector(GazeModule):
    """Blind while the eyes move, since then every pixel changes."""

    _before: tuple[Frame, Camera] | None = None

    def step(self, tick: Tick, frame: Frame, camera: Camera) -> Percept:
        before, self._before = self._before, (frame, camera)
        if tick.starts_epoch or before is None or _has_moved(camera, before[1]):
            return NO_REQUEST, []
        change = cv2.cvtColor(cv2.absdiff(frame.pixels, before[0].pixels), cv2.COLOR_BGR2GRAY)
        _, moved = cv2.threshold(change, LEAST_CHANGE, 1, cv2.THRESH_BINARY)
        moments = cv2.moments(moved)
        if moments["m00"] < LEAST_SHARE_OF_IMAGE * moved.size:
            return NO_REQUEST, []
        column, row = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
        return Request(1.0, camera.at_depth(column, row, FIXATION_DISTANCE)), []
