"""Rotations and the pinhole camera, on plain floats: NumPy is slower for one point at a time.

Frames follow REP 103. A camera's orientation is that of its optical frame (z ahead, x right,
y down) in the one fixed frame.
"""

import math
from typing import NamedTuple

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # x, y, z, w

BODY_TO_OPTICAL: Quaternion = (-0.5, 0.5, -0.5, 0.5)


def compose(a: Quaternion, b: Quaternion) -> Quaternion:
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def tilt_then_turn(up: float, left: float) -> Quaternion:
    """A body frame raised by `up`, then turned by `left` about its own vertical axis."""
    sin_up, cos_up = math.sin(up / 2), math.cos(up / 2)
    sin_left, cos_left = math.sin(left / 2), math.cos(left / 2)
    return (-sin_up * sin_left, -sin_up * cos_left, cos_up * sin_left, cos_up * cos_left)


def axes_of(rotation: Quaternion) -> tuple[Vector, Vector, Vector]:
    """The rotated frame's x, y and z axes."""
    x, y, z, w = rotation
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)),
        (2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)),
        (2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)),
    )


def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


class Lens(NamedTuple):
    """Pinhole intrinsics in pixels. Whole coordinates are the centres of pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def with_view(cls, width: int, height: int, horizontal_degrees: float) -> "Lens":
        focal = width / 2 / math.tan(math.radians(horizontal_degrees) / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def view(self) -> float:
        """Its width, in radians."""
        return 2 * math.atan(self.width / 2 / self.fx)

    @property
    def matrix(self) -> tuple[Vector, Vector, Vector]:
        return (self.fx, 0, self.cx), (0, self.fy, self.cy), (0, 0, 1)


class Camera:
    """A lens at a pose, as the robot knows it from its joint angles or odometry."""

    __slots__ = ("ahead", "down", "lens", "orientation", "position", "right")

    def __init__(self, lens: Lens, position: Vector, orientation: Quaternion) -> None:
        self.lens = lens
        self.position = position
        self.orientation = orientation
        self.right, self.down, self.ahead = axes_of(orientation)

    def to_optical(self, point: Vector) -> Vector:
        (px, py, pz), right, down, ahead = self.position, self.right, self.down, self.ahead
        x, y, z = point[0] - px, point[1] - py, point[2] - pz
        return (
            x * right[0] + y * right[1] + z * right[2],
            x * down[0] + y * down[1] + z * down[2],
            x * ahead[0] + y * ahead[1] + z * ahead[2],
        )

    def project(self, point: Vector) -> Vector | None:
        """Pixel column, row and depth, or None for a point behind the camera."""
        x, y, depth = self.to_optical(point)
        if depth < 1e-6:
            return None
        lens = self.lens
        return lens.cx + lens.fx * x / depth, lens.cy + lens.fy * y / depth, depth

    def ray(self, column: float, row: float) -> Vector:
        """The direction through a pixel, scaled to a depth of one."""
        lens, right, down, ahead = self.lens, self.right, self.down, self.ahead
        x, y = (column - lens.cx) / lens.fx, (row - lens.cy) / lens.fy
        return (
            x * right[0] + y * down[0] + ahead[0],
            x * right[1] + y * down[1] + ahead[1],
            x * right[2] + y * down[2] + ahead[2],
        )

    def at_depth(self, column: float, row: float, depth: float) -> Vector:
        (x, y, z), (dx, dy, dz) = self.position, self.ray(column, row)
        return x + depth * dx, y + depth * dy, z + depth * dz

    def on_plane(self, column: float, row: float, height: float) -> Vector | None:
        """Where a pixel's ray meets a level plane below the camera, if it does."""
        (x, y, z), (dx, dy, dz) = self.position, self.ray(column, row)
        if dz > -1e-6 or height >= z:
            return None
        depth = (height - z) / dz
        return x + depth * dx, y + depth * dy, height

    def angle_to(self, point: Vector) -> float:
        """Radians between the optical axis and a point."""
        x, y, depth = self.to_optical(point)
        return math.atan2(math.hypot(x, y), depth)
