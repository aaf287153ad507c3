"""The pixels of an Image or CompressedImage message, whether it came from rclpy or from a bag."""

import struct
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rosbags.image import ImageFormatError, image_to_cvimage
from rosbags.image.image import convert_color, to_cvtype

from mml_core.errors import MmlError
from mml_core.records import Pixels

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
# Encodings that name no colours are read as OpenCV reads them.
LAYOUT_BY_CHANNELS = {1: "mono", 3: "bgr", 4: "bgra"}
CHROMA_BELOW_LUMA = ("nv12", "nv21")
MILLIMETRES_IN_A_METRE = 1000
# compressed_depth_image_transport puts a format and two quantisation constants before its PNG.
DEPTH_HEADER = struct.Struct("<iff")
PNG_SIGNATURE = b"\x89PNG"
JPEG_START, JPEG_SCAN, JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"


def decode_image(message: Any) -> Pixels:
    """The picture in a message, as OpenCV wants it. It stands in for cv_bridge.

    Args:
        message: An `Image` or a `CompressedImage`, from rclpy or from `deserialize`.

    Returns:
        Rows × columns × BGR, with 8 bits a channel. Do not write to it: bgr8 shares the message's
        memory. Depth becomes grey: black is 0 or unknown, and white is 65.535 m.

    Raises:
        MmlError: The encoding is unknown or holds no picture, or the data are damaged.
    """
    return to_bgr(*image_values(message))


def to_bgr(values: NDArray[Any], encoding: str) -> Pixels:
    if encoding == "bgr8":
        return values
    if encoding == "32FC1":
        millimetres = np.nan_to_num(values, posinf=0).clip(0, 65.535) * MILLIMETRES_IN_A_METRE
        values, encoding = millimetres.round().astype(np.uint16), "mono16"
    elif encoding[0].isdigit():
        layout = LAYOUT_BY_CHANNELS.get(np.atleast_3d(values).shape[2])
        if layout is None or values.dtype.kind != "u":
            raise MmlError(f"Image encoding '{encoding}' holds no picture")
        encoding = f"{layout}{8 * values.itemsize}"
    try:
        return np.asarray(convert_color(values, encoding, "bgr8"))
    except ImageFormatError as error:
        raise MmlError(f"Unknown image encoding '{encoding}'") from error
    except cv2.error as error:
        raise MmlError(f"An image in '{encoding}' cannot have the shape {values.shape}") from error


def image_values(message: Any) -> tuple[NDArray[Any], str]:
    """The values in an `Image` or `CompressedImage` `message`, as the camera gave them.

    Returns:
        The values, such as depth in its own units, and the name of their encoding.

    Raises:
        MmlError: The encoding is unknown, or the data are damaged.
    """
    if hasattr(message, "format"):
        return _decompress(message)
    return _unpack(message), message.encoding


def _unpack(message: Any) -> NDArray[Any]:
    encoding, width, height = message.encoding, message.width, message.height
    try:
        bits, _, _, channels = to_cvtype(encoding)
    except ImageFormatError as error:
        raise MmlError(f"Unknown image encoding '{encoding}'") from error
    # rosbags-image reads neither the rows of chroma nor `step`.
    rows = height * 3 // 2 if encoding in CHROMA_BELOW_LUMA else height
    row_bytes = width * channels * bits // 8
    # Some drivers leave `step` at 0, or count it in pixels.
    step = max(message.step, row_bytes)
    data = np.frombuffer(message.data, np.uint8)
    if not row_bytes * rows:
        raise MmlError(f"An image in '{encoding}' is empty: {width}x{height}")
    if len(data) < step * rows:
        raise MmlError(
            f"A {width}x{height} image in '{encoding}' is cut short: "
            f"{len(data)} of {step * rows} bytes"
        )
    if step > row_bytes:
        data = data[: step * rows].reshape(rows, step)[:, :row_bytes].copy()
    tight: Any = SimpleNamespace(
        encoding=encoding, width=width, height=rows, is_bigendian=message.is_bigendian, data=data
    )
    return image_to_cvimage(tight)


def is_cut_jpeg(data: bytes) -> bool:
    """Jazzy's OpenCV 4.6 would make up the rest. Zeros may stand in for the end marker."""
    has_no_end = data.rfind(JPEG_END) < data.rfind(JPEG_SCAN)
    return data.startswith(JPEG_START) and has_no_end and not data.endswith(bytes(4))


def _decompress(message: Any) -> tuple[NDArray[Any], str]:
    data = np.frombuffer(message.data, np.uint8)
    original = message.format.partition(";")[0].strip()
    has_header = "compressedDepth" in message.format and bytes(data[:4]) != PNG_SIGNATURE
    picture = data[DEPTH_HEADER.size :] if has_header else data
    try:
        values = cv2.imdecode(picture, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        values = None
    if values is None or is_cut_jpeg(picture.tobytes()):
        raise MmlError(
            f"A compressed image in format '{message.format}' is cut short or damaged, "
            "or that format is unknown"
        )
    if has_header and original == "32FC1":
        _, scale, offset = DEPTH_HEADER.unpack_from(data.data)
        inverse_depth = np.where(values, values, np.nan).astype(np.float32)
        return scale / (inverse_depth - offset), original
    bits = 8 * values.itemsize
    if values.ndim == 2 and original.startswith("bayer_"):
        return values, f"{original.rstrip('0123456789')}{bits}"
    return values, f"{bits}{values.dtype.kind.upper()}C{np.atleast_3d(values).shape[2]}"
