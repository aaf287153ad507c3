import math
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, LaserScan
from std_msgs.msg import Bool, Header, String

from mml_bringup.robots import deployment_of
from mml_bringup.robots.connection import Inlets
from mml_core import topics
from mml_core.geometry import Lens
from mml_core.records import Drive, Odometry
from mml_ros.codecs import CameraCodec, OdometryCodec, from_stamp, to_stamp
from mml_ros.realtime import HEARTBEAT
from world_bridges.arena import rover_camera
from world_bridges.base.mobile_base import MobileBase
from world_bridges.base.settings import BaseSettings
from world_bridges.robot.guard import Guard
from world_bridges.robot.lock import LOCK, Lock
from world_bridges.robot.robot import CONNECTING_WORLD, GUARD

SETTINGS = BaseSettings(camera_position=(0, 0, 0.6), camera_tilt_degrees=35, floor_is_clear=True)
LENS = Lens.with_view(640, 480, 70)
LATENCY = 0.2


def test_late_jpeg_frames_come_in_and_stamped_twists_go_out(operator):
    node, commands, started = operator.node, [], time.monotonic()
    images = node.create_publisher(CompressedImage, SETTINGS.image, 1)
    infos = node.create_publisher(CameraInfo, SETTINGS.camera_info, 1)
    poses = node.create_publisher(OdometryMessage, SETTINGS.odometry, 10)
    node.create_subscription(TwistStamped, SETTINGS.cmd_vel, commands.append, 10)
    jpeg = cv2.imencode(".jpg", np.full((480, 640, 3), (0, 0, 200), np.uint8))[1].tobytes()

    def publish():
        now = 100 + time.monotonic() - started  # the base's own clock; it drives at 1 m/s
        pose, image = Odometry(now, 0.0, 0.0), CompressedImage(format="jpeg", data=jpeg)
        image.header.stamp = to_stamp(now - LATENCY)
        poses.publish(*OdometryCodec().encode(pose, to_stamp(now)))
        infos.publish(CameraCodec().encode(rover_camera(pose, LENS), to_stamp(now))[0])
        images.publish(image)
        taken_at.append(now - LATENCY)

    taken_at = []
    node.create_timer(0.05, publish)
    with closing(MobileBase(node, Inlets(node), SETTINGS, may_move=True)) as base:
        operator.until(lambda: base.problem() is None)
        operator.watch(2 * LATENCY)
        senses = base.senses()
        assert senses[topics.FRAME].pixels.shape == (240, 320, 3)
        assert senses[topics.FRAME].pixels[9, 9] == pytest.approx((0, 0, 200), abs=3)
        assert min(abs(senses[topics.CAMERA].position[0] - x) for x in taken_at) < 1e-6
        assert senses[topics.ODOMETRY].x > senses[topics.CAMERA].position[0] + 0.1
        base.go_home()
        base.command(topics.DRIVE, Drive(0.0, 10.0))
        operator.until(lambda: commands)
    assert commands[0].twist.angular.z == SETTINGS.max_turn_rate
    assert 100 <= commands[0].header.stamp.sec < 1000
    operator.until(lambda: commands[-1].twist.angular.z == 0)


class PlayedBase:
    """It stands still, and its clock is an hour ahead of ours."""

    def __init__(self, node):
        self.commands, self.range, self.scan_frame, self.scan_delay = [], math.inf, "base_link", 0
        self.jpegs = [cv2.imencode(".jpg", np.zeros((480, 640, 3), np.uint8))[1].tobytes()]
        self._images = node.create_publisher(CompressedImage, SETTINGS.image, 1)
        self._infos = node.create_publisher(CameraInfo, SETTINGS.camera_info, 1)
        self._poses = node.create_publisher(OdometryMessage, SETTINGS.odometry, 10)
        self._scans = node.create_publisher(LaserScan, SETTINGS.scan, qos_profile_sensor_data)
        node.create_subscription(TwistStamped, SETTINGS.cmd_vel, self.commands.append, 10)
        node.create_timer(0.05, self._publish)

    def now(self):
        return time.time() + 3600

    def speed(self):
        return self.commands[-1].twist.linear.x if self.commands else None

    def _publish(self):
        now, pose = to_stamp(self.now()), Odometry(0.0, 0.0, 0.0)
        self._poses.publish(*OdometryCodec().encode(pose, now))
        self._infos.publish(CameraCodec().encode(rover_camera(pose, LENS), now)[0])
        self.jpegs.append(self.jpegs.pop(0))
        self._images.publish(CompressedImage(header=Header(stamp=now), data=self.jpegs[0]))
        if self.range is not None:
            header = Header(stamp=to_stamp(self.now() - self.scan_delay), frame_id=self.scan_frame)
            limits = {"angle_increment": math.tau / 90, "range_min": 0.1, "range_max": 5.0}
            self._scans.publish(LaserScan(header=header, ranges=[self.range] * 90, **limits))


