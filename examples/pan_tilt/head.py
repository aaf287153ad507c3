"""A simulated pan-tilt head in a room with one visitor. It is rewarded for facing the visitor."""

import math
import time
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Point, PointStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

PERIOD = 0.1
LARGEST_TURN = 0.8  # radians in a period
FIELD_OF_VIEW = 0.4


def angles_to(point: Point) -> list[float]:
    return [math.atan2(point.y, point.x), math.atan2(point.z, math.hypot(point.x, point.y))]


class Head(Node):
    def __init__(self) -> None:
        super().__init__("head")
        self.angles = self.target = [0.0, 0.0]
        self.joints = self.create_publisher(JointState, "joint_states", 10)
        self.visitor = self.create_publisher(Point, "visitor", 10)
        self.reward = self.create_publisher(Float64, "reward", 10)
        self.create_subscription(PointStamped, "look_at", self.look_at, 10)
        self.create_timer(PERIOD, self.step)

    def look_at(self, target: PointStamped) -> None:
        self.target = angles_to(target.point)

    def step(self) -> None:
        self.angles = [
            angle + max(-LARGEST_TURN, min(LARGEST_TURN, wanted - angle))
            for angle, wanted in zip(self.angles, self.target, strict=True)
        ]
        visitor = Point(x=2.0, y=math.sin(time.monotonic() / 3), z=0.3)
        in_view = math.dist(self.angles, angles_to(visitor)) < FIELD_OF_VIEW / 2
        self.joints.publish(JointState(name=["pan", "tilt"], position=self.angles))
        self.visitor.publish(visitor)
        self.reward.publish(Float64(data=float(in_view)))


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Head())
