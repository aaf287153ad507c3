import cv2
import numpy as np
import pytest

from scene_memory.detections import Detection


def texture(seed, width, height, low, high):
    coarse = np.random.default_rng(seed).integers(low, high, (height // 10, width // 10), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


class Stage:
    """Bright things in front of a dark wall, which is wider than the camera's view."""

    WALL, THING = texture(0, 1600, 480, 0, 120), texture(1, 80, 120, 130, 255)

    def frame(self, *corners, pan=0, size=(640, 480)):
        world = self.WALL.copy()
        for left, top in corners:
            world[top : top + 120, left : left + 80] = self.THING
        return cv2.resize(world[:, pan : pan + 640], size)

    def found(self, *corners, pan=0):
        return [
            Detection((left - pan, top, left - pan + 80, top + 120), None, "thing", 0.7, number)
            for number, (left, top) in enumerate(corners)
        ]


@pytest.fixture(scope="session")
def stage():
    return Stage()
