"""Real rclpy clients and servers, of really compiled types, on both sides of the arbiter."""

import signal
import time
from pathlib import Path

import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration, Time
from rclpy.action import ActionClient, ActionServer, CancelResponse
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from rclpy.task import Future
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mml_manager.gate.loading import load_config
from mml_manager.node.action_names import action_mistakes
from mml_manager.node.trajectories import duration_of, postpone

pytestmark = pytest.mark.usefixtures("detector_messages")

NODES = Path(__file__).with_name("head_nodes.py")
CLIENTS = ("faces", "sounds", "floor")
PARTS = ("send_goal", "get_result", "cancel_goal", "feedback", "status")
LATCHED = QoSProfile(depth=1, durability=1)


def trajectory(seconds, name="nod", stamp=None):
    end = JointTrajectoryPoint(time_from_start=Duration(sec=int(seconds), nanosec=0))
    end.time_from_start.nanosec = round(seconds % 1 * 1e9)
    made = JointTrajectory(joint_names=[name], points=[end])
    made.header.stamp = stamp or Time()
    return made


def seconds_of(stamp):
    return stamp.sec + stamp.nanosec / 1e9


class Robot:
    """A head and its clients, each a process, which note what happens to them in files."""

    def __init__(self, graph):
        self.graph, self.running = graph, {}

    def start(self, name):
        remaps = [f"point_head/_action/{p}:={name}/point_head/_action/{p}" for p in PARTS]
        role = ["head", self._file(name)] if name == "head" else ["look", self._file(name), name]
        rules = [f"__ns:={self.graph.namespace}", *(remaps if name != "head" else [])]
        options = [word for rule in rules for word in ("-r", rule)]
        self.running[name] = self.graph.python(NODES, *role, "--ros-args", *options)

    def kill(self, name):
        self.running[name].kill()
        self.running[name].wait()

    def notes(self, name):
        return self._file(name).read_text().splitlines() if self._file(name).exists() else []

    def next(self, text, *names):
        """A function that waits until each has noted the text, from this call on."""
        before = {name: len(self.notes(name)) for name in names}
        return lambda: self.graph.until(
            lambda: all(any(text in n for n in self.notes(name)[before[name] :]) for name in names)
        )

    def begins_endless_goal(self, name):
        """Returns a function that waits until the head has noted its cancel."""
        begun, cancelled = (
            self.next(f"{what} {name}-endless", "head") for what in ("start", "cancel")
        )
        self._file(name).with_suffix(".endless").touch()
        begun()
        return cancelled

    def _file(self, name):
        return self.graph.folder / f"{name}.txt"


def most_at_once(notes):
    running = most = 0
    for note in notes:
        running += 1 if note.startswith("start") else -1
        most = max(most, running)
    return most


def answer_to(graph, future):
    graph.until(future.done)
    return future.result()


def mistakes(graph):
    file = load_config(graph.file)
    resolved = graph.node.resolve_topic_name
    return "\n".join(action_mistakes(graph.node, file.config, file.full_name, resolved))


