"""Proto-objects as markers for RViz and Foxglove."""

import colorsys

from builtin_interfaces.msg import Time
from visualization_msgs.msg import Marker, MarkerArray

from mml_core.records import NO_HUE, ProtoObject
from mml_ros.codecs import FIXED_FRAME

SMALLEST_DIAMETER = 0.05
STEPS_TO_HALF_OPACITY = 10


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
