"""Eye angles as a robot knows them: with noise, and in steps."""

import math

import numpy as np

from mml_core import icub
from mml_core.geometry import Camera, Lens

ENCODER_STEP = math.tau / 4096
ENCODER_NOISE = 0.00075  # radians; with the steps, it brings vergence near Table 4.1 of the thesis


def eye_cameras(head: icub.Head, lens: Lens) -> tuple[Camera, Camera]:
    return icub.eye_camera(head, lens, icub.LEFT_EYE), icub.eye_camera(head, lens, icub.RIGHT_EYE)


def as_measured(head: icub.Head, rng: np.random.Generator) -> icub.Head:
    pans = rng.normal((head.l_eye_pan_joint, head.r_eye_pan_joint), ENCODER_NOISE)
    left, right = (np.round(pans / ENCODER_STEP) * ENCODER_STEP).tolist()
    return head._replace(l_eye_pan_joint=left, r_eye_pan_joint=right)
