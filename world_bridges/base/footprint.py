"""A base's outline on the floor, in its own frame: x is ahead, and y is left."""

from collections.abc import Sequence

import cv2
import numpy as np


class Footprint:
    """A circle of a radius, or the convex hull of corners. Points are complex numbers, x + iy."""

    def __init__(self, shape: float | Sequence[tuple[float, float]]) -> None:
        self._edges, self.corners = None, np.empty(0, complex)
        if isinstance(shape, Sequence):
            x, y = cv2.convexHull(np.array(shape, np.float32))[:, 0].astype(float).T
            self.corners = corners = x + 1j * y  # anticlockwise
            sides = np.roll(corners, -1) - corners
            self._edges = corners, -1j * sides / abs(sides)
            self.back, self.front, self.right, self.left = x.min(), x.max(), y.min(), y.max()
            self.radius = float(abs(corners).max())
        else:
            self.back = self.right = -shape
            self.front = self.left = self.radius = shape

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """How far each point is outside; negative inside. Off a corner it errs on the near side."""
        if self._edges is None:
            return abs(points) - self.radius
        corners, outward = self._edges
        return ((points[..., None] - corners) * outward.conj()).real.max(axis=-1)
