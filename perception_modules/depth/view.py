"""What two eyes see of one coloured object."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mml_core.geometry import Camera, Vector
from mml_core.records import Frame, Pixels
from perception_modules.blobs import HueFinder

LEAST_ROUNDNESS = 0.8  # its area, over that of the circle that is as wide as its box is long


class Silhouette(NamedTuple):
    mask: Pixels  # of the whole image
    centre: tuple[float, float]
    area: float  # in pixels
    is_whole: bool  # neither cut by the image's edge nor, as far as its shape tells, hidden


class Sighting(NamedTuple):
    """An object in one eye. The camera's pose is what the encoders say."""

    frame: Frame
    camera: Camera
    silhouette: Silhouette

    @property
    def direction(self) -> Vector:
        x, y, z = ray = self.camera.ray(*self.silhouette.centre)
        length = math.hypot(*ray)
        return x / length, y / length, z / length

    def at(self, distance: float) -> Vector:
        (x, y, z), (dx, dy, dz) = self.camera.position, self.direction
        return x + distance * dx, y + distance * dy, z + distance * dz


def sight(finder: HueFinder, frame: Frame, camera: Camera) -> Sighting | None:
    """The largest patch of the finder's hue, if there is one."""
    blobs = finder.blobs(frame)
    if not blobs:
        return None
    left, top, width, height = blobs[0]
    box = np.s_[top : top + height, left : left + width]
    rows, columns, _ = frame.pixels.shape
    mask = np.zeros((rows, columns), dtype=np.uint8)
    mask[box] = finder.mask(frame)[box]
    moments = cv2.moments(mask[box], binaryImage=True)
    area = moments["m00"]
    centre = left + moments["m10"] / area, top + moments["m01"] / area
    inside = 0 < left < columns - width and 0 < top < rows - height
    is_round = area >= LEAST_ROUNDNESS * math.pi / 4 * (max(width, height) - 1) ** 2
    return Sighting(frame, camera, Silhouette(mask, centre, area, inside and is_round))
