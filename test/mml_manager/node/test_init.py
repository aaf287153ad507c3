"""What `mml init` sees of a real graph, and whether its remappings work."""

import re

import rclpy
from geometry_msgs.msg import Twist
from rclpy.action import ActionClient, ActionServer
from test_msgs.action import Fibonacci

from mml_manager.drafting.from_graph import drafted
from mml_manager.gate.loading import load_config
from mml_manager.node.graph_survey import channels_of


def test_the_printed_remappings_lead_each_node_to_its_module(graph):
    def start(name, *arguments):
        options = {"namespace": graph.namespace, "context": graph.node.context}
        node = rclpy.create_node(name, cli_args=["--ros-args", *arguments], **options)
        return (
            node,
            node.create_publisher(Twist, "cmd_vel", 1),
            ActionClient(node, Fibonacci, "arm"),
        )

    def seen():
        ours = (each for each in channels_of(graph.node) if each.name.startswith(graph.namespace))
        return {each.name: each for each in ours}

    def senders(name):
        return seen()[name].senders if name in seen() else ()

    graph.listen("cmd_vel", Twist)
    server = ActionServer(graph.node, Fibonacci, "arm", print)
    started = [start(name) for name in ("nav", "teleop", "rviz2")]
    graph.until(lambda: all(senders(f"{graph.namespace}/{n}")[1:] for n in ("arm", "cmd_vel")))
    text = drafted(list(seen().values())).text
    graph.file.write_text(text)
    resources = load_config(graph.file).config.resources
    assert {name: list(each.modules) for name, each in resources.items()} == {
        "arm": ["teleop", "nav"],
        "cmd_vel": ["teleop", "nav"],
    }
    assert resources["arm"].type == "test_msgs/action/Fibonacci"
    rules = re.search(r"/nav:\n.*?or: --ros-args ([^\n]*)", text, re.S)[1]
    started.append(start("nav", *rules.split()))
    action, topic = (
        resources["arm"].modules["nav"].action,
        resources["cmd_vel"].modules["nav"].topic,
    )
    assert started[-1][1].topic_name == topic
    moved = ActionServer(graph.node, Fibonacci, action, print)
    graph.until(started[-1][2].server_is_ready)
    graph.until(lambda: senders(action) == (f"{graph.namespace}/nav",))
    for each in (server, moved, *(client for *_, client in started)):
        each.destroy()
    for node, *_ in started:
        node.destroy_node()
