import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry as OdometryMessage
from sensor_msgs.msg import CameraInfo, CompressedImage
from std_msgs.msg import Bool

from mml_bringup.robots.connection import Inlets
from mml_core import topics
from mml_core.geometry import Lens
from mml_core.records import Drive, Odometry
from mml_ros.codecs import CameraCodec, OdometryCodec, to_stamp
from world_bridges.arena import rover_camera
from world_bridges.base.mobile_base import MobileBase
from world_bridges.base.settings import BaseSettings

SETTINGS = BaseSettings(camera_position=(0, 0, 0.6), camera_tilt_degrees=35)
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
