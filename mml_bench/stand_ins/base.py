"""The Gazebo rover as a mobile base, and the operator who sets up each of its epochs."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import rclpy.node
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from std_msgs.msg import Bool, Header
from std_srvs.srv import Trigger

from mml_bringup.scenarios.navigation import RED, Parameters, arena_setup
from mml_core.geometry import Lens
from mml_core.records import COLLISION, STEP_SECONDS, SUCCESS, Drive, Frame, Odometry
from mml_ros.codecs import CameraCodec, FrameCodec, OdometryCodec, to_stamp
from task_policies.navigation_monitor import TIME_OUT
from world_bridges.arena import STILL, Arena, rover_camera
from world_bridges.gazebo.protocol import ROBOT, Motion
from world_bridges.gazebo.rover_world import CAMERA, SCANNER, start_rover, wheel_speeds
from world_bridges.gazebo.stage import Shape
from world_bridges.robot.conductor import State
from world_bridges.robot.node import ARM, NAMESPACE, STATUS, STATUS_QOS

PERIOD = 0.1  # seconds between frames
PERIODS_IN_STEP = round(STEP_SECONDS / PERIOD)
COMMAND_LIFETIME = 0.25  # seconds, as a base's driver has
PERIODS_TO_SET_UP = 6  # two to stop, and the rest for frames of the new layout to arrive
LENS = Lens.with_view(160, 120, 90.0)


class StandInBase:
    """`outcomes` holds what truly happened first in each epoch; the stack is never told."""

    def __init__(
        self,
        node: rclpy.node.Node,
        seed: int,
        first_epoch: int,
        gui: bool,
        furniture: Sequence[Shape] = (),
    ) -> None:
        self.outcomes: list[str] = []
        self.camera_is_on = self.driver_is_on = self.scanner_is_on = True
        self.rearms = False  # after a fault, too
        self.faults = 0
        self._task = Parameters.model_validate({})
        self._scene = Arena(arena_setup(self._task, LENS), seed)
        self._scene.epoch = first_epoch - 1
        self._server = start_rover(self._scene.setup, PERIOD, gui, True, furniture)
        self._drive, self._driven_at = STILL, -math.inf
        self._running, self._stopped, self._periods_to_wait = False, False, 0
        self._frame_codec, self._camera_codec = FrameCodec(), CameraCodec()
        self._odometry_codec = OdometryCodec()
        self._image = node.create_publisher(Image, "/camera/image_raw", qos_profile_sensor_data)
        self._info = node.create_publisher(CameraInfo, "/camera/camera_info", 1)
        self._scan = node.create_publisher(LaserScan, "/scan", qos_profile_sensor_data)
        self._odometry = node.create_publisher(OdometryMessage, "/odom", 10)
        self._bumper = node.create_publisher(Bool, "/bumper", 10)
        self._arm = node.create_client(Trigger, f"{NAMESPACE}/{ARM}")
        node.create_subscription(Twist, "/cmd_vel", self._keep_command, 1)
        node.create_subscription(DiagnosticArray, f"{NAMESPACE}/{STATUS}", self._watch, STATUS_QOS)
        self._lay_out()
        node.create_timer(PERIOD, self._advance)

    def close(self) -> None:
        self._server.close()

    def put(self, furniture: str, x: float, y: float, heading: float) -> None:
        """With its centre on the floor."""
        self._places[furniture] = x, y, 0.0, heading

    def _keep_command(self, twist: Twist) -> None:
        self._drive, self._driven_at = Drive(twist.linear.x, twist.angular.z), time.monotonic()

    def _watch(self, report: DiagnosticArray) -> None:
        state = report.status[0].name
        self._running = state == State.RUNNING
        self._stopped = state == State.STOPPED
        self.faults += self._stopped
        if state == State.WAITING:
            self._periods_to_wait = PERIODS_TO_SET_UP
            self.outcomes.append(self._outcome or TIME_OUT)

    def _lay_out(self) -> None:
        self._scene.reset()
        self._outcome: str | None = None
        self._balls_before, self._period = self._scene.balls, PERIODS_IN_STEP
        x, y, heading = self._scene.rover
        self._places = {ROBOT: (x, y, 0.0, heading)}

    def _advance(self) -> None:
        if self._periods_to_wait:
            self._periods_to_wait -= 1
            if self._periods_to_wait == PERIODS_TO_SET_UP - 3:
                self._lay_out()
            elif self._periods_to_wait == 0:
                self._arm.call_async(Trigger.Request())
        elif self._stopped and self.rearms:
            self._arm.call_async(Trigger.Request())
        balls = self._ball_positions()
        places, self._places = self._places, {}
        places |= {f"ball_{n}": (x, y, z, 0.0) for n, (x, y, z) in enumerate(balls)}
        drive = self._drive if time.monotonic() - self._driven_at < COMMAND_LIFETIME else STILL
        reading = self._server.step(Motion(speeds=wheel_speeds(drive), places=places))
        x, y, _, heading = reading.place
        self.pose = pose = Odometry.at(x, y, heading)
        stamp = to_stamp(time.time())
        if self.driver_is_on:
            self._odometry.publish(*self._odometry_codec.encode(pose, stamp))
        self._info.publish(self._camera_codec.encode(rover_camera(pose, LENS), stamp)[0])
        if self.camera_is_on:
            frame = Frame(reading.frames[CAMERA].view)
            self._image.publish(*self._frame_codec.encode(frame, stamp))
        if self.scanner_is_on:
            header = Header(stamp=stamp, frame_id="laser")
            self._scan.publish(LaserScan(header=header, **reading.scans[SCANNER]._asdict()))
        self._bumper.publish(Bool(data=self._touches(pose, balls) == COLLISION))

    def _ball_positions(self) -> list[Any]:
        """They move while an epoch runs, smoothly between the arena's steps."""
        if self._running:
            if self._period == PERIODS_IN_STEP:
                self._balls_before, self._period = self._scene.balls, 0
                self._scene.move_balls()
            self._period += 1
        before, after = (
            np.array(balls)[:, :3] for balls in (self._balls_before, self._scene.balls)
        )
        return (before + (after - before) * self._period / PERIODS_IN_STEP).tolist()

    def _touches(self, pose: Odometry, balls: list[Any]) -> str | None:
        contact = None
        for item, (x, y, _) in zip(self._scene.setup.items, balls, strict=True):
            distance = math.dist((x, y), pose[:2])
            if item.hue != RED and distance < self._task.collision_radius:
                contact = COLLISION
            elif item.hue == RED and distance < self._task.pickup_radius:
                contact = contact or SUCCESS
        self._outcome = self._outcome or contact
        return contact


STAND_IN = StandInBase
