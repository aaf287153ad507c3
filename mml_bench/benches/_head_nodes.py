"""A plain rclpy action server and client: `head ACTION...`, or `client NAME`.

control_msgs has no wheel, so they use test_msgs' NestedMessage, which has more fields than
PointHead.
"""

import sys
import time
from contextlib import suppress
from typing import Any

import rclpy
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import String
from test_msgs.action import NestedMessage as Look

SECONDS_OF_A_LOOK = 0.2
SUCCESSES = "/successes"


def goal_of(seconds: float) -> Any:
    goal = Look.Goal()
    goal.nested_field.float64_value = seconds
    return goal


def head(node: Node, *actions: str) -> None:
    """Each result holds the monotonic nanoseconds at which its goal arrived, and then ended."""
    arrived = 0

    def admit(_goal: Any) -> Any:
        nonlocal arrived
        arrived = time.monotonic_ns()
        return GoalResponse.ACCEPT

    async def move(handle: Any) -> Any:
        result, there = Look.Result(), Future()
        result.nested_field.int64_value = arrived
        timer = node.create_timer(
            handle.request.nested_field.float64_value, lambda: there.set_result(None)
        )
        handle.publish_feedback(Look.Feedback())
        await there
        node.destroy_timer(timer)
        handle.canceled() if handle.is_cancel_requested else handle.succeed()
        result.nested_field.uint64_value = time.monotonic_ns()
        return result

    for action in actions:
        keys: Any = {"goal_callback": admit, "cancel_callback": lambda _: CancelResponse.ACCEPT}
        ActionServer(node, Look, action, move, result_timeout=10, **keys)
    rclpy.spin(node)


def client(node: Node, name: str) -> None:
    """It waits for the server and for each result with no time limit, and announces successes."""

    def answer_to(future: Future) -> Any:
        rclpy.spin_until_future_complete(node, future)
        return future.result()

    looks = ActionClient(node, Look, f"/{name}/look")
    successes = node.create_publisher(String, SUCCESSES, 10)
    while looks.wait_for_server():
        handle = answer_to(looks.send_goal_async(goal_of(SECONDS_OF_A_LOOK)))
        if not handle.accepted:
            time.sleep(SECONDS_OF_A_LOOK)
        elif answer_to(handle.get_result_async()).status == GoalStatus.STATUS_SUCCEEDED:
            successes.publish(String(data=name))


if __name__ == "__main__":
    role, *names = sys.argv[1:]
    rclpy.init(args=[])
    # After Ctrl-C, rclpy's calls fail with a RuntimeError, and its futures have no result.
    with suppress(KeyboardInterrupt, ExternalShutdownException, RuntimeError, AttributeError):
        (head if role == "head" else client)(Node(role if role == "head" else names[0]), *names)
