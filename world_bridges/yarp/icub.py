"""An iCub on YARP, as a `Robot`."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import rclpy.node
from sensor_msgs.msg import CameraInfo, Image

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.geometry import Camera, Vector
from mml_core.graph import Topic
from mml_core.records import Frame, Pixels
from mml_ros.codecs import CameraCodec, FrameCodec, to_stamp
from world_bridges.robot.robot import (
    Brake,
    Finding,
    Robot,
    described,
    first_problem,
    latency_finding,
    scaled_down,
)
from world_bridges.tabletop import HOME_GAZE
from world_bridges.world import Signals
from world_bridges.yarp.controllers import Access, Gaze, Move, Reach
from world_bridges.yarp.frames import BODY_BOARDS, Workspace, as_cam_calib_scales
from world_bridges.yarp.link import close_links, start_yarp
from world_bridges.yarp.settings import ICubSettings
from world_bridges.yarp.streams import BodyEncoders, CameraStream, HeadEncoders, NameServer

SECONDS_BETWEEN_BRAKE_ROUNDS = 0.04
NEAREST_GAZE = 0.15  # metres ahead of the waist
HAND_AT_HOME, GAZE_AT_HOME = 0.03, math.radians(3)
MOST_TWIST = math.radians(45)  # from palm down; the next command takes it out within one step


class YarpICub(Robot):
    """Every frame of the camera is also published at once, under left_camera/."""

    needs_operator = False

    def __init__(
        self,
        node: rclpy.node.Node,
        settings: ICubSettings,
        may_move: bool,
        folder: Path | None = None,
    ) -> None:
        self._settings, self.may_move = settings, may_move
        self._space = Workspace(settings)
        self._strode_home_at = -math.inf
        self._frame_codec, self._camera_codec = FrameCodec(), CameraCodec()
        self._images = node.create_publisher(Image, "left_camera/image_raw", 2)
        self._infos = node.create_publisher(CameraInfo, "left_camera/camera_info", 2)
        sys.setswitchinterval(0.001)  # or a frame could wait 5 ms for the interpreter's lock
        start_yarp()
        self._camera = CameraStream(settings.camera_port, settings.carrier, self._relay)
        self._encoders = HeadEncoders(settings.encoder_port)
        access = Access.MOVE if may_move else Access.READ
        self._gaze = Gaze(settings.gaze_controller, access)
        self._arm = Reach(settings.arm_port, access, self._space.allows)
        if folder:
            self._gaze.memo, self._arm.memo = folder / ".gaze-context", folder / ".arm-context"
        self._links = [NameServer(), self._camera, self._encoders, self._gaze, self._arm]
        self._body = [BodyEncoders(settings.robot, board) for board in BODY_BOARDS]
        for link in (*self._links, *self._body):
            link.start()

    def findings(self) -> list[Finding]:
        found = [link.finding() for link in self._links]
        if self._camera.latest and self._gaze.poses and (lens := self._gaze.lens):
            pixels, stamp = self._camera.latest
            height, width, _ = pixels.shape
            text = f"{described(lens)}, and frames are {width}x{height}"
            found.append(Finding("calibration", text, True))
            found.append(latency_finding(self._gaze.poses[-1].time - stamp))
        if not self._space.is_in_reach():
            text = "out of the arm's reach. Check `table_above_waist`, or move the table"
            found.append(Finding("box", text, False, for_motion=True))
        if self._arm.poses:
            inside = self._space.holds(self._hand())
            text = "in its box" if inside else "outside its box. Move it there, above the table"
            found.append(Finding("hand", text, inside, for_motion=True))
            twist = self._space.twist(self._hand(), self._arm.poses[-1].axis_angle)
            level = twist <= MOST_TWIST
            text = f"{math.degrees(twist):.0f}° from palm down, with the fingers ahead and inward"
            remedy = "" if level else ". Turn it so, or the fingers could sweep the table"
            found.append(Finding("palm", text + remedy, level, for_motion=True))
        return found

    def picture(self) -> Pixels | None:
        return self._camera.latest[0] if self._camera.latest else None

    def senses(self) -> Signals:
        pixels, stamp = self._latest_frame()
        camera = self._eye_at(stamp, pixels)
        pixels, lens = scaled_down(pixels, camera.lens, self._settings.image_width)
        boards: list[HeadEncoders | BodyEncoders] = [self._encoders, *self._body]
        return {
            topics.FRAME: Frame(pixels.view),
            topics.CAMERA: Camera(lens, camera.position, camera.orientation),
            topics.JOINTS: {
                name: angle for board in boards for name, angle in board.joints.items()
            },
            topics.HAND: self._hand(),
        }

    def command(self, topic: Topic, target: Vector | None) -> None:
        if target is None or not math.isfinite(sum(target)):
            return
        if topic == topics.GAZE:
            self._gaze.move(Move(self._space.to_root((max(target[0], NEAREST_GAZE), *target[1:]))))
        else:
            stride = self._space.stride(self._hand(), target)
            pose = self._space.to_root(stride), self._space.palm_down(stride)
            self._arm.move(Move(*pose, self._settings.step_seconds))

    def stop(self) -> None:
        self._arm.stop()
        self._gaze.stop()

    def go_home(self) -> bool:
        """In strides, since the controller's path over a long way leaves the box."""
        if time.monotonic() - self._strode_home_at >= self._settings.step_seconds:
            self._strode_home_at = time.monotonic()
            self.command(topics.HAND_TARGET, self._space.hand_home)
            self.command(topics.GAZE, HOME_GAZE)
        pixels, stamp = self._latest_frame()
        return (
            math.dist(self._hand(), self._space.hand_home) < HAND_AT_HOME
            and self._eye_at(stamp, pixels).angle_to(HOME_GAZE) < GAZE_AT_HOME
        )

    def close(self) -> None:
        close_links([*self._links, *self._body])

    def _hand(self) -> Vector:
        return self._space.from_root(self._arm.poses[-1].position)

    def _latest_frame(self) -> tuple[Pixels, float]:
        if self._camera.latest is None:
            raise MmlError(f"{self._camera.remote}: nothing has arrived")
        return self._camera.latest

    def _eye_at(self, stamp: float, pixels: Pixels) -> Camera:
        """Where the eye was when it took that frame, which in a gaze shift is not where it is."""
        lens: Any = self._gaze.lens
        pose = min(self._gaze.poses.copy(), key=lambda pose: abs(pose.time - stamp))
        lens = as_cam_calib_scales(lens, pixels.shape[1], pixels.shape[0])
        return self._space.camera(lens, pose.position, pose.axis_angle)

    def _relay(self, pixels: Pixels, stamp: float) -> None:
        when = to_stamp(stamp)
        self._images.publish(*self._frame_codec.encode(Frame(pixels.view), when))
        if self._gaze.poses:
            self._infos.publish(self._camera_codec.encode(self._eye_at(stamp, pixels), when)[0])


class ICubBrake(Brake):
    def __init__(self, settings: ICubSettings) -> None:
        start_yarp()
        self._links = [
            Gaze(settings.gaze_controller, Access.STOP),
            Reach(settings.arm_port, Access.STOP, Workspace(settings).allows),
        ]
        for link in self._links:
            link.pause = SECONDS_BETWEEN_BRAKE_ROUNDS
            link.start()

    def problem(self) -> str | None:
        return first_problem(link.finding() for link in self._links)

    def stop(self) -> None:
        for link in self._links:
            link.stop()

    def close(self) -> None:
        close_links(self._links)
