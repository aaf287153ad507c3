"""A base's odometry, which also tells its clock."""

import math
import time
from typing import Any

import rclpy.node
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Header

from mml_core.records import Odometry
from mml_ros.codecs import BASE_FRAME, from_stamp, to_stamp
from world_bridges.base.motion import Trail
from world_bridges.robot.robot import Pulse


class Odometer:
    """The base's clock may be another computer's, or a simulator's."""

    def __init__(self, topic: str) -> None:
        self.trail = Trail()
        self.pulse = Pulse(topic, "Start the base's driver, or set `odometry`")
        self.base_frame, self.fixed_frame = BASE_FRAME, ""
        self._heard_at = 0.0

    @classmethod
    def listening(cls, node: rclpy.node.Node, topic: str) -> "Odometer":
        odometer = cls(topic)
        node.create_subscription(OdometryMessage, topic, odometer.keep, qos_profile_sensor_data)
        return odometer

    def keep(self, odometry: Any) -> None:
        place, q = odometry.pose.pose.position, odometry.pose.pose.orientation
        heading = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
        stamp, times = from_stamp(odometry.header.stamp), self.trail.times
        if math.isfinite(place.x + place.y + heading) and not (times and stamp == times[-1]):
            self.trail.add(stamp, Odometry.at(place.x, place.y, heading))
            self.pulse.beat()
            self.base_frame = odometry.child_frame_id or BASE_FRAME
            self.fixed_frame = odometry.header.frame_id
            self._heard_at = time.monotonic()

    def pose(self) -> Odometry:
        return self.trail.at(self._now())

    def age_of(self, stamp: Time) -> float:
        """The seconds from `stamp` to the latest pose."""
        return self.trail.times[-1] - from_stamp(stamp)

    def header(self) -> Header:
        """For a command: diff_drive_controller drops one that is old by its own clock.

        Until that clock is known the stamp is zero, which it takes for now.
        """
        stamp = to_stamp(self._now() if self.trail.times else 0.0)
        return Header(stamp=stamp, frame_id=self.base_frame)

    def _now(self) -> float:
        return self.trail.times[-1] + time.monotonic() - self._heard_at
