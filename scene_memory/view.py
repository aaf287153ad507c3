"""One camera's frames, made small once for all the modules that read it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float64]

WIDTH = 320  # of the grey image in which boxes are followed
GRID = np.stack(np.meshgrid(*[np.linspace(0.2, 0.8, 4)] * 2), axis=-1).reshape(-1, 2)


class Frame(NamedTuple):
    grey: Pixels
    time: float
    size: tuple[int, int]  # width and height of the camera's full frame


def reduced(pixels: Pixels, time: float, size: tuple[int, int] | None = None) -> Frame:
    height, width = pixels.shape[:2]
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    shape = WIDTH, max(1, round(WIDTH * height / width))
    return Frame(
        cv2.resize(grey, shape, interpolation=cv2.INTER_AREA), time, size or (width, height)
    )


def followed(boxes: Floats, before: Frame, after: Frame) -> Floats:
    """Moves each box by the median optical flow of a grid of points in its middle."""
    if not len(boxes) or before is after:
        return boxes
    scale = WIDTH / after.size[0]
    points = scale * (boxes[:, None, :2] + GRID * (boxes[:, None, 2:] - boxes[:, None, :2]))
    starts = points.reshape(-1, 2).astype(np.float32)
    ends, _, _ = cv2.calcOpticalFlowPyrLK(before.grey, after.grey, starts, None, winSize=(9, 9))
    return boxes + np.tile(np.median(ends.reshape(points.shape) - points, axis=1) / scale, 2)
