"""Where the iCub's conventions end, and the box that holds its hand.

Its root frame is at the waist, with x backward and y right. The fixed frame has x ahead and y
left, and lies as far below the real table as the simulated floor lies below the simulated one.
"""

import math
from collections.abc import Sequence

from mml_core.geometry import Camera, Lens, Quaternion, Vector, clamp, compose
from mml_core.icub import LEFT_SHOULDER
from world_bridges.tabletop import TABLE_HEIGHT
from world_bridges.yarp.settings import ICubSettings

HALF_TURN = (0.0, 0.0, 1.0, 0.0)
BOX_SLACK = 0.04  # metres by which the measured hand may be outside its box
SHOULDER_HEIGHT = 0.175  # above the waist
EASY_REACH = (0.27, 0.315)  # from shoulder to palm, with the palm down
EASY_BEARING = 0.48  # radians to either side of the shoulder; farther, the arm is at its limits
ANSWER_SLACK, ANSWER_TWIST = 0.02, math.radians(20)  # by which the solver may miss
FINGERS_INWARD = 0.5  # radians
_ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow")
_WRIST = ("wrist_prosup", "wrist_pitch", "wrist_yaw")
# The first joints of each board but the head's, under their names in the URDF.
BODY_BOARDS = {
    "torso": ["torso_yaw", "torso_roll", "torso_pitch"],
    "left_arm": [f"l_{joint}" for joint in (*_ARM, *_WRIST)],
    "right_arm": [f"r_{joint}" for joint in (*_ARM, *_WRIST)],
}


class Workspace:
    def __init__(self, settings: ICubSettings) -> None:
        self._waist = TABLE_HEIGHT - settings.table_above_waist
        self._stride = settings.max_hand_speed * settings.step_seconds
        self._side = side = 1 if settings.arm == "left" else -1
        inner, outer = (side * distance for distance in settings.hand_outward)
        height = TABLE_HEIGHT + settings.hand_above_table
        self._box = settings.hand_ahead, (min(inner, outer), max(inner, outer)), (height, height)
        self.shoulder = LEFT_SHOULDER[0], side * LEFT_SHOULDER[1], self._waist + SHOULDER_HEIGHT
        self.hand_home = self._in_reach((settings.hand_ahead[0], outer, height))

    def from_root(self, point: Sequence[float]) -> Vector:
        return -point[0], -point[1], point[2] + self._waist

    def to_root(self, point: Vector) -> Vector:
        return -point[0], -point[1], point[2] - self._waist

    def camera(self, lens: Lens, position: Sequence[float], axis_angle: Sequence[float]) -> Camera:
        """iKin's eye frame is an optical frame."""
        return Camera(lens, self.from_root(position), compose(HALF_TURN, _quaternion(axis_angle)))

    def holds(self, hand: Vector) -> bool:
        return math.dist(hand, self._boxed(hand)) <= BOX_SLACK

    def allows(self, position: Sequence[float], axis_angle: Sequence[float]) -> bool:
        """Whether the arm may go to a pose in the root frame that the solver has come up with."""
        hand = self.from_root(position)
        in_box = math.dist(hand, self._boxed(hand)) <= ANSWER_SLACK
        return in_box and self.twist(hand, axis_angle) <= ANSWER_TWIST

    def is_in_reach(self) -> bool:
        return math.dist(self.shoulder, self.hand_home) <= EASY_REACH[1] + ANSWER_SLACK

    def twist(self, hand: Vector, axis_angle: Sequence[float]) -> float:
        """By how many radians a command would turn a hand that has this orientation."""
        now, wanted = _quaternion(axis_angle), _quaternion(self.palm_down(hand))
        alignment = abs(sum(a * b for a, b in zip(now, wanted, strict=True)))
        return 2 * math.acos(min(1.0, alignment))

    def stride(self, hand: Vector, target: Vector) -> Vector:
        """One step's way towards `target`, so that a hand left on its own soon stops."""
        start = self._boxed(hand)
        return self._towards(start, self._in_reach(self._towards(start, self._in_reach(target))))

    def palm_down(self, hand: Vector) -> tuple[float, float, float, float]:
        """An axis and angle in the root frame, with the fingers in line with the forearm."""
        (x, y, _), side = self.shoulder, self._side
        heading = math.atan2(hand[1] - y, hand[0] - x) - side * FINGERS_INWARD
        if side > 0:  # the left hand's z leaves its back, and the right hand's its palm
            return 0.0, 0.0, 1.0, math.pi + heading
        return -math.sin(heading / 2), math.cos(heading / 2), 0.0, math.pi

    def _towards(self, start: Vector, goal: Vector) -> Vector:
        share = self._stride / max(self._stride, math.dist(start, goal))
        x, y, z = (a + share * (b - a) for a, b in zip(start, goal, strict=True))
        return x, y, z

    def _in_reach(self, point: Vector) -> Vector:
        """Sent a place that it cannot reach, the solver twists the wrist about at random."""
        x, y, z = self._boxed(point)
        x0, y0, z0 = self.shoulder
        least, most = (math.sqrt(max(0.0, r**2 - (z - z0) ** 2)) for r in EASY_REACH)
        distance = clamp(math.hypot(x - x0, y - y0), least, most)
        bearing = clamp(math.atan2(y - y0, x - x0), -EASY_BEARING, EASY_BEARING)
        x, y = x0 + distance * math.cos(bearing), y0 + distance * math.sin(bearing)
        return self._boxed((x, y, z))

    def _boxed(self, point: Vector) -> Vector:
        x, y, z = (clamp(value, *span) for value, span in zip(point, self._box, strict=True))
        return x, y, z


def _quaternion(axis_angle: Sequence[float]) -> Quaternion:
    x, y, z, angle = axis_angle
    sine = math.sin(angle / 2)
    return x * sine, y * sine, z * sine, math.cos(angle / 2)


def as_cam_calib_scales(lens: Lens, width: int, height: int) -> Lens:
    """The lens of camCalib's output. It scales a calibration of any shape, on each axis."""
    x, y = width / lens.width, height / lens.height
    return Lens(width, height, lens.fx * x, lens.fy * y, lens.cx * x, lens.cy * y)


def head_joints(degrees: Sequence[float]) -> dict[str, float]:
    """The head board's six encoders, as the joints of the URDF."""
    pitch, roll, yaw, tilt, version, vergence = map(math.radians, degrees)
    return {
        "neck_pitch": pitch,
        "neck_roll": roll,
        "neck_yaw": yaw,
        "eyes_tilt": tilt,
        "l_eye_pan_joint": version + vergence / 2,
        "r_eye_pan_joint": version - vergence / 2,
    }
