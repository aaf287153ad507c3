"""Locks, stops and warnings on a live graph, while nodes come, go, crash and are suspended."""

import random
import signal
from itertools import product

import psutil
import pytest
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rcl_interfaces.msg import Log
from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from std_msgs.msg import Bool, Float64MultiArray, Int32, String

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
EVERY_QOS = [
    QoSProfile(depth=1, reliability=reliability, durability=durability, deadline=deadline)
    for reliability, durability, deadline in product(
        (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT),
        (DurabilityPolicy.VOLATILE, DurabilityPolicy.TRANSIENT_LOCAL),
        (Duration(), Duration(seconds=60)),
    )
]
GO, STOP = Twist(linear=Vector3(x=0.5)), Twist()
PAUSE = {"pause": {"topic": "pause"}}
# The arbiter, with a plain subscriber that counts the lock's publishers after the first.
BESIDE_A_PLAIN_SUBSCRIBER = """
import sys, threading, rclpy
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from std_msgs.msg import Bool, Int32
from mml_bringup.cli import main
from mml_manager.node.arbiter_node import ArbiterNode
namespace, spin = sys.argv.pop(1), ArbiterNode.spin
def spin_beside(*arguments):
    node = rclpy.create_node("plain", namespace=namespace)
    known = node.create_publisher(Int32, "known", QoSProfile(depth=1, durability=1))
    count = lambda event: known.publish(Int32(data=event.total_count - 1))
    events = SubscriptionEventCallbacks(matched=count)
    node.create_subscription(Bool, "pause", id, qos_profile_sensor_data, event_callbacks=events)
    threading.Thread(target=rclpy.spin, args=[node], daemon=True).start()
    spin(*arguments)
ArbiterNode.spin = spin_beside
main()
"""


def resource(name, **keys):
    return {"output": name, "modules": {"nav": {"topic": f"nav/{name}"}}, **keys}


def test_a_lock_outlives_a_crash_and_no_older_message_releases_it(graph):
    graph.write(resources={"base": resource("cmd_vel", locks=PAUSE)})
    graph.node.create_publisher(Bool, "pause", LATCHED).publish(Bool(data=False))
    graph.stream("nav/cmd_vel", GO)
    sent, arbiter = graph.listen("cmd_vel", Twist), graph.arbitrate()
    graph.more(sent, 1)
    button = graph.node.create_publisher(Bool, "pause", 1)
    # DDS may match the publisher before the subscriber, and then loses a single message.
    pressing = graph.node.create_timer(0.2, lambda: button.publish(Bool(data=True)))
    graph.until(lambda: sent[-1] == STOP and list(graph.folder.glob("**/engaged-locks/*")))
    pressing.cancel()
    arbiter.kill()
    arbiter.wait()
    sent.clear()
    arbiter = graph.arbitrate()
    graph.shows("base", "message", f"ros2 topic pub --once {graph.namespace}/pause std_msgs")
    graph.shows("base", "nav.state", "lock pause is engaged")
    graph.until(lambda: STOP in sent)  # since a crash may leave a command standing
    arbiter.terminate()
    arbiter.wait()
    graph.file = graph.file.rename(graph.folder / "moved.yaml")
    graph.arbitrate()
    graph.logs(Log.WARN, "If you moved or copied the file")
    graph.shows("base", "nav.state", "lock pause is engaged")
    assert GO not in sent
    button.publish(Bool(data=False))
    graph.more(sent, 1, GO.__eq__)
    graph.until(lambda: not list(graph.folder.glob("**/engaged-locks/*")))
    graph.shows("", "level", "OK")


def test_500_publishers_come_and_go_and_no_lock_message_is_lost(graph):
    others = [f"m{number}" for number in range(5)]
    modules = {"nav": {"topic": "nav", "timeout": 3600}}
    modules |= {name: {"topic": name} for name in others}
    graph.write(resources={"base": resource("cmd_vel", locks=PAUSE, modules=modules, period=3600)})
    graph.stream("nav", GO, period=0.2)
    for name in others:
        graph.node.create_publisher(Twist, name, 10)
    grants = graph.listen("arbiter/base/grant", String, LATCHED)
    latched = graph.node.create_publisher(Bool, "pause", LATCHED)
    latched.publish(Bool(data=False))
    known = graph.listen("known", Int32, LATCHED)
    arbiter = graph.python(
        "-c", BESIDE_A_PLAIN_SUBSCRIBER, graph.namespace, "arbitrate", graph.file
    )
    graph.until(lambda: known)
    graph.until(lambda: grants and grants[-1].data)
    graph.node.destroy_publisher(latched)
    choose, present = random.Random(0).choice, []
    quiet = PublisherEventCallbacks(use_default_callbacks=False)
    for number in range(500):
        engaged = number % 2 == 0
        lock, module = (
            graph.node.create_publisher(kind, topic, choose(EVERY_QOS), event_callbacks=quiet)
            for kind, topic in [(Bool, "pause"), (Twist, choose(others))]
        )
        # Each message is sent once, as soon as a subscriber in the arbiter's process would get it.
        graph.until(lambda number=number: known and known[-1].data > number)
        lock.publish(Bool(data=engaged))
        graph.until(lambda engaged=engaged: (grants[-1].data == "") == engaged)
        graph.node.destroy_publisher(lock)
        present.append(module)
        if len(present) > 3:
            graph.node.destroy_publisher(present.pop(0))
    assert arbiter.poll() is None


