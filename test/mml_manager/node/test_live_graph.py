"""The arbiter as a process, between real publishers and subscribers."""

import json
import signal
import time
from array import array
from functools import partial

from action_msgs.msg import GoalStatus, GoalStatusArray
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, Pose, PoseArray, Twist, TwistStamped, Vector3
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Empty, Float32

from mml_manager.node.wiring import SECONDS_FOR_DISCOVERY
from mml_ros.log.reader import Log
from mml_ros.log.records import Earnings

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STOP = Twist()


def drive(speed):
    return Twist(linear=Vector3(x=speed))


def base(modules, **keys):
    listed = {name: {"topic": f"{name}/cmd_vel", **own} for name, own in modules.items()}
    return {"base": {"output": "cmd_vel", "period": 0.05, "modules": listed, **keys}}


def test_it_forwards_stops_and_explains(graph):
    modules = {"nav": {"timeout": 60}, "joy": {"override": True}, "odd": {}, "late": {}}
    locks = {"pause": {"topic": "pause"}}
    graph.write(resources=base(modules, locks=locks, discover=f"{graph.namespace}/*/cmd_vel"))
    pause = graph.node.create_publisher(Bool, "pause", LATCHED)
    pause.publish(Bool(data=True))  # before the arbiter starts
    graph.stream("nav/cmd_vel", drive(1.0))
    graph.stream("odd/cmd_vel", TwistStamped())
    sent, decisions = (
        graph.listen("cmd_vel", Twist),
        graph.listen("arbiter/decisions", DiagnosticArray),
    )
    arbiter = graph.arbitrate()
    graph.shows("base", "nav.state", "waits: lock pause is engaged")
    graph.shows("base", "message", "odd/cmd_vel carries geometry_msgs/msg/TwistStamped, but")
    assert "/cmd_vel carries geometry_msgs/msg/Twist;" in graph.statuses["base"]["message"] + ";"
    assert graph.statuses["base"]["late.state"] == "never heard"
    assert sent == []

    pause.publish(Bool(data=False))
    assert graph.more(sent, 3) == [drive(1.0)] * 3
    joy = graph.stream("joy/cmd_vel", drive(2.0), qos_profile_sensor_data)
    lost = ("nav.state", "lost to joy: it is an override")
    graph.more(decisions, 1, lambda d: lost in [(v.key, v.value) for v in d.status[0].values])
    graph.more(sent, 1, drive(2.0).__eq__)
    joy.cancel()
    graph.stream("newcomer/cmd_vel", drive(3.0))
    graph.more(sent, 1, drive(3.0).__eq__)

    pause.publish(Bool(data=True))
    graph.more(sent, 1, STOP.__eq__)
    pause.publish(Bool(data=False))
    graph.more(sent, 1, drive(1.0).__eq__)
    arbiter.send_signal(signal.SIGINT)
    graph.until(lambda: arbiter.poll() is not None and sent[-1] == STOP)
    assert arbiter.returncode == 0


def test_locks_get_their_time_to_be_found_however_late_discovery_begins(graph):
    graph.write(resources=base({"nav": {}}, locks={"pause": {"topic": "pause"}}))
    sent = graph.listen("cmd_vel", Twist)
    diagnostics = graph.listen("/diagnostics", DiagnosticArray)
    graph.arbitrate()
    graph.more(diagnostics, 4, lambda array: array.status[0].name.startswith(graph.namespace))
    appeared = time.monotonic()
    graph.stream("pause", Bool())
    graph.stream("nav/cmd_vel", drive(1.0))
    graph.more(sent, 1)
    assert time.monotonic() - appeared > SECONDS_FOR_DISCOVERY


