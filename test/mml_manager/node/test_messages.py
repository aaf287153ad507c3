from array import array

import pytest
from geometry_msgs.msg import Point, PointStamped, Pose, PoseArray
from sensor_msgs.msg import RegionOfInterest
from std_msgs.msg import String
from visualization_msgs.msg import Marker, MarkerArray

from mml_core.errors import MmlError
from mml_core.records import Observation
from mml_manager.node.messages import points_in, stop_message
from mml_ros.codecs import ObservationsCodec

POINT = Point(x=1.0, y=2.0)


def cloud():
    codec = ObservationsCodec()
    codec.fill([Observation(1.0, 2.0, 0.0)], codec.messages[0])
    return codec.messages[0]


@pytest.mark.parametrize(
    "message",
    [
        PointStamped(point=POINT),
        PoseArray(poses=[Pose(position=POINT)]),
        MarkerArray(markers=[Marker(pose=Pose(position=POINT))]),
        RegionOfInterest(width=2, height=4),
        cloud(),
    ],
    ids=lambda message: type(message).__name__,
)
def test_places_are_found_in_the_usual_messages(message):
    assert points_in(message) == [(1, 2, 0)]


def test_a_message_without_places_or_cut_short_has_none():
    short = cloud()
    short.data = array("B", [0])
    assert points_in(String(data="x")) == points_in(short) == []


def test_only_a_velocity_has_a_stop_by_default():
    assert stop_message("geometry_msgs/msg/TwistStamped", None).twist.linear.x == 0
    assert stop_message("geometry_msgs/msg/PointStamped", None) is None


def test_a_stop_takes_integers_lists_and_nested_messages():
    assert (
        stop_message("geometry_msgs/msg/PointStamped", {"point": {"x": 1, "y": 2}}).point == POINT
    )
    joints = stop_message("sensor_msgs/msg/JointState", {"name": ["pan"], "velocity": [0]})
    assert (joints.name, list(joints.velocity)) == (["pan"], [0.0])
    poses = stop_message("geometry_msgs/msg/PoseArray", {"poses": [{"position": {"x": 1, "y": 2}}]})
    assert poses.poses == [Pose(position=POINT)]


@pytest.mark.parametrize("fields", [{"point": 1}, {"point": {"x": "a"}}, {"pont": {}}])
def test_a_stop_that_does_not_fit_is_refused(fields):
    with pytest.raises(MmlError, match="stop"):
        stop_message("geometry_msgs/msg/PointStamped", fields)
