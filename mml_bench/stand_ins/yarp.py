"""The Gazebo iCub, following YARP's control boards and feeding the camera's port."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import cv2
import rclpy.node
import yarp
from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger

from mml_bench.stand_ins.icub_programs import (
    BOARDS,
    ROBOT,
    Programs,
    open_board,
    take_start_pose,
    wait_for,
)
from mml_bench.stand_ins.icub_quirks import Relay, unmix
from mml_bringup.scenarios.reaching import Parameters, draw_setup
from mml_core.geometry import Lens, Vector
from mml_core.icub import fixate
from mml_core.records import SUCCESS
from world_bridges.embedded.icub_world import EYE
from world_bridges.gazebo.arm import Arm
from world_bridges.gazebo.description import ARM_JOINTS, WRIST_JOINTS
from world_bridges.gazebo.icub_world import LEFT_EYE, PALM, shapes
from world_bridges.gazebo.protocol import Motion
from world_bridges.gazebo.stage import Shape, description_for_gazebo, start_server
from world_bridges.robot.conductor import State
from world_bridges.robot.node import ARM, NAMESPACE, STATUS, STATUS_QOS
from world_bridges.tabletop import FACE_RADIUS, HAND_HEIGHT, HOME_GAZE, Tabletop
from world_bridges.yarp.frames import head_joints
from world_bridges.yarp.link import from_vector
from world_bridges.yarp.streams import yarp_image

PERIOD = 0.1  # seconds between frames
PERIODS_IN_STEP = 10
LENS = Lens.with_view(320, 240, 50.0)  # as icub-main's calibration of a simulated iCub has it
NO_TOUCH = "no touch"
HANGING = (0.0, 0.25, 0.0, 0.3)  # radians, of the arm that is not used


def _features(face: Vector) -> Iterator[Shape]:
    """Enough for OpenCV's detector."""
    x, y, z = face[0] - FACE_RADIUS, face[1], face[2]
    for side, sideways in (("left", -0.026), ("right", 0.026)):
        yield Shape(f"{side}_brow", (x, y + sideways, z + 0.032), (0.004, 0.032, 0.005), EYE)
        yield Shape(f"{side}_lid", (x, y + sideways, z + 0.018), (0.004, 0.026, 0.01), EYE)
    yield Shape("nostrils", (x, y, z - 0.014), (0.004, 0.018, 0.004), EYE)
    yield Shape("mouth", (x, y, z - 0.036), (0.004, 0.042, 0.007), EYE)


