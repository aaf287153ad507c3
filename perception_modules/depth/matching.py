"""Disparity by block matching, between cameras that need not be parallel."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mml_core.geometry import Camera, Vector
from mml_core.records import Pixels

BLOCK = 17
FIXED_POINT = 16  # OpenCV's disparities are in sixteenths of a pixel


def match(left: Pixels, right: Pixels, count: int) -> NDArray[np.float32]:
    """For each pixel of the left grey image, how far left it lies in the right one, or NaN.

    `count` disparities are tried, from zero on. It must be a multiple of 16.
    """
    matcher = cv2.StereoBM_create(count, BLOCK)
    disparities = matcher.compute(left, right).astype(np.float32) / FIXED_POINT
    disparities[disparities < 0] = np.nan
    return disparities


class ParallelPair(NamedTuple):
    """Active rectification: virtual parallel cameras in the eyes' places, turned to an object."""

    axes: NDArray[np.float64]  # rows: right, which is along the baseline; down; ahead
    focal: float
    baseline: float

    @classmethod
    def facing(cls, direction: Vector, left: Camera, right: Camera) -> "ParallelPair":
        baseline = math.dist(left.position, right.position)
        across = np.subtract(right.position, left.position) / baseline
        down = np.cross(direction, across)
        down /= np.linalg.norm(down)
        return cls(np.array([across, down, np.cross(across, down)]), left.lens.fx, baseline)

    def column_of(self, direction: Vector) -> float:
        """Counted from the principal point."""
        x, _, z = self.axes @ direction
        return float(self.focal * x / z)

    def window(self, image: Pixels, camera: Camera, column: float, size: tuple[int, int]) -> Pixels:
        """The virtual camera's view from `camera`'s place, round `column` of its middle row."""
        lens, focal, (width, height) = camera.lens, self.focal, size
        to_rays = np.array([[1, 0, column - width // 2], [0, 1, -(height // 2)], [0, 0, focal]])
        to_eye = np.array([camera.right, camera.down, camera.ahead]) @ self.axes.T
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(image, lens.matrix @ to_eye @ to_rays, size, flags=flags)
