"""Finds a real partner's face, and keeps eye contact."""

import cv2

from mml_core.geometry import Camera, Vector
from mml_core.records import Frame, Kind, Observation, Request, Tick
from perception_modules.cascades import cascade
from perception_modules.gaze_module import GazeModule, Percept

FACE_WIDTH = 0.16  # metres, of the detector's box
NEAREST, FARTHEST = 0.35, 1.6  # metres; faces beyond are bystanders
DEPTH_ERROR = 0.15  # as a share of the distance


class FaceFinder(GazeModule):
    """Asks to look where it last saw the nearest face, or at `seat` once that has gone."""

    def __init__(self, seat: Vector, fovea: float) -> None:
        self._detector = cascade("frontalface_default")
        self._seat = self._partner = seat
        self._fovea = fovea

    def step(self, tick: Tick, frame: Frame, camera: Camera) -> Percept:
        width_at_one_metre = camera.lens.fx * FACE_WIDTH
        faces = self._detector.detectMultiScale(
            cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2GRAY),
            scaleFactor=1.15,
            minNeighbors=4,
            minSize=(round(width_at_one_metre / FARTHEST),) * 2,
            maxSize=(round(width_at_one_metre / NEAREST),) * 2,
        )
        if len(faces) == 0:
            if camera.angle_to(self._partner) <= self._fovea:
                self._partner = self._seat
            return Request(1.0, self._partner), []
        left, top, width, height = max(faces.tolist(), key=lambda face: face[2])
        depth = width_at_one_metre / width
        self._partner = camera.at_depth(left + (width - 1) / 2, top + (height - 1) / 2, depth)
        seen = Observation(*self._partner, Kind.PERSON, sigma=DEPTH_ERROR * depth)
        looked_at = camera.angle_to(self._partner) <= self._fovea
        return Request(1.0, self._partner), [seen] if looked_at else []
