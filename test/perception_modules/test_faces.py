"""Photographs of real people, scaled to what an iCub's eye would see. Eyes are model-labelled."""

import math
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest

from mml_core import icub
from mml_core.geometry import Lens
from mml_core.records import Frame
from perception_modules.faces import FaceFinder

DOCS = Path("/usr/share/doc/opencv-doc")
pytestmark = pytest.mark.skipif(not DOCS.is_dir(), reason="the photographs come with opencv-doc")

EYES = [
    ("face_swapped.jpg", (132, 122), (171, 120)),
    ("faceDetection.png", (267, 274), (341, 274)),
    ("facereg.jpg", (33, 39), (63, 34)),
    ("facereg.jpg", (135, 36), (162, 37)),
    ("facereg.jpg", (38, 136), (67, 138)),
    ("facereg.jpg", (136, 134), (165, 134)),
]
NOBODY = "aero1 aloeL board building fruits home left01 leuvenA stuff blox orange starry_night"
BETWEEN_EYES = 0.063  # metres, in an average adult
SEAT = (0.75, 0.0, 0.92)
CAMERA = icub.eye_camera(icub.fixate(SEAT), Lens.with_view(320, 240, 50))


def sightings(pixels):
    return FaceFinder(SEAT, fovea=1.0).step(None, Frame(lambda: pixels), CAMERA)[1]


def seen_from(distance, name, left, right):
    scale = CAMERA.lens.fx * BETWEEN_EYES / distance / math.dist(left, right)
    photograph = cv2.imread(str(DOCS / "opencv4/html" / name))
    small = cv2.resize(photograph, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    x, y = (160, 120) - scale * np.mean([left, right], axis=0)
    if name == "facereg.jpg":  # of four faces
        small = cv2.getRectSubPix(small, (round(80 * scale),) * 2, (160 - x, 120 - y + 8 * scale))
        x, y = 160 - 40 * scale, 120 - 32 * scale
    return cv2.warpAffine(small, np.array([[1, 0, x], [0, 1, y]]), (320, 240), borderValue=[99] * 3)


def test_it_finds_real_faces_near_and_far_and_in_dim_light():
    errors = []
    for eyes, distance, light in product(EYES, (0.5, 0.8, 1.3), (1.0, 0.3)):
        errors += [
            abs(math.dist(seen.position, CAMERA.position) / distance - 1)
            for seen in sightings(cv2.convertScaleAbs(seen_from(distance, *eyes), alpha=light))
            if CAMERA.angle_to(seen.position) < math.radians(4)
        ]
    print(f"{len(errors)} of 36 found; the median error in distance is {np.median(errors):.0%}")
    assert len(errors) >= 33
    assert np.median(errors) < 0.15


def test_it_finds_nobody_in_photographs_of_things():
    photographs = (cv2.imread(str(DOCS / f"examples/data/{name}.jpg")) for name in NOBODY.split())
    frames = (cv2.resize(each, (320, 240), interpolation=cv2.INTER_AREA) for each in photographs)
    assert [seen for frame in frames for seen in sightings(frame)] == []
