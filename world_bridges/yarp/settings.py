"""The keys of config/icub.yaml. Places are in the fixed frame: see `frames`."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from mml_core.geometry import Vector
from world_bridges.robot.robot import RobotSettings

PortName = Annotated[str, StringConstraints(pattern=r"^(/[\w.:-]+)+$", max_length=200)]
Span = tuple[float, float]


class ICubSettings(RobotSettings):
    robot: PortName = "/icub"
    arm: Literal["left", "right"] = "left"
    camera: PortName | None = None
    carrier: Literal["tcp", "fast_tcp", "udp", "mcast", "mjpeg"] = "tcp"
    encoders: PortName | None = None
    gaze_controller: PortName = "/iKinGazeCtrl"
    arm_controller: PortName | None = None
    table_above_waist: float = Field(ge=-0.3, le=0.3)
    hand_above_table: float = Field(0.07, ge=0.05, le=0.3)
    hand_ahead: Span = (0.22, 0.36)
    hand_outward: Span = (-0.12, 0.26)  # towards the arm's own side
    max_hand_speed: float = Field(0.06, ge=0.03, le=0.25)
    seat: Vector = (0.75, 0.0, 0.24)  # ahead, left, and above the table

    @model_validator(mode="after")
    def _box_is_in_front(self) -> Self:
        (near, far), (inner, outer) = self.hand_ahead, self.hand_outward
        if not (0.15 <= near < far <= 0.5 and -0.3 <= inner < outer <= 0.5):
            raise ValueError("hand_ahead must rise within 0.15 to 0.5, hand_outward -0.3 to 0.5")
        return self

    @property
    def camera_port(self) -> str:
        return self.camera or f"{self.robot}/camcalib/left/out"

    @property
    def encoder_port(self) -> str:
        return self.encoders or f"{self.robot}/head/state:o"

    @property
    def arm_port(self) -> str:
        return self.arm_controller or f"{self.robot}/cartesianController/{self.arm}_arm"
