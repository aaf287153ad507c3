"""Which message types need a `stop` in the file."""

from mml_manager.gate.config import Stop

# Their zero stands still, so it is their stop.
VELOCITIES = (
    "geometry_msgs/msg/Twist",
    "geometry_msgs/msg/TwistStamped",
    "ackermann_msgs/msg/AckermannDrive",
    "ackermann_msgs/msg/AckermannDriveStamped",
)
# A robot that gets no more of these comes to rest. Their zero would send it to the origin.
NEVER_VELOCITIES = (
    "geometry_msgs/msg/Point",
    "geometry_msgs/msg/Point32",
    "geometry_msgs/msg/PointStamped",
    "geometry_msgs/msg/Pose",
    "geometry_msgs/msg/Pose2D",
    "geometry_msgs/msg/PoseArray",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/Quaternion",
    "geometry_msgs/msg/QuaternionStamped",
    "geometry_msgs/msg/Transform",
    "geometry_msgs/msg/TransformStamped",
    "sensor_msgs/msg/CompressedImage",
    "sensor_msgs/msg/Image",
    "sensor_msgs/msg/RegionOfInterest",
    "std_msgs/msg/Bool",
    "std_msgs/msg/Empty",
    "std_msgs/msg/Header",
    "std_msgs/msg/String",
)
# A robot follows one of these to its end. No empty one stops it: joint_trajectory_controller
# rejects that, and goes on.
ROUTES = (
    "nav_msgs/msg/Path",
    "trajectory_msgs/msg/JointTrajectory",
    "trajectory_msgs/msg/MultiDOFJointTrajectory",
)


def missing_stop(type_name: str | None, stop: Stop) -> str | None:
    """The mistake, if the type's last message might keep a robot moving and `stop` is unstated."""
    if stop is not None or type_name in (None, *VELOCITIES, *NEVER_VELOCITIES):
        return None
    if "/action/" in str(type_name):  # a goal is stopped by a cancel
        return None
    if type_name in ROUTES:
        return (
            f"a robot follows its last {type_name} to the end, even under a lock. State one that "
            "replaces it as `stop`, or write `stop: none` if it may finish"
        )
    return (
        f"{type_name} could be a position or a velocity. State the message that stops the robot, "
        "as in `stop: {data: [0.0, 0.0]}`, or write `stop: none` if it rests by itself"
    )
