"""Draws flat-shaded 3D shapes as a camera sees them. Later shapes cover earlier ones."""

import colorsys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from mml_core.geometry import Camera, Vector
from mml_core.records import Pixels

Colour = tuple[int, int, int]  # blue, green, red

NEAR_PLANE = 0.02
ROUNDING_PIXELS = 2  # a ball farther than this outside the image leaves no mark in it
SUBPIXEL_BITS = 4
SUBPIXELS = 1 << SUBPIXEL_BITS


class Ball(NamedTuple):
    centre: Vector
    radius: float
    colour: Colour


@cache
def colour_of_hue(hue: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(hue / 360, 0.9, 0.85)
    return round(255 * blue), round(255 * green), round(255 * red)


@cache
def _blank(height: int, width: int, colour: Colour) -> Pixels:
    return np.full((height, width, 3), colour, dtype=np.uint8)


class Canvas:
    def __init__(self, camera: Camera, background: Colour) -> None:
        self._camera = camera
        self.pixels = _blank(camera.lens.height, camera.lens.width, background).copy()

    def polygon(self, corners: Sequence[Vector], colour: Colour) -> None:
        """A flat, convex shape."""
        lens = self._camera.lens
        outline = [
            (
                int((lens.cx + lens.fx * x / z) * SUBPIXELS),
                int((lens.cy + lens.fy * y / z) * SUBPIXELS),
            )
            for x, y, z in _beyond_near_plane([self._camera.to_optical(c) for c in corners])
        ]
        if outline:
            points = np.array(outline, dtype=np.int32)
            cv2.fillConvexPoly(self.pixels, points, colour, cv2.LINE_8, SUBPIXEL_BITS)

    def balls(self, balls: Iterable[Ball]) -> None:
        """Balls, with the nearer in front."""
        to_optical = self._camera.to_optical
        width, height, fx, fy, cx, cy = self._camera.lens
        seen = []
        for ball in balls:
            x, y, depth = to_optical(ball.centre)
            if depth > NEAR_PLANE:
                column, row = cx + fx * x / depth, cy + fy * y / depth
                radius = fx * ball.radius / depth
                reach = radius + ROUNDING_PIXELS
                if -reach < column < width + reach and -reach < row < height + reach:
                    seen.append((depth, column, row, ball, radius))
        for _, column, row, ball, radius in sorted(seen, reverse=True):
            centre, size = (int(column * SUBPIXELS), int(row * SUBPIXELS)), int(radius * SUBPIXELS)
            cv2.circle(self.pixels, centre, size, ball.colour, -1, cv2.LINE_8, SUBPIXEL_BITS)


def _beyond_near_plane(corners: list[Vector]) -> list[Vector]:
    kept = []
    x0, y0, z0 = corners[-1]
    for x, y, z in corners:
        if (z0 < NEAR_PLANE) != (z < NEAR_PLANE):
            along = (NEAR_PLANE - z0) / (z - z0)
            kept.append((x0 + along * (x - x0), y0 + along * (y - y0), NEAR_PLANE))
        if z >= NEAR_PLANE:
            kept.append((x, y, z))
        x0, y0, z0 = x, y, z
    return kept
