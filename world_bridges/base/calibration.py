"""From a CameraInfo and its frames to an ideal pinhole camera."""

from typing import Any

import cv2
import numpy as np

from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_core.records import Pixels
from mml_ros.camera_info import lens_of, window_of
from world_bridges.robot.robot import resized

RADIAL_MODELS = ("plumb_bob", "rational_polynomial")
FISHEYE_MODEL = "equidistant"
# Frames whose shape differs by more from the calibration's were cut, and nothing tells where.
MOST_STRETCH = 0.05


def checked_lens(info: Any, rectified: bool) -> Lens:
    (fx, _, cx), (_, fy, cy) = np.reshape(info.p if rectified else info.k, (3, -1))[:2, :3].tolist()
    if not (fx > 0 and fy > 0 and info.width and info.height and np.isfinite(fx + fy + cx + cy)):
        raise MmlError("the camera is not calibrated. Run camera_calibration")
    if not (0 < cx < info.width and 0 < cy < info.height):
        raise MmlError("the calibration's centre is outside the frame. Run camera_calibration")
    if _is_distorted(info, rectified) and info.distortion_model not in (
        *RADIAL_MODELS,
        FISHEYE_MODEL,
    ):
        raise MmlError(f"unknown distortion '{info.distortion_model}'. Use rectified frames")
    lens = lens_of(info, rectified)
    if not (lens.width and lens.height):
        raise MmlError(f"a binning of {info.binning_x}x{info.binning_y} leaves no pixel")
    return lens


def undistorted(pixels: Pixels, info: Any, rectified: bool) -> tuple[Pixels, Lens]:
    """Frames of another size than the calibration's are taken to be scaled, on each axis."""
    lens, (height, width, _) = checked_lens(info, rectified), pixels.shape
    is_uncut = (width, height) == (info.width, info.height) != window_of(info)[2:]
    if is_uncut or abs(height * lens.width / (width * lens.height) - 1) > MOST_STRETCH:
        raise MmlError(
            f"frames are {width}x{height}, but the calibration is for {lens.width}x{lens.height}"
        )
    lens = resized(lens, width, height)
    if not _is_distorted(info, rectified):
        return pixels, lens
    matrix = np.array(lens.matrix)
    try:
        if info.distortion_model == FISHEYE_MODEL:
            return cv2.fisheye.undistortImage(pixels, matrix, np.array(info.d), Knew=matrix), lens
        return cv2.undistort(pixels, matrix, np.array(info.d)), lens
    except cv2.error as error:
        raise MmlError(f"{len(info.d)} coefficients do not fit {info.distortion_model}") from error


def _is_distorted(info: Any, rectified: bool) -> bool:
    return not rectified and (any(info.d) or info.distortion_model == FISHEYE_MODEL)
