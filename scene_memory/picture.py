"""A camera's frame, made small only as far as the memory asks for it."""

from functools import cached_property

import cv2
import numpy as np

from mml_core.errors import MmlError
from scene_memory.flow import Pixels

SIDE = 320  # the longer side of the grey image in which boxes are followed
COARSER = 4  # the thumbnail, in which change is looked for, is this many times smaller
GLIMPSED = 15  # grey levels by which a point of a glance must differ


class Picture:
    """A frame that the memory may keep without a copy, so its pixels must not change.

    Args:
        pixels: Grey or BGR bytes. They may have been made smaller.
        size: The width and height of the full frame, if `pixels` is smaller.

    Raises:
        MmlError: The pixels are of another kind.
    """

    def __init__(self, pixels: Pixels, size: tuple[int, int] | None = None) -> None:
        shape = pixels.shape
        if (
            pixels.dtype != np.uint8
            or not pixels.size
            or len(shape) < 2
            or shape[2:] not in ((), (3,))
        ):
            raise MmlError(
                f"A frame must be grey or BGR bytes, not {pixels.dtype} of shape {shape}"
            )
        self.size = size or (shape[1], shape[0])
        self._pixels = pixels
        scale = SIDE / COARSER / max(shape[:2])
        self.coarse_size = max(1, round(shape[1] * scale)), max(1, round(shape[0] * scale))

    @cached_property
    def grey(self) -> Pixels:
        """With a longer side of `SIDE`."""
        pixels, size = self._pixels, [COARSER * side for side in self.coarse_size]
        if pixels.ndim == 3 and max(pixels.shape) <= 2 * SIDE:
            pixels = _grey(pixels)  # in a larger frame, most pixels are never read
        return _grey(cv2.resize(pixels, size))

    @cached_property
    def glance(self) -> Pixels:
        """The mean of 2x2 pixels for each point of the thumbnail: noisier, and far cheaper."""
        return _grey(cv2.resize(self._pixels, self.coarse_size))


def reduced(pixels: Pixels) -> Pixels:
    """Grey or BGR pixels as a new grey image with a longer side of `SIDE`."""
    return Picture(pixels).grey


def look_alike(glance: Pixels, other: Pixels) -> bool:
    return cv2.norm(glance, other, cv2.NORM_INF) <= GLIMPSED


def thumbnail_of(grey: Pixels) -> Pixels:
    """Halving twice is three times as fast as OpenCV's area filter."""
    return cv2.resize(cv2.resize(grey, None, fx=0.5, fy=0.5), None, fx=0.5, fy=0.5)


def differing(one: Pixels, other: Pixels, levels: int) -> Pixels:
    """1 where two images differ by more than `levels`, and 0 elsewhere."""
    return cv2.threshold(cv2.absdiff(one, other), levels, 1, cv2.THRESH_BINARY)[1]


def _grey(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if pixels.ndim == 3 else pixels