def test_the_stop_goes_out_when_only_a_module_of_another_type_is_left(graph):
    graph.write(resources=base({"nav": {"timeout": 3600}, "odd": {}}))
    nav = graph.node.create_publisher(Twist, "nav/cmd_vel", 10)
    timer = graph.node.create_timer(0.03, lambda: nav.publish(drive(1.0)))
    sent = graph.listen("cmd_vel", Twist)
    arbiter = graph.arbitrate()
    graph.more(sent, 1)
    graph.node.destroy_timer(timer)
    graph.node.destroy_publisher(nav)
    graph.stream("odd/cmd_vel", TwistStamped())
    graph.shows("base", "message", "TwistStamped")
    graph.listen("cmd_vel", Twist, LATCHED)
    graph.shows("base", "message", "it takes only transient_local")
    arbiter.send_signal(signal.SIGINT)
    graph.until(lambda: sent[-1] == STOP)


def test_nodes_may_return_with_another_type(graph):
    graph.write(resources=base({"nav": {}}))
    graph.arbitrate()
    for message in (drive(1.0), TwistStamped(twist=drive(2.0))):
        nav, sent = graph.node.create_publisher(type(message), "nav/cmd_vel", 10), []
        timer = graph.node.create_timer(0.03, partial(nav.publish, message))
        robot = graph.node.create_subscription(type(message), "cmd_vel", sent.append, 10)
        graph.more(sent, 1, message.__eq__)
        graph.node.destroy_timer(timer)
        graph.node.destroy_publisher(nav)
        graph.node.destroy_subscription(robot)
        graph.shows("base", "nav.state", "silent")


def test_simulated_time_may_be_missing_stand_still_or_loop(graph):
    graph.write(resources=base({"nav": {}, "joy": {"override": True}}), use_sim_time=True)
    nav = graph.stream("nav/cmd_vel", drive(1.0))
    sent = graph.listen("cmd_vel", Twist)
    graph.arbitrate("--ros-args", "-r", f"/clock:={graph.namespace}/clock")
    graph.shows("", "message", "/clock was never heard")
    assert sent == []
    graph.stream("clock", clock := Clock(), qos_profile_sensor_data)
    assert graph.more(sent, 2) == [drive(1.0)] * 2
    clock.clock.sec = 100
    graph.shows("base", "nav.grants", "2")
    clock.clock.sec = 5
    graph.more(sent, 1, STOP.__eq__)
    graph.more(sent, 1, drive(1.0).__eq__)
    graph.shows("", "time jumps", "1")
    nav.cancel()  # while the clock stands still
    graph.more(sent, 1, STOP.__eq__)


def test_frames_of_any_qos_reach_a_chain_of_modules_unchanged(graph):
    modules = {
        "people": {"input": "image", "output": "people/image", "done": "people/found"},
        "names": {"input": "people/found", "output": "names/people", "cost": 0.001},
    }
    graph.write(
        resources={"cpu": {"budget": 2, "modules": modules}}, reward={"memory": {"radius": 1}}
    )
    graph.arbitrate()
    graph.shows("cpu", "people.state", "nobody listens")
    frame = Image(height=480, width=640, data=array("B", range(256)) * 3600)
    found, frames = graph.node.create_publisher(PoseArray, "people/found", 10), []

    def detect(image):
        frames.append(image)
        found.publish(PoseArray(poses=[Pose()]))

    graph.node.create_subscription(Image, "people/image", detect, 1)
    named = graph.listen("names/people", PoseArray, qos_profile_sensor_data)
    for qos in (10, qos_profile_sensor_data):  # the camera comes late, and returns with other QoS
        camera = graph.node.create_publisher(Image, "image", qos)
        frame.step += 1
        timer = graph.node.create_timer(0.05, lambda camera=camera: camera.publish(frame))
        graph.more(frames, 2, lambda image: image.step == frame.step)
        assert frames[-1] == frame
        graph.node.destroy_timer(timer)
        graph.node.destroy_publisher(camera)
    graph.until(lambda: named and graph.statuses[""]["rewards"] != "0")
    graph.until(lambda: "people.cost" in graph.statuses["cpu"])


