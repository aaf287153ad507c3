"""Turns a function of one image into a node that the arbiter can schedule."""

from collections.abc import Callable, Iterable, Sequence

from geometry_msgs.msg import PointStamped, Pose, PoseArray
from rclpy.node import Node
from sensor_msgs.msg import Image

from mml_core.errors import MmlError
from mml_core.interrupts import stop_requests
from mml_core.records import Pixels
from mml_ros.images import decode_image
from mml_ros.spinning import ros_context, spin

Detector = Callable[[Pixels], Iterable[Sequence[float]]]


def run_module(name: str, detect: Detector) -> None:
    """Makes a function a ROS node, and runs it until Ctrl-C.

    The node reads NAME/image. It answers every image on NAME/detections, and asks to look at the
    first point, if there is one, on NAME/look_at.

    Args:
        name: The node's NAME.
        detect: Takes BGR pixels and returns points, as (x, y) or (x, y, z).
    """
    with stop_requests() as stop, ros_context():
        node = Node(name)
        detections = node.create_publisher(PoseArray, "~/detections", 10)
        targets = node.create_publisher(PointStamped, "~/look_at", 10)

        def answer(image: Image) -> None:
            try:
                pixels = decode_image(image)
            except MmlError as error:
                node.get_logger().warning(f"Left out a frame: {error}", throttle_duration_sec=5)
                pixels = None
            poses = [] if pixels is None else [_pose_at(*point) for point in detect(pixels)]
            detections.publish(PoseArray(header=image.header, poses=poses))
            if poses:
                targets.publish(PointStamped(header=image.header, point=poses[0].position))

        node.create_subscription(Image, "~/image", answer, 1)
        spin([node], stop.is_set)
        node.destroy_node()


def _pose_at(x: float, y: float, z: float = 0.0) -> Pose:
    pose = Pose()
    pose.position.x, pose.position.y, pose.position.z = float(x), float(y), float(z)
    return pose