class StandInICub:
    """`outcomes` says whether the palm was truly within reach of an object as each epoch ended."""

    def __init__(
        self, node: rclpy.node.Node, seed: int, first_epoch: int, gui: bool, arm: str = "left"
    ) -> None:
        self.outcomes: list[str] = []
        self.camera_is_on = True
        self.rearms = False  # after a fault
        self.faults = 0
        self.arm_board = f"{arm}_arm"
        self._arm_joints = [arm[0] + name[1:] for name in (*ARM_JOINTS, *WRIST_JOINTS)]
        setup, self._task = draw_setup(Parameters.model_validate({}), seed)
        self.scene = Tabletop(replace(setup, lens=LENS), seed)
        self.scene.epoch = first_epoch - 1
        self.scene.reset()
        self._state, self._periods, self._touched = "", 0, False
        urdf = description_for_gazebo("icub", LENS, PERIOD, ("neck_roll", *self._arm_joints))
        self._arm = Arm(urdf, arm[0] + PALM[1:])
        scenery = [*shapes(setup), *_features(setup.partners[0])]
        with ExitStack() as started:
            self._start_robot(started)
            server = start_server("tabletop", urdf, [LEFT_EYE], scenery, gui, onlooker=None)
            self._server = started.enter_context(closing(server))
            self._look_around()
            self.programs.wait_for_controllers()
            self._started = started.pop_all()
        node.create_subscription(DiagnosticArray, f"{NAMESPACE}/{STATUS}", self._watch, STATUS_QOS)
        self._arming = node.create_client(Trigger, f"{NAMESPACE}/{ARM}")
        node.create_timer(PERIOD, self._advance)

    def close(self) -> None:
        self._started.close()

    def _start_robot(self, started: ExitStack) -> None:
        self.programs = programs = started.enter_context(closing(Programs(self.arm_board)))
        programs.start_name_server()
        programs.start_boards()
        self._boards: dict[str, Any] = {}
        for name in ("head", self.arm_board):
            board = started.enter_context(closing(open_board(name)))
            take_start_pose(board, BOARDS[name])
            self._boards[name] = board
            wait_for(lambda name=name: self.degrees(name), f"{name} encoders")  # type: ignore[misc]
        started.enter_context(closing(Relay(f"{ROBOT}/head/rpc:i", unmix)))
        programs.start_gaze_controller()
        programs.start_arm_controller()
        self._camera = started.enter_context(closing(yarp.BufferedPortImageRgb()))
        self._camera.open(f"{ROBOT}/camcalib/left/out")

    def _look_around(self) -> None:
        """The first sight of each material stalls the renderer for longer than a frame may take."""
        arm = self._arm_angles(BOARDS[self.arm_board].start)
        for target in (HOME_GAZE, (0.2, 0.2, HAND_HEIGHT), *self.scene.setup.partners):
            self._server.step(Motion(fixate(target)._asdict() | arm, jumps=True))

    def _arm_angles(self, degrees: Sequence[float]) -> dict[str, float]:
        used = zip(self._arm_joints, map(math.radians, degrees), strict=True)
        return dict(zip(ARM_JOINTS, HANGING, strict=True)) | dict(used)

    def degrees(self, board: str) -> list[float] | None:
        readings = yarp.Vector(len(BOARDS[board].start))
        are_read = self._boards[board].viewIEncoders().getEncoders(readings.data())
        return from_vector(readings) if are_read else None

    def _watch(self, report: DiagnosticArray) -> None:
        before, self._state = self._state, report.status[0].name
        self.faults += self._state == State.STOPPED != before
        if (before, self._state) == (State.RUNNING, State.HOMING):
            self.outcomes.append(SUCCESS if self._touched else NO_TOUCH)
            self.scene.reset()
        elif (before, self._state) == (State.HOMING, State.RUNNING):
            self._periods = 0

    def _advance(self) -> None:
        now, head, arm = time.time(), self.degrees("head"), self.degrees(self.arm_board)
        if head is None or arm is None:
            return
        if self.programs.processes["gaze controller"].poll() is not None:
            # A real board drops a velocity that is not renewed; these have that switched off.
            self._boards["head"].viewIVelocityControl().stop()
        if self.rearms and self._state == State.STOPPED:
            self._arming.call_async(Trigger.Request())
        self._periods += 1
        if self._state == State.RUNNING and self._periods % PERIODS_IN_STEP == PERIODS_IN_STEP // 2:
            self.scene.advance(None)
        places = {f"object_{n}": (*centre, 0.0) for n, centre in enumerate(self.scene.objects)}
        motion = Motion(head_joints(head) | self._arm_angles(arm), places=places, jumps=True)
        reading = self._server.step(motion)
        self.frame = reading.frames[LEFT_EYE]
        self.palm = self._arm.position([reading.angles[name] for name in self._arm.joints])
        nearest = min((math.dist(self.palm, at) for at in self.scene.objects), default=math.inf)
        self._touched = nearest < self._task.reach_radius
        if self.camera_is_on:
            rgb = cv2.cvtColor(self.frame, cv2.COLOR_BGR2RGB)
            self._camera.prepare().copy(yarp_image(rgb))
            self._camera.setEnvelope(yarp.Stamp(self._periods, now))
            self._camera.write()


STAND_IN = StandInICub