def test_three_unchanged_clients_share_a_head_through_locks_and_deaths(graph):
    from control_msgs.action import PointHead

    modules = {name: {"action": f"{name}/point_head"} for name in (*CLIENTS, "joy")}
    modules["joy"]["override"] = True
    locks = {"pause": {"topic": "pause", "spares": ["joy"]}}
    head = {"action": "point_head", "modules": modules, "locks": locks, "max_hold": 1000.0}
    graph.write(resources={"head": head})
    pause = graph.node.create_publisher(Bool, "pause", LATCHED)
    pause.publish(Bool(data=False))
    robot, arbiter = Robot(graph), graph.arbitrate()
    joy = ActionClient(graph.node, PointHead, "joy/point_head")

    def operate(seconds):
        goal = PointHead.Goal(pointing_frame="joy")
        goal.target.point.x = seconds
        graph.until(joy.server_is_ready)
        return answer_to(graph, joy.send_goal_async(goal))

    def status_of(handle):
        return answer_to(graph, handle.get_result_async()).status

    # The type is unknown, and the clients wait, until the head appears.
    for name in CLIENTS:
        robot.start(name)
    graph.shows("head", "message", "nobody serves")
    assert "resources.head.action: nobody serves" in mistakes(graph)
    assert not joy.server_is_ready()
    robot.start("head")
    robot.next("succeeded 0.25", *CLIENTS)()  # with the head's feedback
    graph.until(lambda: not mistakes(graph))

    # An override preempts, and the head's own rejection reaches the client.
    cancelled, aborted = robot.begins_endless_goal("faces"), robot.next("aborted", "faces")
    assert status_of(operate(0.1)) == GoalStatus.STATUS_SUCCEEDED
    cancelled()
    aborted()
    assert status_of(operate(-1.0)) == GoalStatus.STATUS_ABORTED

    # A lock cancels at the head, turns all clients away, and spares the operator.
    cancelled, rejected = robot.begins_endless_goal("sounds"), robot.next("rejected", *CLIENTS)
    pause.publish(Bool(data=True))
    cancelled()
    rejected()
    seen, started = len(robot.notes("head")), robot.next("start joy", "head")
    handle = operate(1000.0)
    started()
    assert answer_to(graph, handle.cancel_goal_async()).goals_canceling
    assert status_of(handle) == GoalStatus.STATUS_CANCELED
    assert robot.notes("head")[seen:] == ["start joy", "cancel joy"]
    pause.publish(Bool(data=False))
    robot.next("succeeded", *CLIENTS)()
    assert most_at_once(robot.notes("head")) == 1

    # A client dies and returns, and then the head does, in the middle of a goal.
    robot.kill("floor")
    robot.next("succeeded", "faces", "sounds")()
    robot.start("floor")
    robot.next("succeeded", *CLIENTS)()
    robot.begins_endless_goal("floor")
    aborted = robot.next("aborted", "floor")
    robot.kill("head")
    robot.start("head")
    aborted()
    robot.next("succeeded", *CLIENTS)()

    # Shutdown cancels and answers. The same clients go on with the next arbiter.
    cancelled, aborted = robot.begins_endless_goal("faces"), robot.next("aborted", "faces")
    arbiter.send_signal(signal.SIGINT)
    cancelled()
    aborted()
    graph.until(lambda: arbiter.poll() is not None)
    assert arbiter.returncode == 0
    arbiter = graph.arbitrate()
    robot.next("succeeded", *CLIENTS)()

    # After kill -9, the next arbiter cancels the goal that was left running.
    cancelled = robot.begins_endless_goal("sounds")
    arbiter.kill()
    arbiter.wait()
    graph.arbitrate()
    cancelled()


