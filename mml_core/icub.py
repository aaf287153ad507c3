"""The iCub's head kinematics, with the dimensions of icub-models' V2.5 robot.

The fixed frame is on the floor under the waist, x ahead. Angles are in radians and keep the
robot's signs: pitch and tilt look up, neck yaw looks left, eye pan looks right.
"""

import math
from typing import NamedTuple

from mml_core.geometry import (
    BODY_TO_OPTICAL,
    Camera,
    Lens,
    Quaternion,
    Vector,
    axes_of,
    clamp,
    compose,
    tilt_then_turn,
)

NECK: Vector = (0.01081, 0.0, 0.8848)
EYES_AHEAD_OF_NECK = 0.04559
EYES_ABOVE_NECK = 0.09205
BETWEEN_EYES: Vector = (NECK[0] + EYES_AHEAD_OF_NECK, 0.0, NECK[2] + EYES_ABOVE_NECK)  # at rest
LEFT_EYE, RIGHT_EYE = 0.034, -0.034  # sideways from the middle of the head
LEFT_SHOULDER: Vector = (0.0106, 0.1094, 0.8048)

# 0.02 rad inside the true limits: a simulated joint that touches its limit sticks.
NECK_PITCH_LIMITS = (-0.678, 0.363)
NECK_YAW_LIMITS = (-0.852, 0.852)
EYE_LIMITS = (-0.503, 0.503)
NECK_SHARE = 0.7  # of a gaze shift; the eyes do the rest


class Head(NamedTuple):
    """The driven joints, under their names in the robot's description. Neck roll stays zero."""

    neck_pitch: float
    neck_yaw: float
    eyes_tilt: float
    l_eye_pan_joint: float
    r_eye_pan_joint: float


def _eye_frame(pitch: float, yaw: float, side: float) -> tuple[Vector, Quaternion]:
    skull = tilt_then_turn(pitch, yaw)
    ahead, left, up = axes_of(skull)
    return (
        NECK[0] + EYES_AHEAD_OF_NECK * ahead[0] + side * left[0] + EYES_ABOVE_NECK * up[0],
        NECK[1] + EYES_AHEAD_OF_NECK * ahead[1] + side * left[1] + EYES_ABOVE_NECK * up[1],
        NECK[2] + EYES_AHEAD_OF_NECK * ahead[2] + side * left[2] + EYES_ABOVE_NECK * up[2],
    ), skull


def eye_camera(head: Head, lens: Lens, side: float = LEFT_EYE) -> Camera:
    position, skull = _eye_frame(head.neck_pitch, head.neck_yaw, side)
    pan = head.l_eye_pan_joint if side == LEFT_EYE else head.r_eye_pan_joint
    eye = compose(skull, tilt_then_turn(head.eyes_tilt, -pan))
    return Camera(lens, position, compose(eye, BODY_TO_OPTICAL))


def fixate(target: Vector) -> Head:
    """The joint angles that centre `target` in both eyes, or come nearest within the limits."""
    x, y, z = target[0] - NECK[0], target[1], target[2] - NECK[2] - EYES_ABOVE_NECK
    pitch = clamp(NECK_SHARE * math.atan2(z, math.hypot(x, y)), *NECK_PITCH_LIMITS)
    yaw = clamp(NECK_SHARE * math.atan2(y, x), *NECK_YAW_LIMITS)
    between_eyes, skull = _eye_frame(pitch, yaw, 0.0)
    x, y, z = target[0] - between_eyes[0], target[1] - between_eyes[1], target[2] - between_eyes[2]
    ahead, left, up = (x * axis[0] + y * axis[1] + z * axis[2] for axis in axes_of(skull))
    tilt = clamp(math.atan2(up, ahead), *EYE_LIMITS)
    distance = ahead * math.cos(tilt) + up * math.sin(tilt)
    return Head(
        pitch,
        yaw,
        tilt,
        clamp(math.atan2(LEFT_EYE - left, distance), *EYE_LIMITS),
        clamp(math.atan2(RIGHT_EYE - left, distance), *EYE_LIMITS),
    )
