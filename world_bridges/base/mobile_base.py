"""A mobile base, seen only through its ROS 2 topics."""

import math
import time
from typing import Any

import rclpy.node
from geometry_msgs.msg import Twist, TwistStamped

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Topic
from mml_core.records import Drive, Frame, Odometry
from mml_ros.codecs import BASE_FRAME, from_stamp, to_stamp
from mml_ros.images import decode_image
from world_bridges.arena import STILL
from world_bridges.base.calibration import lens_of, undistorted
from world_bridges.base.motion import Trail, limited, mounted_camera
from world_bridges.base.settings import BaseSettings
from world_bridges.robot.node import Listener
from world_bridges.robot.robot import Finding, Pulse, Robot, latency_finding, scaled_down
from world_bridges.world import Signals

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
TWISTS = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
COLLISION = "collision"
SECONDS_BETWEEN_COMMANDS = 0.05
STOPS_SENT = 10  # and then nothing, which leaves the base to a joystick


class MobileBase(Robot):
    """Its fixed frame is the odometry's. Unless it `may_move`, it has no publisher at all."""

    needs_operator = True

    def __init__(
        self, node: rclpy.node.Node, listener: Listener, settings: BaseSettings, may_move: bool
    ) -> None:
        self._node, self._listener, self._settings = node, listener, settings
        self._may_move = may_move
        self._image: Any = None
        self._info: Any = None
        self._publisher: Any = None
        self._frames = Pulse(settings.image, "Start the camera's driver, or set `image`")
        self._odometry = Pulse(settings.odometry, "Start the base's driver, or set `odometry`")
        self._trail, self._odometry_at = Trail(), 0.0
        self._start = Odometry(0.0, 0.0, 0.0)
        self._drive: Drive | None = None
        self._stops_to_send = 0
        self._bumped = self._pressed = False
        listener.listen(settings.image, IMAGES, self._keep_image, latched=False)
        listener.listen(settings.odometry, ["nav_msgs/msg/Odometry"], self._keep_pose, False)
        listener.listen(settings.camera_info, ["sensor_msgs/msg/CameraInfo"], self._keep_info, True)
        if settings.bumper:
            listener.listen(settings.bumper, ["std_msgs/msg/Bool"], self._keep_bump, False)
        node.create_timer(SECONDS_BETWEEN_COMMANDS, self._send)

    def findings(self) -> list[Finding]:
        found = [self._frames.finding(), self._odometry.finding(), self._calibration()]
        if self._image and self._trail.times:
            age = self._trail.times[-1] - from_stamp(self._image.header.stamp)
            found.append(latency_finding(age))
        if bumper := self._settings.bumper:
            is_there = self._node.count_publishers(bumper) > 0
            found.append(Finding(bumper, "published" if is_there else "not published", is_there))
        mistyped = (
            Finding("wrong type", problem, False)
            for each in found
            if (problem := self._listener.problem_of(each.subject))
        )
        return [*mistyped, *found, self._listeners()[0]]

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
        self._drive = drive or STILL
        self._send()

    def stop(self) -> None:
        self._drive, self._stops_to_send = None, STOPS_SENT
        self._send()

    def go_home(self) -> bool:
        """Wherever the operator has put it is home."""
        self._start = self._trail.poses[-1]
        return True

    def verdict(self) -> str | None:
        """A bumper that publishes only its changes counts for as long as it is pressed."""
        bumped, self._bumped = self._bumped or self._pressed, False
        return COLLISION if bumped else None

    def close(self) -> None:
        if self._publisher:
            self.stop()
            for _ in range(3):  # the process must not end before DDS has sent a stop
                time.sleep(SECONDS_BETWEEN_COMMANDS)
                self._send()

    def _keep_image(self, image: Any) -> None:
        if self._image is None or image.header.stamp != self._image.header.stamp:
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

    def _calibration(self) -> Finding:
        topic = self._settings.camera_info
        if self._info is None:
            return Finding(topic, "nothing has arrived. Set `camera_info`", False)
        try:
            lens = lens_of(self._info, self._settings.rectified)
        except MmlError as error:
            return Finding(topic, str(error), False)
        view = math.degrees(2 * math.atan2(lens.width / 2, lens.fx))
        return Finding(topic, f"calibrated, {lens.width}x{lens.height}, {view:.0f}° wide", True)

    def _listeners(self) -> tuple[Finding, Any]:
        """Whether the base listens, and for which type."""
        topic = self._settings.cmd_vel
        kinds = sorted({s.topic_type for s in self._node.get_subscriptions_info_by_topic(topic)})
        if len(kinds) == 1 and kinds[0] in TWISTS:
            return Finding(topic, f"takes {kinds[0]}", True), TWISTS[kinds[0]]
        text = "nobody listens. Start the base's driver, or set `cmd_vel`"
        if kinds:
            text = f"read as {' and '.join(kinds)}, but it must be either Twist or TwistStamped"
        return Finding(topic, text, False), None

    def _send(self) -> None:
        if self._publisher is None:
            if self._may_move and (kind := self._listeners()[1]):
                self._publisher = self._node.create_publisher(kind, self._settings.cmd_vel, 1)
            return
        if self._drive is not None:
            self._publish(limited(self._drive, self._trail.poses[-1], self._start, self._settings))
        elif self._stops_to_send and self._publisher.get_subscription_count():
            self._stops_to_send -= 1
            self._publish(STILL)

    def _publish(self, drive: Drive) -> None:
        message = self._publisher.msg_type()
        twist = getattr(message, "twist", message)
        twist.linear.x, twist.angular.z = map(float, drive)
        if twist is not message:
            message.header.frame_id, message.header.stamp = BASE_FRAME, to_stamp(self._base_time())
        self._publisher.publish(message)
