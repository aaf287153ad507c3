"""Publishes the values of a topic, and proto-objects as markers for RViz and Foxglove."""

import colorsys
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.node import Node
from rclpy.qos import QoSProfile
from visualization_msgs.msg import Marker, MarkerArray

from mml_core.graph import Carries, Topic, ros_name
from mml_core.records import NO_HUE, ProtoObject
from mml_ros.codecs import CODECS, FIXED_FRAME, wires_of

SMALLEST_DIAMETER = 0.05
STEPS_TO_HALF_OPACITY = 10


class TopicPublisher:
    """Has a ROS publisher for each of the topic's `wires`."""

    def __init__(self, node: Node, topic: Topic, qos: QoSProfile) -> None:
        self.topic, self.codec = topic, CODECS[topic.carries]()
        self.wires = [node.create_publisher(kind, ros_name(n), qos) for n, kind in wires_of(topic)]
        self._markers = None
        if topic.carries is Carries.MEMORY:
            name = f"{ros_name(topic.name)}/markers"
            self._markers = node.create_publisher(MarkerArray, name, qos.depth)

    def publish(self, value: Any, stamp: Time) -> None:
        for wire, message in zip(self.wires, self.codec.encode(value, stamp), strict=True):
            wire.publish(message)
        if self._markers and self._markers.get_subscription_count():
            self._markers.publish(memory_markers(value, stamp, self.codec.fixed_frame))


def memory_markers(memory: list[ProtoObject], stamp: Time, frame: str = FIXED_FRAME) -> MarkerArray:
    """A ball for each proto-object: wider when less certain, fainter when older."""
    markers = [Marker(action=Marker.DELETEALL)]
    for thing in memory:
        ball = Marker(ns="proto_objects", id=thing.id, type=Marker.SPHERE)
        ball.header.frame_id, ball.header.stamp = frame, stamp
        place, size, colour = ball.pose.position, ball.scale, ball.color
        place.x, place.y, place.z = map(float, thing.position)
        size.x = size.y = size.z = SMALLEST_DIAMETER + 2.0 * thing.sigma
        saturation = float(thing.hue != NO_HUE)
        colour.r, colour.g, colour.b = colorsys.hsv_to_rgb(thing.hue % 360 / 360, saturation, 0.9)
        colour.a = 1 / (1 + thing.age / STEPS_TO_HALF_OPACITY)
        markers.append(ball)
    return MarkerArray(markers=markers)
