"""From a CameraInfo and its frames to an ideal pinhole camera."""

from typing import Any

import cv2
import numpy as np

from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_core.records import Pixels
from world_bridges.robot.robot import resized

RADIAL_MODELS = ("plumb_bob", "rational_polynomial")
FISHEYE_MODEL = "equidistant"


def lens_of(info: Any, rectified: bool) -> Lens:
    """K describes raw frames, and P rectified ones."""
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
    return Lens(info.width, info.height, fx, fy, cx, cy)


def undistorted(pixels: Pixels, info: Any, rectified: bool) -> tuple[Pixels, Lens]:
    lens, (height, width, _) = lens_of(info, rectified), pixels.shape
    if abs(height - lens.height * width / lens.width) > 1:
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