def test_trajectories_run_to_their_end_once_and_a_refused_cancel_is_an_error(graph):
    from control_msgs.action import FollowJointTrajectory as Follow

    names = ("nod", "shake")
    graph.write(
        resources={
            "neck": {
                "action": "follow",
                "max_hold": 1000.0,
                "locks": {"pause": {"topic": "pause"}},
                "modules": {name: {"action": f"{name}/follow"} for name in names},
            },
            "arm": {
                "output": "arm",
                "stop": "none",
                "modules": {name: {"topic": f"{name}/arm"} for name in names},
            },
        }
    )
    node, received, feedback = graph.node, [], []
    pause = node.create_publisher(Bool, "pause", LATCHED)
    pause.publish(Bool(data=False))

    async def follow(handle):
        received.append((handle.request.trajectory, Future()))
        feeding = node.create_timer(0.05, lambda: handle.publish_feedback(Follow.Feedback()))
        await received[-1][1]
        feeding.cancel()
        handle.succeed()
        return Follow.Result(error_string="from the server")

    ActionServer(
        node,
        Follow,
        "follow",
        follow,
        cancel_callback=lambda _: CancelResponse.REJECT,
        feedback_pub_qos_profile=qos_profile_sensor_data,
    )
    clients = {name: ActionClient(node, Follow, f"{name}/follow") for name in names}
    senders = {name: node.create_publisher(JointTrajectory, f"{name}/arm", 10) for name in names}
    arm = graph.listen("arm", JointTrajectory)
    graph.arbitrate()
    graph.until(lambda: all(client.server_is_ready() for client in clients.values()))
    graph.until(lambda: all(sender.get_subscription_count() for sender in senders.values()))
    graph.until(lambda: node.count_publishers("arm"))
    graph.shows("arm", "level", "OK")

    def send(name, stamp=None):
        goal = Follow.Goal(trajectory=trajectory(3.0, name, stamp))
        return answer_to(graph, clients[name].send_goal_async(goal, feedback.append))

    # By action and by topic, the second waits for the first, and starts that much later.
    nod, began = send("nod"), time.time()
    senders["nod"].publish(trajectory(1.5, "nod"))
    graph.until(lambda: arm and received)
    stamp = node.get_clock().now().to_msg()
    senders["shake"].publish(trajectory(0.1, "shake", stamp))
    shake = send("shake", stamp)
    graph.until(lambda: len(arm) == 2)
    assert seconds_of(arm[1].header.stamp) > began + 1.0 and len(received) == 1
    graph.until(lambda: feedback)  # though the server sends it as best effort
    received[0][1].set_result(None)
    result = answer_to(graph, nod.get_result_async())
    assert (result.status, result.result.error_string) == (4, "from the server")
    graph.until(lambda: len(received) == 2)
    assert seconds_of(received[1][0].header.stamp) > began + 1.0

    # A goal that is cancelled while it waits never reaches the server.
    withdrawn = send("nod")
    withdrawn.cancel_goal_async()
    assert answer_to(graph, withdrawn.get_result_async()).status == GoalStatus.STATUS_CANCELED

    # Nor does one whose client leaves while it waits for the result.
    send("nod").get_result_async()
    graph.shows("neck", "nod.state", "lost to shake")
    clients["nod"].destroy()
    graph.shows("neck", "nod.state", "dropped")

    pause.publish(Bool(data=True))
    result = answer_to(graph, shake.get_result_async())
    assert (result.status, result.result.error_code) == (6, Follow.Result.INVALID_GOAL)
    assert result.result.error_string == "lock pause is engaged"
    graph.shows("neck", "message", "the server refuses to cancel a goal of shake")
    assert graph.statuses["neck"]["level"] == "ERROR"
    received[1][1].set_result(None)
    graph.shows("neck", "level", "OK")
    assert [each.joint_names for each in arm] == [["nod"], ["shake"]] and len(received) == 2

    ActionClient(node, Follow, "follow")
    graph.shows("neck", "message", "is a client of")
    assert "past the arbiter and its locks" in mistakes(graph)


def test_a_duration_is_read_from_any_type_and_only_a_start_is_postponed():
    from control_msgs.action import FollowJointTrajectory, PointHead

    now = Time(sec=100)
    goals = [
        FollowJointTrajectory.Goal(trajectory=trajectory(2.5, stamp=Time(sec=s)))
        for s in (0, 99, 101, 10**9)
    ]
    assert [duration_of(goal, now, 10.0) for goal in goals] == [2.5, 2.5, 3.5, 12.5]
    look = PointHead.Goal(min_duration=Duration(sec=1))
    look.target.header.stamp = Time(sec=99)
    assert [
        duration_of(each, now, 10.0) for each in (look, PointHead.Goal(), JointTrajectory())
    ] == [1, 0, 0]
    for goal in (*goals, look):
        postpone(goal, 1.5)
    assert [seconds_of(goal.trajectory.header.stamp) for goal in goals[:3]] == [0, 100.5, 102.5]
    assert look.target.header.stamp == Time(sec=99)
