"""OpenCV's two pedestrian detectors, as modules that each search one region of a frame."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np

from mml_core.records import Pixels
from perception_modules.cascades import cascade

# Frames are searched at this width, at which the detectors find people 60 to 160 pixels tall.
WIDTH = 768
MARGIN_ACROSS, MARGIN_DOWN = 32, 64
HOG_ZOOM = 1.6


@cache
def _hog() -> Any:
    descriptor = cv2.HOGDescriptor()
    descriptor.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    return descriptor


def hog_boxes(grey: Pixels) -> Any:
    zoomed = cv2.resize(grey, None, fx=HOG_ZOOM, fy=HOG_ZOOM)
    if zoomed.shape[0] < _hog().winSize[1]:
        return ()
    boxes, _ = _hog().detectMultiScale(zoomed, winStride=(8, 8), scale=1.15, groupThreshold=1)
    return np.divide(boxes, HOG_ZOOM)


def haar_boxes(grey: Pixels) -> Any:
    return cascade("fullbody").detectMultiScale(grey, 1.1, 2, minSize=(24, 48), maxSize=(80, 160))


class RegionDetector(NamedTuple):
    """Reports the people whose centres lie in one cell of a grid over the frame."""

    find_boxes: Callable[[Pixels], Any]
    column: int
    row: int
    columns: int
    rows: int

    def __call__(self, pixels: Pixels) -> list[tuple[float, float]]:
        """Centres in the pixels of the BGR frame, which may have any size."""
        scale = pixels.shape[1] / WIDTH
        size = np.array([pixels.shape[1] / self.columns, pixels.shape[0] / self.rows])
        corner = size * (self.column, self.row)
        margin = np.multiply((MARGIN_ACROSS, MARGIN_DOWN), scale)
        left, top = np.maximum(corner - margin, 0).astype(int)
        right, bottom = np.ceil(corner + size + margin).astype(int)
        grey = cv2.cvtColor(pixels[top:bottom, left:right], cv2.COLOR_BGR2GRAY)
        if scale != 1:
            grey = cv2.resize(grey, None, fx=1 / scale, fy=1 / scale)
        boxes = np.reshape(self.find_boxes(grey), (-1, 4))
        centres = (boxes[:, :2] + boxes[:, 2:] / 2) * scale + (left, top)
        inside = ((centres >= corner) & (centres < corner + size)).all(axis=1)
        return sorted((x, y) for x, y in centres[inside].tolist())


def region_detectors() -> dict[str, RegionDetector]:
    """HOG on twelve regions and a Haar cascade on four, named by row and column."""
    grids = {"hog": (hog_boxes, 4, 3), "haar": (haar_boxes, 2, 2)}
    return {
        f"{kind}_{row}_{column}": RegionDetector(find_boxes, column, row, columns, rows)
        for kind, (find_boxes, columns, rows) in grids.items()
        for row, column in product(range(rows), range(columns))
    }