def test_stops_go_out_on_ctrl_z_and_ctrl_backslash_and_fit_their_type(graph):
    resources = {
        "base": resource("cmd_vel"),
        "wheels": resource("speeds", stop={"data": [0, 0]}),
        "neck": resource("angles", stop="none"),
        "unsure": resource("numbers"),
        "unstamped": resource("twists"),
    }
    graph.write(resources=resources)
    command = TwistStamped(twist=GO)
    command.header.stamp.sec = graph.node.get_clock().now().to_msg().sec + 3600
    graph.stream("nav/cmd_vel", command)
    base, arrays = graph.listen("cmd_vel", TwistStamped), {}
    graph.stream("nav/twists", TwistStamped(twist=GO))
    unstamped = graph.listen("twists", TwistStamped)
    for topic in ("speeds", "angles", "numbers"):
        graph.stream(f"nav/{topic}", Float64MultiArray(data=[1.0, 1.0]))
        arrays[topic] = graph.listen(topic, Float64MultiArray)
    arbiter = graph.arbitrate()
    graph.logs(Log.ERROR, "could be a position or a velocity")
    for key in (signal.SIGTSTP, signal.SIGQUIT):
        for heard in (base, unstamped, arrays["speeds"], arrays["angles"]):
            graph.more(heard, 2)
        arbiter.send_signal(key)
        graph.until(lambda: base[-1].twist == STOP and not any(arrays["speeds"][-1].data))
        assert base[-1].header.stamp.sec >= command.header.stamp.sec
        graph.until(lambda: unstamped[-1].twist == STOP)
        assert unstamped[-1].header.stamp.sec == 0  # ours might be old by the controller's clock
        if key == signal.SIGTSTP:
            graph.until(lambda: psutil.Process(arbiter.pid).status() == psutil.STATUS_STOPPED)
            arbiter.send_signal(signal.SIGCONT)
    assert arbiter.wait(90) == 0
    assert all(message.data[0] == 1 for message in arrays["angles"]) and not arrays["numbers"]


def test_what_is_wrong_on_the_graph_is_named_and_our_own_topics_never_join(graph):
    name = graph.namespace[1:]  # the patterns are absolute, so this keeps them apart
    resources = {
        "base": resource("cmd_vel", locks={"pause": {"topic": "puase"}}),
        "head": {"output": "look_at", "discover": f"/*/{name}"},
    }
    graph.write(resources=resources)
    for sender in ("recorded", "mml", "replay", "sim_0123abcd", "faces"):
        graph.stream(f"/{sender}/{name}", GO)
    graph.listen(f"/listener/{name}", Twist)
    graph.node.create_publisher(Bool, "pause", 1)
    graph.node.create_publisher(Twist, "cmd_vel", 1)
    graph.listen("cmd_vel", Twist, QoSProfile(depth=1, deadline=Duration(seconds=0.2)))
    graph.arbitrate()
    for level, text in [
        (Log.ERROR, "{0}/user publishes {0}/cmd_vel too"),
        (Log.ERROR, "user gets nothing from {0}/cmd_vel: it asks for a deadline of 0.2 s"),
        (Log.WARN, "nobody publishes {0}/puase, the topic of lock pause. Did you mean {0}/pause?"),
        (Log.WARN, "nobody publishes {0}/nav/cmd_vel"),
    ]:
        graph.logs(level, text.format(graph.namespace))
        graph.shows("base", "message", text.format(graph.namespace))
    assert graph.statuses["base"]["level"] == graph.statuses[""]["level"] == "ERROR"
    graph.shows("head", "winner", "faces")
    assert [key for key in graph.statuses["head"] if key.endswith(".state")] == ["faces.state"]


@pytest.fixture
def served_graph(discovery_server, request):
    return request.getfixturevalue("graph")


def test_it_relays_under_a_discovery_server(served_graph):
    served_graph.write(resources={"base": resource("cmd_vel")})
    served_graph.stream("nav/cmd_vel", GO, qos_profile_sensor_data)
    sent = served_graph.listen("cmd_vel", Twist)
    served_graph.arbitrate()
    served_graph.more(sent, 5, GO.__eq__)


def test_nothing_passes_a_lock_that_was_engaged_while_the_arbiter_hung(graph):
    worker = {"input": "in", "output": "out", "cost": 0.001}
    graph.write(resources={"cpu": {"budget": 1, "locks": PAUSE, "modules": {"a": worker}}})
    button = graph.node.create_publisher(Bool, "pause", LATCHED)
    button.publish(Bool(data=False))
    graph.stream("in", Int32())
    sent, arbiter = graph.listen("out", Int32), graph.arbitrate()
    graph.more(sent, 3)
    arbiter.send_signal(signal.SIGSTOP)
    graph.more(graph.listen("in", Int32), 40)  # over a second
    button.publish(Bool(data=True))
    sent.clear()
    arbiter.send_signal(signal.SIGCONT)
    graph.shows("cpu", "reason", "lock pause is engaged")
    assert len(sent) <= 1  # it may have been stopped as it sent one
