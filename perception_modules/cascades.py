"""OpenCV's Haar cascades, which its wheel and Debian's package keep in different places."""

from functools import cache
from pathlib import Path
from typing import Any

import cv2

from mml_core.errors import MmlError


@cache
def cascade(name: str) -> Any:
    folder = cv2.data.haarcascades if hasattr(cv2, "data") else "/usr/share/opencv4/haarcascades"
    if not (path := Path(folder, f"haarcascade_{name}.xml")).is_file():
        raise MmlError(f"OpenCV's detector {path} is missing. Install opencv-data")
    return cv2.CascadeClassifier(str(path))
