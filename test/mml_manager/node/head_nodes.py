"""Plain rclpy nodes that know nothing of the arbiter: `head FILE`, or `look FILE NAME`.

Each notes what happens to it in FILE, a line at a time.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

import rclpy
from control_msgs.action import PointHead
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import ExternalShutdownException, MultiThreadedExecutor


def head(node, note):
    """It runs whatever it gets side by side. A goal takes `target.point.x` seconds."""

    def move(handle):
        name, ends = handle.request.pointing_frame, time.monotonic() + handle.request.target.point.x
        note("start", name)
        while time.monotonic() < ends and not handle.is_cancel_requested and rclpy.ok():
            handle.publish_feedback(PointHead.Feedback(pointing_angle_error=0.25))
            time.sleep(0.05)
        is_cancelled = handle.is_cancel_requested
        note("cancel" if is_cancelled else "end", name)
        handle.canceled() if is_cancelled else handle.succeed()
        return PointHead.Result()

    ActionServer(
        node,
        PointHead,
        "point_head",
        move,
        goal_callback=lambda goal: GoalResponse(1 + (goal.target.point.x >= 0)),
        cancel_callback=lambda _: CancelResponse.ACCEPT,
        callback_group=ReentrantCallbackGroup(),
    )
    rclpy.spin(node, MultiThreadedExecutor(4))


def look(node, note, name):
    """It waits for the server and then for each result, with no time limit."""

    def answer_to(future):
        rclpy.spin_until_future_complete(node, future)
        return future.result()

    client = ActionClient(node, PointHead, "point_head")
    endless = Path(sys.argv[2]).with_suffix(".endless")  # the test asks for one such goal
    while True:
        client.wait_for_server()
        goal, feedback = PointHead.Goal(pointing_frame=name), []
        goal.target.point.x = 0.1
        if endless.exists():
            endless.unlink()
            goal.target.point.x, goal.pointing_frame = 1000.0, f"{name}-endless"
        handle = answer_to(client.send_goal_async(goal, feedback.append))
        if handle.accepted:
            status = answer_to(handle.get_result_async()).status
            errors = {each.feedback.pointing_angle_error for each in feedback}
            note({4: "succeeded", 5: "cancelled", 6: "aborted"}[status], *errors)
        else:
            note("rejected")
            time.sleep(0.1)


if __name__ == "__main__":
    rclpy.init()
    role, file, *names = rclpy.utilities.remove_ros_args()[1:]
    node = rclpy.create_node(names[0] if names else role, start_parameter_services=False)
    with (
        Path(file).open("a", buffering=1) as notes,
        suppress(KeyboardInterrupt, ExternalShutdownException),
    ):
        globals()[role](node, lambda *words: notes.write(" ".join(map(str, words)) + "\n"), *names)
