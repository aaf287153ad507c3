"""The keys of config/base.yaml."""

from typing import Annotated

from pydantic import Field, PositiveFloat, StringConstraints

from world_bridges.robot.robot import RobotSettings

TopicName = Annotated[str, StringConstraints(pattern=r"^(/[A-Za-z_]\w*)+$", max_length=200)]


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
    max_speed: float = Field(0.2, gt=0, le=2)
    max_turn_rate: float = Field(0.8, gt=0, le=4)
    max_distance: PositiveFloat = 3.0
