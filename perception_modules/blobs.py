"""Finds patches of one hue. Hue, unlike colour opponency, holds when the light dims."""

from typing import NamedTuple

import cv2
import numpy as np

from mml_core.records import SAME_HUE, Frame, Pixels, hue_difference

LEAST_SATURATION = 110
LEAST_BRIGHTNESS = 40
LEAST_AREA = 4
DEGREES_PER_HUE_LEVEL = 2  # OpenCV's 8-bit hue runs from 0 to 179
HUE_LEVELS = 360 // DEGREES_PER_HUE_LEVEL
COLOURLESS = 255


class Blob(NamedTuple):
    """A patch's bounding box, in pixels."""

    left: int
    top: int
    width: int
    height: int

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + (self.width - 1) / 2, self.top + (self.height - 1) / 2


def hue_map(pixels: Pixels) -> Pixels:
    """Each pixel's hue level, or COLOURLESS where it is too grey or dark to have one."""
    hue, saturation, brightness = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV))
    for channel, least in ((saturation, LEAST_SATURATION), (brightness, LEAST_BRIGHTNESS)):
        hue |= cv2.threshold(channel, least - 1, COLOURLESS, cv2.THRESH_BINARY_INV)[1]
    return hue


class _Coloured(NamedTuple):
    """The smallest part of a hue map that holds all its colour."""

    levels: Pixels
    corner: tuple[int, int]
    present: set[int]


def _coloured(pixels: Pixels) -> _Coloured:
    levels = hue_map(pixels)
    left, top, width, height = cv2.boundingRect(~levels)
    levels = levels[top : top + height, left : left + width]
    if not width:
        return _Coloured(levels, (0, 0), set())
    counts = cv2.calcHist([levels], [0], None, [HUE_LEVELS], [0, HUE_LEVELS])
    return _Coloured(levels, (left, top), set(counts.nonzero()[0].tolist()))


class HueFinder:
    def __init__(self, hue: float) -> None:
        self.hue = hue
        self._levels = {
            level
            for level in range(HUE_LEVELS)
            if hue_difference(level * DEGREES_PER_HUE_LEVEL, hue) <= SAME_HUE
        }
        self._matches = np.zeros(256, dtype=np.uint8)
        self._matches[list(self._levels)] = 255

    def mask(self, frame: Frame) -> Pixels:
        levels, (left, top), present = frame.derived(_coloured)
        mask = np.zeros(frame.pixels.shape[:2], dtype=np.uint8)
        if present:
            height, width = levels.shape
            mask[top : top + height, left : left + width] = cv2.LUT(levels, self._matches)
        return mask

    def blobs(self, frame: Frame) -> list[Blob]:
        """Every patch of the hue, the largest first."""
        levels, corner, present = frame.derived(_coloured)
        if present.isdisjoint(self._levels):
            return []
        outlines, _ = cv2.findContours(
            cv2.LUT(levels, self._matches),
            cv2.RETR_EXTERNAL,
            cv2.CHAIN_APPROX_SIMPLE,
            offset=corner,
        )
        boxes = sorted(map(cv2.boundingRect, outlines), key=lambda box: -box[2] * box[3])
        return [Blob(*box) for box in boxes if box[2] * box[3] >= LEAST_AREA]
