"""One of three nodes that all want the head, all the time: faces, sounds or explore."""

import random
import sys
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Point, PointStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node

RATTLING_FAN = Point(x=1.0, y=-1.5, z=1.0)


class Requester(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.targets = self.create_publisher(PointStamped, "~/look_at", 10)
        if name == "faces":
            self.create_subscription(Point, "visitor", self.ask_for, 10)
        elif name == "sounds":
            self.create_timer(0.1, lambda: self.ask_for(RATTLING_FAN))
        else:
            self.create_timer(0.2, lambda: self.ask_for(Point(x=1.0, y=random.uniform(-2, 2))))

    def ask_for(self, point: Point) -> None:
        target = PointStamped(point=point)
        target.header.frame_id, target.header.stamp = "head_base", self.get_clock().now().to_msg()
        self.targets.publish(target)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Requester(sys.argv[1]))
