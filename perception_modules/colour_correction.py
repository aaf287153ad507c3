"""Makes real objects look like the red, green and blue that the modules search for."""

from collections.abc import Mapping

import cv2
import numpy as np

from mml_core.errors import MmlError
from mml_core.records import Pixels, hue_difference
from perception_modules.blobs import COLOURLESS, DEGREES_PER_HUE_LEVEL, HUE_LEVELS, hue_map

STRONGEST_CAST = 2.0  # between one channel and the mean of the three
SAMPLE_RADIUS = 3  # pixels
CAPTURE = 16.0  # degrees on either side of a sample, which become exactly the wanted hue
WANTED_SLACK = 14.0  # degrees on either side of a wanted hue, which nothing else may keep


def balanced(pixels: Pixels) -> Pixels:
    """Takes the light's colour out, on the assumption that the median of the picture is grey."""
    light = np.maximum(np.median(pixels[::4, ::4], axis=(0, 1)), 1)
    gains = np.clip(light.mean() / light, 1 / STRONGEST_CAST, STRONGEST_CAST)
    return cv2.transform(pixels, np.diag(gains))


def sampled_hue(pixels: Pixels, column: int, row: int) -> float:
    """The hue in degrees around a pixel, once the picture is balanced."""
    height, width, _ = pixels.shape
    if not (0 <= column < width and 0 <= row < height):
        raise MmlError(f"{column},{row} is outside the picture, which is {width}x{height}")
    around = [slice(max(0, at - SAMPLE_RADIUS), at + SAMPLE_RADIUS + 1) for at in (row, column)]
    levels = hue_map(balanced(pixels)[around[0], around[1]])
    coloured = levels[levels != COLOURLESS]
    if coloured.size < levels.size / 2:
        raise MmlError(f"The picture is too grey or too dark at {column},{row}")
    mean = np.exp(2j * np.pi * (coloured / HUE_LEVELS)).sum()
    return round(float(np.angle(mean, deg=True))) % 360


class ColourCorrection:
    """`samples` gives, for each hue that modules search for, the hue of the real object."""

    def __init__(self, samples: Mapping[float, float]) -> None:
        self._hues = np.arange(256, dtype=np.uint8)
        self._keeps_colour = np.full(256, 255, np.uint8)
        for level in range(HUE_LEVELS):
            hue = level * DEGREES_PER_HUE_LEVEL
            off, wanted = min((hue_difference(hue, real), to) for to, real in samples.items())
            if off <= CAPTURE:
                self._hues[level] = round(wanted / DEGREES_PER_HUE_LEVEL)
            elif any(hue_difference(hue, to) <= WANTED_SLACK for to in samples):
                self._keeps_colour[level] = 0

    def __call__(self, pixels: Pixels) -> Pixels:
        hue, saturation, value = cv2.split(cv2.cvtColor(balanced(pixels), cv2.COLOR_BGR2HSV))
        channels = cv2.LUT(hue, self._hues), saturation & cv2.LUT(hue, self._keeps_colour), value
        return cv2.cvtColor(cv2.merge(channels), cv2.COLOR_HSV2BGR)
