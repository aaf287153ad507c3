"""A mobile base, seen only through its ROS 2 topics."""

import math
from collections import deque
from typing import Any

import rclpy.node

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Topic
from mml_core.records import COLLISION, Drive, Frame, Odometry, Pixels
from mml_ros.codecs import from_stamp
from mml_ros.images import IMAGE_TYPES, decode_image
from world_bridges.base.calibration import checked_lens, undistorted
from world_bridges.base.motion import limited, mounted_camera
from world_bridges.base.odometer import Odometer
from world_bridges.base.scanner import Scanner
from world_bridges.base.settings import BaseSettings
from world_bridges.base.wheels import Wheels
from world_bridges.robot.robot import (
    Finding,
    Listener,
    Pulse,
    Robot,
    described,
    latency_finding,
    scaled_down,
)
from world_bridges.world import Signals

FRAMES_KEPT = 3  # a USB camera sends a broken JPEG now and then


class MobileBase(Robot):
    """Its fixed frame is the odometry's."""

    needs_operator = True

    def __init__(
        self, node: rclpy.node.Node, listener: Listener, settings: BaseSettings, may_move: bool
    ) -> None:
        self._node, self._listener, self._settings = node, listener, settings
        self.may_move = may_move
        self._images: deque[Any] = deque(maxlen=FRAMES_KEPT)
        self._info: Any = None
        self._odometer = odometer = Odometer(settings.odometry)
        self._scanner = Scanner(listener, settings, odometer)
        self._wheels = Wheels(node, settings.cmd_vel, may_move, odometer)
        self._frames = Pulse(settings.image, "Start the camera's driver, or set `image`")
        self._trail = odometer.trail
        self._hindrance: str | None = None
        self._start = Odometry(0.0, 0.0, 0.0)
        self._bumped = self._pressed = self._stamp_is_stuck = False
        listener.listen(settings.image, IMAGE_TYPES, self._keep_image, latched=False)
        listener.listen(settings.odometry, ["nav_msgs/msg/Odometry"], odometer.keep, False)
        listener.listen(settings.camera_info, ["sensor_msgs/msg/CameraInfo"], self._keep_info, True)
        if settings.bumper:
            listener.listen(settings.bumper, ["std_msgs/msg/Bool"], self._keep_bump, False)

    def findings(self) -> list[Finding]:
        found = [self._frames.finding(), self._odometer.pulse.finding(), self._calibration()]
        if self._images and self._trail.times:
            found.append(latency_finding(self._odometer.age_of(self._images[-1].header.stamp)))
        found += self._scanner.findings()
        if bumper := self._settings.bumper:
            is_there = self._node.count_publishers(bumper) > 0
            text = "published" if is_there else "not published. Start its driver, or set `bumper`"
            found.append(Finding(bumper, text, is_there))
        if self._stamp_is_stuck and not found[0].ok:
            text = "frames come, but their stamps do not change. Restart the camera's driver"
            found[0] = Finding(self._settings.image, text, False)
        mistyped = (
            Finding("wrong type", problem, False, each.for_motion)
            for each in found
            if (problem := self._listener.problem_of(each.subject))
        )
        return [*mistyped, *found, self._wheels.finding(), self._mounting()]

    def picture(self) -> Pixels | None:
        return self._latest_frame()[0] if self._images else None

    def senses(self) -> Signals:
        settings = self._settings
        raw, taken_at = self._latest_frame()
        ideal = undistorted(raw, self._info, settings.rectified)
        pixels, lens = scaled_down(*ideal, settings.image_width)
        pose_then = self._trail.at(taken_at)
        return {
            topics.FRAME: Frame(pixels.view),
            topics.CAMERA: mounted_camera(pose_then, lens, settings),
            topics.ODOMETRY: self._odometer.pose(),
        }

    def command(self, topic: Topic, drive: Drive | None) -> None:
        def allowed() -> Drive:
            wanted = limited(drive, self._trail.poses[-1], self._start, self._settings)
            safe, self._hindrance = self._scanner.allowed(wanted)
            return safe

        self._wheels.drive(allowed)

    def fixed_frame(self) -> str | None:
        return self._odometer.fixed_frame or None

    def hindrance(self) -> str | None:
        return self._hindrance

    def stop(self) -> None:
        self._hindrance = None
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

    def _latest_frame(self) -> tuple[Pixels, float]:
        """The latest that can be decoded, and its stamp."""
        for image in reversed(self._images):
            try:
                return decode_image(image), from_stamp(image.header.stamp)
            except MmlError as error:
                damage = error
        raise damage

    def _keep_image(self, image: Any) -> None:
        images = self._images
        self._stamp_is_stuck = bool(images) and image.header.stamp == images[-1].header.stamp
        if not self._stamp_is_stuck:
            self._frames.beat()
            images.append(image)

    def _keep_info(self, info: Any) -> None:
        self._info = info

    def _keep_bump(self, pressed: Any) -> None:
        self._pressed = pressed.data
        self._bumped |= pressed.data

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
            lens = checked_lens(self._info, self._settings.rectified)
        except MmlError as error:
            return Finding(topic, str(error), False)
        return Finding(topic, described(lens), True)
