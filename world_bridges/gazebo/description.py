"""The robots' URDF, from the xacro files in urdf/."""

import tempfile
from collections.abc import Callable, Collection, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import xacro
from scipy.spatial.transform import Rotation

from mml_core.errors import MmlError, pick
from mml_core.files import shared_file
from mml_core.geometry import Lens
from mml_core.icub import Head
from world_bridges.arena import CAMERA_HEIGHT, CAMERA_TILT
from world_bridges.gazebo.availability import HOW_TO_INSTALL

ICUB_MODEL = "iCubGazeboV2_5_visuomanip"
ARM_JOINTS = ("l_shoulder_pitch", "l_shoulder_roll", "l_shoulder_yaw", "l_elbow")
WRIST_JOINTS = ("l_wrist_prosup", "l_wrist_pitch", "l_wrist_yaw")
# Radians at which undriven joints are fixed; the rest are fixed at zero.
FIXED_ANGLES = {
    "r_shoulder_roll": 0.25,
    "r_elbow": 0.3,
    "l_wrist_prosup": 0.9,
    # The left hand points.
    "l_hand_thumb_0_joint": 1.2,
    **{
        f"l_hand_{finger}_{knuckle}_joint": angle
        for finger, angle in {"thumb": 0.8, "middle": 1.4, "ring": 1.4, "little": 1.4}.items()
        for knuckle in (1, 2, 3)
    },
}
# The arms' red covers would pass for the red object, so they are painted grey.
REPAINTED_LINKS = ("l_upper_arm", "l_forearm", "r_upper_arm", "r_forearm")
GREY = "0.6 0.6 0.6 1"
WHEEL_RADIUS, WHEEL_TRACK = 0.06, 0.26  # of the rover


def robot_description(robot: str, freed: Collection[str] = (), **camera: float) -> str:
    """URDF text of "icub" or "rover", with absolute paths to its meshes.

    `freed` names more of the iCub's joints to leave movable, and `camera` holds
    arguments of the xacro files, such as those of urdf/camera.xacro.

    Returns:
        The text, as robot_state_publisher takes it.

    Raises:
        MmlError: `robot` is neither of those names.
    """
    robots: dict[str, Callable[..., str]] = {"icub": partial(_icub, freed), "rover": _rover}
    return pick("robot", robot, robots)(camera)


def lens_arguments(lens: Lens) -> dict[str, float]:
    return {"width": lens.width, "height": lens.height, "view": lens.view}


def _expand(name: str, arguments: Mapping[str, object]) -> str:
    mappings = {key: str(value) for key, value in arguments.items()}
    return xacro.process_file(str(shared_file(f"urdf/{name}")), mappings=mappings).toxml()


def _rover(camera: Mapping[str, float]) -> str:
    mount = {"camera_height": CAMERA_HEIGHT, "camera_tilt": CAMERA_TILT}
    wheels = {"wheel_radius": WHEEL_RADIUS, "wheel_track": WHEEL_TRACK}
    return _expand("rover.urdf.xacro", {**camera, **mount, **wheels})


def _icub(freed: Collection[str], camera: Mapping[str, float]) -> str:
    with tempfile.NamedTemporaryFile(suffix=".urdf") as body:
        ElementTree.ElementTree(_icub_body({*Head._fields, *ARM_JOINTS, *freed})).write(body.name)
        return _expand("icub.urdf.xacro", {**camera, "body": body.name})


def _icub_body(driven: Collection[str]) -> Element:
    """The official model, less what xacro cannot take away: YARP plugins and undriven joints."""
    if find_spec("icub_models") is None:
        raise MmlError(f"The iCub's model is missing (icub-models). {HOW_TO_INSTALL}")
    import icub_models

    official = ElementTree.parse(icub_models.get_model_file(ICUB_MODEL)).getroot()
    body = Element("robot", name="icub")
    for link in official.findall("link"):
        if link.get("name") != "world":
            body.append(_drawn_only(link))
    for joint in official.findall("joint"):
        if joint.find("parent[@link='world']") is None:
            body.append(joint if joint.get("name") in driven else _fixed(joint))
    share = Path(icub_models.get_models_path()).parents[1]
    for mesh in body.iter("mesh"):
        mesh.set("filename", mesh.attrib["filename"].replace("package://", f"file://{share}/"))
    return body


def _drawn_only(link: Element) -> Element:
    """Nothing collides, as in the embedded world. Hands are drawn with their coarse meshes."""
    name, collisions = link.attrib["name"], link.findall("collision")
    for collision in collisions:
        link.remove(collision)
    if name.startswith(("l_hand", "r_hand")):
        for visual in link.findall("visual"):
            link.remove(visual)
        for collision in collisions:
            visual = ElementTree.SubElement(link, "visual")
            visual.extend(collision)
            material = ElementTree.SubElement(visual, "material", name="hand")
            ElementTree.SubElement(material, "color", rgba="0.9 0.9 0.9 1")
    if name in REPAINTED_LINKS:
        for colour in link.iter("color"):
            colour.set("rgba", GREY)
    return link


def numbers(joint: Element, tag: str, attribute: str) -> np.ndarray:
    """Three numbers of a joint, which URDF takes to be zero where they are left out."""
    element = joint.find(tag)
    text = "0 0 0" if element is None else element.get(attribute, "0 0 0")
    return np.array(text.split(), dtype=float)


def _fixed(joint: Element) -> Element:
    if angle := FIXED_ANGLES.get(joint.attrib["name"]):
        turned = Rotation.from_euler("xyz", numbers(joint, "origin", "rpy"))
        turned *= Rotation.from_rotvec(angle * numbers(joint, "axis", "xyz"))
        joint.findall("origin")[0].set("rpy", " ".join(map(str, turned.as_euler("xyz"))))
    joint.set("type", "fixed")
    return joint
