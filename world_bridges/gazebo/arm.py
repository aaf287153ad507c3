"""Forward and inverse kinematics of a chain of revolute joints, read from a URDF."""

from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from mml_core.geometry import Vector
from world_bridges.gazebo.description import numbers

LIMIT_MARGIN = 0.02  # radians: a simulated joint that touches its limit sticks
DAMPING = 0.02  # metres
LONGEST_TURN = 0.3  # radians, in one iteration
SETTLED = 1e-4  # radians
MOST_ITERATIONS = 50


class Arm:
    """The chain from the description's root to the link `tip`."""

    def __init__(self, urdf: str, tip: str) -> None:
        joints = ElementTree.fromstring(urdf).findall("joint")
        joint_above = {joint.findall("child")[0].get("link"): joint for joint in joints}
        chain = []
        while tip in joint_above:
            chain.append(joint_above[tip])
            tip = joint_above[tip].findall("parent")[0].attrib["link"]
        self.joints: list[str] = []
        self._links = []  # for each joint: its origin, and its axis as a cross-product matrix
        limits, since_joint = [], np.eye(4)
        for joint in reversed(chain):
            origin = np.eye(4)
            origin[:3, :3] = Rotation.from_euler("xyz", numbers(joint, "origin", "rpy")).as_matrix()
            origin[:3, 3] = numbers(joint, "origin", "xyz")
            since_joint = since_joint @ origin
            if joint.get("type") == "revolute":
                axis, cross = numbers(joint, "axis", "xyz"), np.zeros((4, 4))
                cross[:3, :3] = np.cross(np.eye(3), axis)
                self.joints.append(joint.attrib["name"])
                self._links.append((since_joint, axis, cross, cross @ cross))
                limit = joint.findall("limit")[0].attrib
                limits.append((float(limit["lower"]), float(limit["upper"])))
                since_joint = np.eye(4)
        self._tip = since_joint[:, 3]
        self.lowest, self.highest = (np.array(limits) + np.array([1, -1]) * LIMIT_MARGIN).T

    def position(self, angles: Sequence[float]) -> Vector:
        x, y, z = self._position_and_jacobian(np.asarray(angles))[0].tolist()
        return x, y, z

    def angles_for(self, target: Vector, start: Sequence[float]) -> list[float]:
        """Angles near `start` that bring the tip to `target`, or as near as the limits allow.

        Damped least squares: Δq = Jᵀ (J Jᵀ + λ² I)⁻¹ e, without the joints that push on a limit.
        """
        angles = np.clip(start, self.lowest, self.highest)
        for _ in range(MOST_ITERATIONS):
            position, jacobian = self._position_and_jacobian(angles)
            error = target - position
            pull = error @ jacobian
            jacobian *= np.where(pull < 0, angles > self.lowest, angles < self.highest)
            # Damping by the error too keeps it steady when the target is out of reach.
            damping = (DAMPING**2 + error @ error) * np.eye(3)
            turn = np.linalg.solve(jacobian @ jacobian.T + damping, error) @ jacobian
            largest = np.abs(turn).max()
            if largest < SETTLED:
                break
            turn *= min(1.0, LONGEST_TURN / largest)
            angles = np.clip(angles + turn, self.lowest, self.highest)
        return angles.tolist()

    def _position_and_jacobian(self, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pose, axes, centres = np.eye(4), [], []
        turns = zip(self._links, np.sin(angles), 1 - np.cos(angles), strict=True)
        for (origin, axis, cross, cross_squared), sine, versine in turns:
            pose = pose @ origin
            axes.append(pose[:3, :3] @ axis)
            centres.append(pose[:3, 3])
            pose = pose + pose @ (sine * cross + versine * cross_squared)
        position = (pose @ self._tip)[:3]
        return position, np.cross(axes, position - centres).T
