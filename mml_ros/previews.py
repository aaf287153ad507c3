"""A cheap look at a serialised frame: enough to see what has moved, with no copy of raw pixels."""

import struct
from typing import Any, NamedTuple

import cv2
import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from mml_core.errors import MmlError
from mml_core.records import Pixels
from mml_ros.images import JPEG_START, image_values, is_cut_jpeg, to_bgr

REDUCED_BY = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    1: cv2.IMREAD_GRAYSCALE,
}
JPEG_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)  # baseline, extended, progressive
# The order of the colours does not matter for motion.
USED_AS_THEY_ARE = ("bgr8", "rgb8", "mono8", "8UC1", "8UC3")
CONTRAST_PERCENTILES = 1, 99


class Preview(NamedTuple):
    pixels: Pixels  # grey, or of three colours
    size: tuple[int, int]  # width and height of the full frame


class FrameReader:
    """Deserialises as views of the bytes. rclpy would copy the pixels twice."""

    def __init__(self) -> None:
        self._types = get_typestore(Stores.ROS2_JAZZY)

    def __call__(self, type_name: str, data: bytes) -> Any:
        try:
            return self._types.deserialize_cdr(memoryview(data), type_name)
        except SerdeError as error:
            raise MmlError(f"A frame is damaged: {error}") from error


def preview(message: Any, least_width: int) -> Preview:
    """Of an Image or CompressedImage. A JPEG is decoded only as far as `least_width` needs.

    Raises:
        MmlError: If the frame is damaged, or its encoding is unknown.
    """
    if hasattr(message, "format") and (reduced := _reduced_jpeg(message.data, least_width)):
        return reduced
    values, encoding = image_values(message)
    if values.ndim == 2 and values.itemsize > 1 and not encoding.startswith("bayer"):
        step = max(1, values.shape[1] // least_width)
        return Preview(_stretched(values[::step, ::step]), (values.shape[1], values.shape[0]))
    pixels = values if encoding in USED_AS_THEY_ARE else to_bgr(values, encoding)
    return Preview(pixels, (pixels.shape[1], pixels.shape[0]))


def _reduced_jpeg(buffer: Any, least_width: int) -> Preview | None:
    data = bytes(buffer)
    size = _jpeg_size(data)
    if size is None or is_cut_jpeg(data):
        return None
    factor = next(f for f in REDUCED_BY if size[0] >= f * least_width or f == 1)
    flags = REDUCED_BY[factor] | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        grey = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        return None
    return None if grey is None else Preview(grey, size)


def _jpeg_size(data: bytes) -> tuple[int, int] | None:
    at = len(JPEG_START) if data.startswith(JPEG_START) else len(data)
    while at + 9 <= len(data) and data[at] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, at + 1)
        if marker in JPEG_FRAME_MARKERS:
            return width, height
        at += 2 + length
    return None


def _stretched(values: Any) -> Pixels:
    """Depth and thermal cameras use a small part of their range, which 8 bits would flatten."""
    known = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(known[::4, ::4], CONTRAST_PERCENTILES)
    return np.clip((known - low) * (255 / ((high - low) or 1)), 0, 255).astype(np.uint8)