def test_rewards_of_each_kind_arrive_and_the_services_and_watch_answer(graph, mml):
    reward = {"topic": "reward", "success": "won", "failure": "lost", "action": "navigate_to_pose"}
    graph.write(resources=base({"nav": {}}), reward=reward, state_dir="state")
    topics = {"reward": Float32, "won": Empty, "lost": Bool}
    to = {topic: graph.node.create_publisher(kind, topic, 10) for topic, kind in topics.items()}
    goals = graph.node.create_publisher(GoalStatusArray, "navigate_to_pose/_action/status", LATCHED)
    status = GoalStatusArray(status_list=[GoalStatus(status=GoalStatus.STATUS_ABORTED)])
    goals.publish(status)
    graph.arbitrate()
    graph.until(lambda: all(publisher.get_subscription_count() for publisher in to.values()))
    graph.shows("", "message", "no reward yet")
    for topic, message in [("lost", Bool()), ("lost", Bool(data=True)), ("won", Empty())]:
        to[topic].publish(message)
    for value in (0.5, float("nan")):
        to["reward"].publish(Float32(data=value))
    graph.shows("", "rewards refused", "1")
    graph.shows("", "rewards", "3")
    status.status_list.append(GoalStatus(status=GoalStatus.STATUS_SUCCEEDED))
    status.status_list[1].goal_info.goal_id.uuid[0] = 1
    goals.publish(status)
    graph.shows("", "rewards", "4")

    assert graph.call("freeze").success
    screen = mml("watch", "--once", "--wait", 90).stdout
    assert "frozen" in screen and "never heard" in screen and "worth" in screen
    assert "rate (Hz)" in screen and "gap (s)" in screen and "since the start" in screen
    log = graph.folder / "state/log"
    graph.until(lambda: sum(row.total for row in Log(log).rows(Earnings)) == 1.5)
    assert "1 of 3 episodes ended in failure" in mml("report", log).stdout
    assert all(graph.call(service).success for service in ("resume", "save", "reset"))
    assert {path.name for path in graph.folder.glob("state/*.json")} == {"base.json", "base.1.json"}


def test_check_compares_the_file_with_the_graph(graph, mml):
    graph.write(resources=base({"nav": {}, "joy": {}, "odd": {}}, stop={"liner": {"x": 0}}))
    for topic, kind in [("nav/cmd_vel", Twist), ("joys/cmd_vel", Twist), ("cmd_vel", Twist)]:
        graph.node.create_publisher(kind, topic, 1)
    graph.node.create_publisher(PointStamped, "odd/cmd_vel", 1)
    graph.listen("cmd_vel", Twist)
    assert mml("check", graph.file).returncode == 0
    expected = [
        "joy.topic: nobody publishes /joy/cmd_vel. Did you mean /joys/cmd_vel?",
        "output: /user publishes /cmd_vel too",
        "odd.topic: it carries geometry_msgs/msg/PointStamped, but /cmd_vel carries geometry",
        "stop: Unknown field of stop 'liner'. Did you mean 'linear'?",
    ]
    for wait in (1, 2, 4, 8, 30):  # discovery can be slow on a busy machine
        checked = mml("check", graph.file, "--live", "--wait", wait)
        missing = [
            line for line in expected if line not in checked.stderr.replace(graph.namespace, "")
        ]
        if not missing:
            break
    assert (checked.returncode, missing) == (1, [])


def test_a_single_watch_shows_the_present_worth_though_nobody_else_listens(graph, mml):
    for each in list(graph.node.subscriptions):
        graph.node.destroy_subscription(each)
    graph.write(resources=base({"nav": {}}), reward={"topic": "reward"}, learner="mml", log=False)
    graph.stream("nav/cmd_vel", Twist())
    reward = graph.node.create_publisher(Float32, "reward", 10)
    sent, arbiter = graph.listen("cmd_vel", Twist), graph.arbitrate()
    graph.until(lambda: sent and reward.get_subscription_count())
    reward.publish(Float32(data=-1.0))
    graph.more(sent, 10)
    assert graph.call("freeze").success
    assert graph.call("save").success
    (saved,) = graph.folder.glob("**/base.json")
    worth = json.loads(saved.read_text())["worth"]["nav"]
    assert worth != 1 and arbiter.poll() is None and not (saved.parent / "log").exists()
    assert f" {worth:.3g} " in mml("watch", "--once", "--wait", 90).stdout
