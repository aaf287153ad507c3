"""The official iCub model at the table, in Gazebo."""

from collections.abc import Iterator

from mml_core import icub, topics
from mml_core.geometry import Vector
from mml_core.records import STEP_SECONDS, Frame
from world_bridges import tabletop
from world_bridges.embedded.canvas import colour_of_hue
from world_bridges.embedded.icub_world import EYE, SHIRT, SKIN, TABLE
from world_bridges.gazebo.arm import Arm
from world_bridges.gazebo.protocol import Motion
from world_bridges.gazebo.stage import Onlooker, Shape, description_for_gazebo, start_server
from world_bridges.tabletop import Tabletop, TabletopSetup
from world_bridges.world import Signals, World

LEFT_EYE, RIGHT_EYE = "left_eye", "right_eye"  # the cameras' topics in urdf/icub.urdf.xacro
PALM = "l_hand_dh_frame"
ELBOW_OUT = (-0.5, 0.9, 0.3, 1.3)  # the arm's angles from which its home is sought
BOARD, LEG = 0.03, 0.04  # of the table


def shapes(setup: TabletopSetup) -> Iterator[Shape]:
    (near, far), (right, left) = tabletop.TABLE_AHEAD, tabletop.TABLE_SIDEWAYS
    top = ((near + far) / 2, (right + left) / 2, tabletop.TABLE_HEIGHT - BOARD / 2)
    yield Shape("table", top, (far - near, left - right, BOARD), TABLE)
    under = tabletop.TABLE_HEIGHT - BOARD
    yield Shape("trestle", (top[0], top[1], under / 2), (LEG, (left - right) / 2, under), TABLE)
    face = tabletop.FACE_RADIUS
    for number, (x, y, z) in enumerate(setup.partners):
        yield Shape(f"face_{number}", (x, y, z), face, SKIN)
        yield Shape(f"shirt_{number}", (x + face, y, z - 3 * face), 2.2 * face, SHIRT)
        hips = z - 4 * face
        yield Shape(f"legs_{number}", (x + face, y, hips / 2), (face, 2.5 * face, hips), SHIRT)
        for side, sideways in (("left", -0.025), ("right", 0.025)):
            yield Shape(
                f"{side}_eye_{number}", (x - 0.9 * face, y + sideways, z + 0.02), 0.008, EYE
            )
    for number, hue in enumerate(setup.hues):
        yield Shape(f"object_{number}", top, tabletop.OBJECT_RADIUS, colour_of_hue(hue))


class GazeboICub(World):
    """The iCub at its table, in a Gazebo server of its own. `close` ends the server.

    The camera's pose and the hand's position are worked out from the measured joints.

    Args:
        scene: The objects and partners, and how they move.
        gui: Whether Gazebo's window opens.
        stereo: Whether the senses hold the right eye's frame too.
        onlooker: A further camera, which watches the robot from outside.

    Raises:
        MmlError: Gazebo did not start, or has stopped answering.
    """

    def __init__(
        self,
        scene: Tabletop,
        gui: bool = False,
        stereo: bool = False,
        onlooker: Onlooker | None = None,
    ) -> None:
        self.scene = scene
        self._frames = {topics.FRAME: LEFT_EYE}
        if stereo:
            self._frames[topics.RIGHT_FRAME] = RIGHT_EYE
        urdf = description_for_gazebo("icub", scene.setup.lens, STEP_SECONDS)
        self._arm = Arm(urdf, PALM)
        self._arm_home = self._arm.angles_for(scene.setup.hand_home, ELBOW_OUT)
        eyes = list(self._frames.values())
        self.server = start_server("tabletop", urdf, eyes, shapes(scene.setup), gui, onlooker)

    def reset(self) -> Signals:
        self.scene.reset()
        self._head = icub.fixate(tabletop.HOME_GAZE)
        self._arm_angles = self._arm_home
        return self._move(jumps=True)

    def step(self, commands: Signals) -> Signals:
        hand_before: Vector = self.scene.hand
        self.scene.advance(commands[topics.HAND_TARGET])
        if self.scene.hand != hand_before:
            self._arm_angles = self._arm.angles_for(self.scene.hand, self._arm_angles)
        if commands[topics.GAZE] is not None:
            self._head = icub.fixate(commands[topics.GAZE])
        return self._move(jumps=False)

    def close(self) -> None:
        self.server.close()

    def _move(self, jumps: bool) -> Signals:
        scene, arm = self.scene, self._arm
        angles = self._head._asdict() | dict(zip(arm.joints, self._arm_angles, strict=True))
        places = {f"object_{n}": (*centre, 0.0) for n, centre in enumerate(scene.objects)}
        self.reading = reading = self.server.step(Motion(angles, places=places, jumps=jumps))
        head = icub.Head(*(reading.angles[name] for name in icub.Head._fields))
        return {
            **{topic: Frame(reading.frames[eye].view) for topic, eye in self._frames.items()},
            topics.CAMERA: icub.eye_camera(head, scene.setup.lens),
            topics.JOINTS: reading.angles,
            topics.HAND: arm.position([reading.angles[name] for name in arm.joints]),
            topics.TRUTH: scene.truth(),
        }