def test_it_drives_only_while_a_fresh_scan_from_a_known_place_shows_room(operator):
    def refuses(cause):
        operator.until(lambda: cause in (base.problem() or ""))
        played.commands.clear()
        base.command(topics.DRIVE, Drive(0.4, 0.0))
        operator.until(lambda: played.speed() == 0)

    def drives():
        operator.until(lambda: base.command(topics.DRIVE, Drive(0.4, 0.0)) or played.speed())

    node, played = operator.node, PlayedBase(operator.node)
    settings = SETTINGS.model_copy(update={"floor_is_clear": False, "footprint": 0.2})
    played.range = None
    with closing(MobileBase(node, Inlets(node), settings, may_move=True)) as base:
        operator.until(lambda: base.findings()[1].ok and base.findings()[-2].ok)
        refuses("floor_is_clear")
        played.range = math.inf
        drives()
        played.range = 0.29
        operator.until(
            lambda: base.command(topics.DRIVE, Drive(0.4, 0)) or "path" in (base.hindrance() or "")
        )
        operator.until(lambda: played.speed() == 0)
        played.range = 2.0
        drives()
        played.scan_delay = 1.0
        refuses("latency of scans")
        played.scan_delay, played.scan_frame = 0, "laser"
        refuses("scan_position")
        played.range = None
        refuses("/scan: nothing new")


def test_a_broken_frame_is_passed_over(operator):
    played = PlayedBase(operator.node)
    played.jpegs.append(b"\xff\xd8")
    base = MobileBase(operator.node, Inlets(operator.node), SETTINGS, may_move=False)
    operator.until(lambda: base.problem() is None)
    operator.watch(0.2)
    for _ in range(12):
        operator.watch(0.025)
        assert base.senses()[topics.FRAME].pixels.shape == (240, 320, 3)


def test_the_guards_stop_is_stamped_by_the_bases_clock(operator):
    played = PlayedBase(operator.node)
    with closing(deployment_of("base").brake(operator.node, SETTINGS)) as brake:
        operator.until(lambda: brake.problem() is None)
        operator.watch(0.2)
        before = played.now()
        brake.stop()
        operator.until(lambda: played.commands)
    assert before - 0.5 < from_stamp(played.commands[0].header.stamp) < played.now()


def test_the_guard_vouches_for_nothing_until_it_hears_the_world_node(operator):
    node, beats = operator.node, []
    PlayedBase(node)
    node.create_subscription(String, HEARTBEAT, lambda beat: beats.append(beat.data), 50)
    with closing(deployment_of("base").brake(node, SETTINGS)) as brake:
        Guard(node, brake)
        operator.until(lambda: brake.problem() is None)
        operator.watch(0.2)
        assert not beats
        world = node.create_publisher(String, HEARTBEAT, 1)
        node.create_timer(0.05, lambda: world.publish(String(data=CONNECTING_WORLD)))
        operator.until(lambda: GUARD in beats)


def test_a_bumper_that_publishes_only_its_changes_counts_until_it_is_released(operator):
    node, settings = operator.node, SETTINGS.model_copy(update={"bumper": "/bumper"})
    bumper = node.create_publisher(Bool, "/bumper", 1)
    base = MobileBase(node, Inlets(node), settings, may_move=False)
    operator.until(bumper.get_subscription_count)
    bumper.publish(Bool(data=True))
    operator.until(base.verdict)
    assert base.verdict() == "collision"
    bumper.publish(Bool(data=False))
    operator.until(lambda: base.verdict() is None)


def test_a_lock_is_waited_for_and_outlasts_its_node(operator, tmp_path):
    node = operator.node
    publisher, lock = node.create_publisher(Bool, LOCK, 1), Lock(node, Inlets(node), tmp_path)
    assert "not been heard" in lock.problem(is_standing=True)
    operator.until(
        lambda: publisher.publish(Bool(data=True)) or "is set" in (lock.problem(False) or "")
    )
    operator.until(lambda: any(tmp_path.glob("*/*")))
    restarted = Lock(node, Inlets(node), tmp_path)
    assert "is set" in restarted.problem(is_standing=False)
    operator.until(lambda: publisher.publish(Bool(data=False)) or not restarted.problem(True))
    operator.until(lambda: not any(tmp_path.glob("*/*")))
