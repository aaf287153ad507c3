"""Finds patches of one hue. Hue, unlike colour opponency, holds when the light dims."""

from typing import NamedTuple

import cv2
import numpy as np

from mml_core.records import Frame, Pixels, hue_difference

LEAST_SATURATION = 110
LEAST_BRIGHTNESS = 40
DEGREES_PER_HUE_LEVEL = 2  # OpenCV's 8-bit hue runs from 0 to 179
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


class HueFinder:
    def __init__(self, hue: float, tolerance: float = 12.0, least_area: int = 4) -> None:
        self.hue = hue
        self._least_area = least_area
        self._matches = np.zeros(256, dtype=np.uint8)
        for level in range(360 // DEGREES_PER_HUE_LEVEL):
            if hue_difference(level * DEGREES_PER_HUE_LEVEL, hue) <= tolerance:
                self._matches[level] = 255

    def mask(self, frame: Frame) -> Pixels:
        return cv2.LUT(frame.derived(hue_map), self._matches)

    def blobs(self, frame: Frame) -> list[Blob]:
        """Every patch of the hue, the largest first."""
        outlines, _ = cv2.findContours(self.mask(frame), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = sorted(map(cv2.boundingRect, outlines), key=lambda box: -box[2] * box[3])
        return [Blob(*box) for box in boxes if box[2] * box[3] >= self._least_area]
