"""The keys of config/base.yaml."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat, StringConstraints

from world_bridges.robot.robot import RobotSettings

TopicName = Annotated[str, StringConstraints(pattern=r"^(/[A-Za-z_]\w*)+$", max_length=200)]
Metres = Annotated[float, Field(ge=-5, le=5)]
Degrees = Annotated[float, Field(ge=-360, le=360)]


def _around_the_origin(corners: list[tuple[float, float]]) -> list[tuple[float, float]]:
    hull = cv2.convexHull(np.array(corners, np.float32))
    if not cv2.contourArea(hull) or cv2.pointPolygonTest(hull, (0, 0), measureDist=False) < 0:
        raise ValueError("the corners must enclose the point that the odometry follows")
    return corners


Corners = Annotated[
    list[tuple[Metres, Metres]],
    Field(min_length=3, max_length=64),
    AfterValidator(_around_the_origin),
]


class BaseSettings(RobotSettings):
    image: TopicName = "/camera/image_raw"
    camera_info: TopicName = "/camera/camera_info"
    rectified: bool = False
    odometry: TopicName = "/odom"
    cmd_vel: TopicName = "/cmd_vel"
    bumper: TopicName | None = None
    camera_position: tuple[float, float, Annotated[float, Field(gt=0.1, le=5)]]
    camera_tilt_degrees: float = Field(ge=0, le=90)
    camera_pan_degrees: float = Field(0.0, ge=-180, le=180)
    scan: TopicName = "/scan"
    floor_is_clear: bool = False
    footprint: Annotated[float, Field(gt=0, le=5)] | Corners | None = None
    scan_position: tuple[Metres, Metres] | None = None
    scan_pan_degrees: Degrees = 0.0
    scan_upside_down: bool = False
    scan_ignores: list[tuple[Degrees, Degrees]] = Field([], max_length=64)
    scan_invalid_is_clear: bool = False
    may_turn_unseen: bool = False
    clearance: float = Field(0.08, ge=0.02, le=2)
    deceleration: float = Field(0.5, ge=0.05, le=20)
    max_speed: float = Field(0.2, gt=0, le=2)
    max_turn_rate: float = Field(0.8, gt=0, le=4)
    max_distance: PositiveFloat = 3.0
