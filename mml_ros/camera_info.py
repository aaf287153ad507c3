"""Where a camera's CameraInfo is, and the lens that it describes."""

from typing import Any

from mml_core.errors import MmlError
from mml_core.geometry import Lens

TRANSPORTS = ("compressed", "compressedDepth", "zstd")


def camera_info_topic(image: str) -> str:
    """As image_transport has it: beside the image, whichever transport carries that."""
    base, _, last = image.rpartition("/")
    return f"{(base if last in TRANSPORTS else image).rpartition('/')[0]}/camera_info"


def lens_of(info: Any, rectified: bool = False) -> Lens:
    """Of the frames as they are sent: cut to `roi`, and then binned (sensor_msgs/CameraInfo).

    K describes the whole sensor's raw frames, and P its rectified ones.
    """
    fx, cx, fy, cy = (info.p[[0, 2, 5, 6]] if rectified else info.k[[0, 2, 4, 5]]).tolist()
    left, top, width, height = window_of(info)
    across, down = info.binning_x or 1, info.binning_y or 1
    centre = (cx - left - (across - 1) / 2) / across, (cy - top - (down - 1) / 2) / down
    return Lens(width // across, height // down, fx / across, fy / down, *centre)


def window_of(info: Any) -> tuple[int, int, int, int]:
    """The left, top, width and height of the part of the sensor that is read."""
    roi = info.roi
    window = left, top, width, height = roi.x_offset, roi.y_offset, roi.width, roi.height
    if not any(window):
        return 0, 0, info.width, info.height
    if not (0 < width <= info.width - left and 0 < height <= info.height - top):
        raise MmlError(
            f"the roi of {width}x{height} at ({left}, {top}) is not within the calibration's "
            f"{info.width}x{info.height}"
        )
    return window
