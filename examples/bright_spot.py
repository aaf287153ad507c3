"""A module of your own: it finds the brightest spot, if that is bright enough."""

import cv2

from mml_core.records import Pixels
from mml_manager.node.module import run_module


def bright_spot(pixels: Pixels) -> list[tuple[float, float]]:
    grey = cv2.blur(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), (5, 5))
    _, brightness, _, where = cv2.minMaxLoc(grey)
    return [where] if brightness > 200 else []


run_module("bright_spot", bright_spot)
