"""A mobile base, seen only through its ROS 2 topics."""

import math
import time
from typing import Any

import rclpy.node

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Topic
from mml_core.records import COLLISION, Drive, Frame, Odometry, Pixels
from mml_ros.codecs import from_stamp
from mml_ros.images import IMAGE_TYPES, decode_image
from world_bridges.base.calibration import lens_of, undistorted
from world_bridges.base.motion import Trail, limited, mounted_camera
from world_bridges.base.settings import BaseSettings
from world_bridges.base.wheels import Wheels
from world_bridges.robot.node import Listener
from world_bridges.robot.robot import Finding, Pulse, Robot, described, latency_finding, scaled_down
from world_bridges.world import Signals


class MobileBase(Robot):
    """Its fixed frame is the odometry's."""

    needs_operator = True

    def __init__(
        self, node: rclpy.node.Node, listener: Listener, settings: BaseSettings, may_move: bool
    ) -> None:
        self._node, self._listener, self._settings = node, listener, settings
        self.may_move = may_move
        self._image: Any = None
        self._info: Any = None
        self._wheels = Wheels(node, settings.cmd_vel, may_move, self._base_time)
        self._frames = Pulse(settings.image, "Start the camera's driver, or set `image`")
        self._odometry = Pulse(settings.odometry, "Start the base's driver, or set `odometry`")
        self._trail, self._odometry_at = Trail(), 0.0
        self._start = Odometry(0.0, 0.0, 0.0)
        self._bumped = self._pressed = self._stamp_is_stuck = False
        listener.listen(settings.image, IMAGE_TYPES, self._keep_image, latched=False)
        listener.listen(settings.odometry, ["nav_msgs/msg/Odometry"], self._keep_pose, False)
        listener.listen(settings.camera_info, ["sensor_msgs/msg/CameraInfo"], self._keep_info, True)
        if settings.bumper:
            listener.listen(settings.bumper, ["std_msgs/msg/Bool"], self._keep_bump, False)

    def findings(self) -> list[Finding]:
        found = [self._frames.finding(), self._odometry.finding(), self._calibration()]
        if self._image and self._trail.times:
            age = self._trail.times[-1] - from_stamp(self._image.header.stamp)
            found.append(latency_finding(age))
        if bumper := self._settings.bumper:
            is_there = self._node.count_publishers(bumper) > 0
            text = "published" if is_there else "not published. Start its driver, or set `bumper`"
            found.append(Finding(bumper, text, is_there))
        if self._stamp_is_stuck and not found[0].ok:
            text = "frames come, but their stamps do not change. Restart the camera's driver"
            found[0] = Finding(self._settings.image, text, False)
        mistyped = (
            Finding("wrong type", problem, False)
            for each in found
            if (problem := self._listener.problem_of(each.subject))
        )
        return [*mistyped, *found, self._wheels.finding(), self._mounting()]

    def picture(self) -> Pixels | None:
        return decode_image(self._image) if self._image else None

    def senses(self) -> Signals:
        settings = self._settings
        ideal = undistorted(decode_image(self._image), self._info, settings.rectified)
        pixels, lens = scaled_down(*ideal, settings.image_width)
        pose_then = self._trail.at(from_stamp(self._image.header.stamp))
        return {
            topics.FRAME: Frame(pixels.view),
            topics.CAMERA: mounted_camera(pose_then, lens, settings),
            topics.ODOMETRY: self._trail.at(self._base_time()),
        }

    def command(self, topic: Topic, drive: Drive | None) -> None:
        self._wheels.drive(
            lambda: limited(drive, self._trail.poses[-1], self._start, self._settings)
        )

    def stop(self) -> None:
        self._wheels.stop()

    def go_home(self) -> bool:
        """Wherever the operator has put it is home."""
        self._start = self._trail.poses[-1]
        return True

    def verdict(self) -> str | None:
        """A bumper that publishes only its changes counts for as long as it is pressed."""
        bumped, self._bumped = self._bumped or self._pressed, False
        return COLLISION if bumped else None

    def close(self) -> None:
        self._wheels.close()

    def _keep_image(self, image: Any) -> None:
        self._stamp_is_stuck = bool(self._image) and image.header.stamp == self._image.header.stamp
        if not self._stamp_is_stuck:
            self._frames.beat()
        self._image = image

    def _keep_info(self, info: Any) -> None:
        self._info = info

    def _keep_bump(self, pressed: Any) -> None:
        self._pressed = pressed.data
        self._bumped |= pressed.data

    def _keep_pose(self, odometry: Any) -> None:
        place, q = odometry.pose.pose.position, odometry.pose.pose.orientation
        heading = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
        stamp, times = from_stamp(odometry.header.stamp), self._trail.times
        if math.isfinite(place.x + place.y + heading) and not (times and stamp == times[-1]):
            self._trail.add(stamp, Odometry.at(place.x, place.y, heading))
            self._odometry.beat()
            self._odometry_at = time.monotonic()

    def _base_time(self) -> float:
        """Now, by the clock of the base, which may be a simulator's."""
        times = self._trail.times
        return times[-1] + time.monotonic() - self._odometry_at if times else time.time()

    def _mounting(self) -> Finding:
        """No topic tells it, so this says what to check with a tape."""
        height, tilt = self._settings.camera_position[2], self._settings.camera_tilt_degrees
        text = "the horizon should cross the middle of the frame"
        if tilt:
            ahead = height / math.tan(math.radians(tilt))
            text = f"the middle of the frame should show the floor {ahead:.2f} m before the camera"
        return Finding("mounting", text, True)

    def _calibration(self) -> Finding:
        topic = self._settings.camera_info
        if self._info is None:
            text = "nothing has arrived. Start the camera's driver, or set `camera_info`"
            return Finding(topic, text, False)
        try:
            lens = lens_of(self._info, self._settings.rectified)
        except MmlError as error:
            return Finding(topic, str(error), False)
        return Finding(topic, described(lens), True)
