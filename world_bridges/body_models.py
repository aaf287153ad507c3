"""Whole bodies for robot_state_publisher: a URDF whose root is the fixed frame, and every joint.

That program places a link only if it is told all the movable joints above it.
"""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from mml_core import topics
from mml_core.icub import Head
from mml_ros.codecs import BASE_FRAME, CAMERA_FRAME, FIXED_FRAME
from world_bridges.gazebo.arm import Arm
from world_bridges.gazebo.description import ARM_JOINTS, FIXED_ANGLES, robot_description
from world_bridges.gazebo.icub_world import ELBOW_OUT, PALM
from world_bridges.tabletop import TABLE_HEIGHT
from world_bridges.world import Signals
from world_bridges.yarp.frames import BODY_BOARDS


class BodyModel:
    def __init__(self, robot: Element) -> None:
        self.urdf = ElementTree.tostring(robot, "unicode")
        movable = (j.attrib["name"] for j in robot.findall("joint") if j.get("type") != "fixed")
        self._rest = {name: FIXED_ANGLES.get(name, 0.0) for name in movable}

    def joints(self, senses: Signals) -> dict[str, float]:
        """Radians or metres. A joint that `senses` do not tell is at rest."""
        return self._rest | self._told(senses)

    def _told(self, senses: Signals) -> dict[str, float]:
        return senses.get(topics.JOINTS, {})


class RoverModel(BodyModel):
    """Three joints carry it over the floor, since a JointState cannot tell a planar joint."""

    def __init__(self) -> None:
        robot = ElementTree.fromstring(robot_description("rover"))
        for name in (FIXED_FRAME, "along_x", "along_y", CAMERA_FRAME):
            SubElement(robot, "link", name=name)
        _join(robot, "x", "prismatic", FIXED_FRAME, "along_x", axis="1 0 0")
        _join(robot, "y", "prismatic", "along_x", "along_y", axis="0 1 0")
        _join(robot, "heading", "continuous", "along_y", BASE_FRAME, axis="0 0 1")
        to_optical = f"{-math.pi / 2} 0 {-math.pi / 2}"
        _join(robot, "optical", "fixed", "camera_link", CAMERA_FRAME, rpy=to_optical)
        super().__init__(robot)

    def _told(self, senses: Signals) -> dict[str, float]:
        return senses[topics.ODOMETRY]._asdict() if topics.ODOMETRY in senses else {}


class ICubModel(BodyModel):
    """A real one, which has a `table_above_waist`, tells its torso and both arms too."""

    def __init__(self, table_above_waist: float | None = None) -> None:
        measured = ["neck_roll", *Head._fields, *(n for ns in BODY_BOARDS.values() for n in ns)]
        is_real = table_above_waist is not None
        robot = ElementTree.fromstring(robot_description("icub", measured if is_real else ()))
        if table_above_waist is not None:
            (stand,) = robot.findall("joint[@name='stand']/origin")
            stand.set("xyz", f"0 0 {TABLE_HEIGHT - table_above_waist}")
        SubElement(robot, "link", name=CAMERA_FRAME)
        _join(robot, "optical", "fixed", "l_eye", CAMERA_FRAME)
        super().__init__(robot)
        self._arm = None if is_real else Arm(self.urdf, PALM)
        self._arm_angles = list(ELBOW_OUT)

    def _told(self, senses: Signals) -> dict[str, float]:
        """The embedded world has a hand but no arm, so one is fitted to it."""
        told = super()._told(senses)
        if self._arm and senses.get(topics.HAND) and ARM_JOINTS[0] not in told:
            self._arm_angles = self._arm.angles_for(senses[topics.HAND], self._arm_angles)
            return told | dict(zip(self._arm.joints, self._arm_angles, strict=True))
        return told


def _join(
    robot: Element,
    name: str,
    kind: str,
    parent: str,
    child: str,
    axis: str = "1 0 0",
    rpy: str = "0 0 0",
) -> None:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    SubElement(joint, "origin", rpy=rpy)
    SubElement(joint, "axis", xyz=axis)
    if kind == "prismatic":
        SubElement(joint, "limit", lower="-1000", upper="1000", effort="0", velocity="0")
