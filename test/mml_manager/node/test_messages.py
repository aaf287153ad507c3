import pytest
from geometry_msgs.msg import Point, Pose

from mml_core.errors import MmlError
from mml_manager.node.messages import stop_message

POINT = Point(x=1.0, y=2.0)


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


@pytest.mark.parametrize("kind", ["trajectory_msgs/msg/JointTrajectory", "nav_msgs/msg/Path"])
def test_a_route_that_a_lock_would_not_cut_needs_a_stated_stop(kind):
    with pytest.raises(MmlError, match="to the end, even under a lock"):
        stop_message(kind, None)
    assert stop_message(kind, "none") is None


@pytest.mark.parametrize("kind", ["sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"])
def test_a_stop_of_empty_lists_is_refused_since_controllers_ignore_it(kind):
    with pytest.raises(MmlError, match="empty"):
        stop_message(kind, {})
