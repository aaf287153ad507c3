"""Puts a robot and the scene's shapes into a world from worlds/, and starts Gazebo on it."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.geometry import Lens, Vector
from mml_core.records import STEP_SECONDS
from world_bridges.embedded.canvas import Colour
from world_bridges.gazebo.availability import problem
from world_bridges.gazebo.description import lens_arguments, robot_description
from world_bridges.gazebo.protocol import ROBOT, Start
from world_bridges.gazebo.server import GazeboServer

ONLOOKER = "onlooker"  # the topic of the camera that watches from outside


class Shape(NamedTuple):
    """Something to see and not to touch: a ball of a radius, or a box of three sizes."""

    name: str
    centre: Vector
    size: float | Vector
    colour: Colour

    def sdf(self) -> str:
        if isinstance(self.size, tuple):
            geometry = f"<box><size>{_spaced(self.size)}</size></box>"
        else:
            geometry = f"<sphere><radius>{self.size}</radius></sphere>"
        # Gazebo's colours are linear, and its frames are gamma-encoded.
        colour = _spaced((level / 255) ** 2.2 for level in reversed(self.colour))
        return f"""
            <model name="{self.name}">
              <static>true</static>
              <pose>{_spaced(self.centre)} 0 0 0</pose>
              <link name="link"><visual name="visual">
                <geometry>{geometry}</geometry>
                <material><ambient>{colour} 1</ambient><diffuse>{colour} 1</diffuse></material>
              </visual></link>
            </model>"""


class Onlooker(NamedTuple):
    """A camera that watches from outside, for pictures."""

    lens: Lens
    position: Vector
    target: Vector

    def sdf(self) -> str:
        x, y, z = (to - at for to, at in zip(self.target, self.position, strict=True))
        pitch, yaw = -math.atan2(z, math.hypot(x, y)), math.atan2(y, x)
        lens = self.lens
        return f"""
            <model name="{ONLOOKER}">
              <static>true</static>
              <pose>{_spaced(self.position)} 0 {pitch} {yaw}</pose>
              <link name="link"><sensor name="camera" type="camera">
                <topic>{ONLOOKER}</topic>
                <update_rate>{1 / STEP_SECONDS}</update_rate>
                <camera>
                  <horizontal_fov>{lens.view}</horizontal_fov>
                  <image><width>{lens.width}</width><height>{lens.height}</height></image>
                </camera>
              </sensor></link>
            </model>"""


def _spaced(values: Iterable[float]) -> str:
    return " ".join(map(str, values))


def description_for_gazebo(
    robot: str, lens: Lens, step_seconds: float, freed: Sequence[str] = (), **arguments: float
) -> str:
    """The robot's URDF, once it is known that Gazebo can run."""
    if reason := problem():
        raise MmlError(reason)
    return robot_description(
        robot, freed, rate=1 / step_seconds, **lens_arguments(lens), **arguments
    )


def start_server(
    world: str,
    urdf: str,
    cameras: Sequence[str],
    shapes: Iterable[Shape],
    gui: bool,
    onlooker: Onlooker | None,
) -> GazeboServer:
    """Only the cameras that are named are rendered."""
    sdf = ElementTree.parse(shared_file(f"worlds/{world}.sdf"))
    additions = [shape.sdf() for shape in shapes]
    if onlooker:
        additions.append(onlooker.sdf())
        cameras = [*cameras, ONLOOKER]
    if gui:
        additions.append(
            '<plugin filename="gz-sim-scene-broadcaster-system" '
            'name="gz::sim::systems::SceneBroadcaster"/>'
        )
    description = ElementTree.fromstring(urdf)
    step_seconds = 1 / float(description.findtext(".//update_rate", ""))  # a frame in each step
    joints = description.findall("joint")
    driven = [joint.attrib["name"] for joint in joints if joint.get("type") != "fixed"]
    with tempfile.TemporaryDirectory(prefix="mml_gazebo_") as folder:
        robot_file, world_file = Path(folder, "robot.urdf"), Path(folder, "world.sdf")
        robot_file.write_text(urdf, encoding="utf-8")
        include = ElementTree.fromstring(f"<include><name>{ROBOT}</name></include>")
        ElementTree.SubElement(include, "uri").text = str(robot_file)
        sdf.findall("world")[0].extend([include, *map(ElementTree.fromstring, additions)])
        sdf.write(world_file)
        tick = float(sdf.findtext(".//max_step_size", ""))
        scanners = [t.text or "" for t in description.findall(".//*[@type='gpu_lidar']/topic")]
        start = Start(str(world_file), tick, step_seconds, list(cameras), driven, gui, scanners)
        return GazeboServer(start)
