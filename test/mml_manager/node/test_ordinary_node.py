"""The arbiter as a launch file starts it, with its parameters' services."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from geometry_msgs.msg import Twist, Vector3
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.parameter_client import AsyncParameterClient
from rosgraph_msgs.msg import Clock

from mml_manager.gate.loading import load_config

ROOT = Path(__file__).parents[3]
FILE = """\
/**:
  ros__parameters: {wheels: 4}
arbiter:
  ros__parameters:
    resources:
      base:
        output: cmd_vel_out
        stop: {}
        modules:
          safety: &urgent {topic: safety_vel, override: true}
          joy: {<<: *urgent, topic: joy_vel}
          nav: {topic: nav_vel}
      cpu:
        budget: 0.5
        modules:
          people: {input: image, output: people/image, cost: 0.1, max_wait: 1.0}
"""
LAUNCH = """\
from launch import LaunchDescription
from launch_ros.actions import Node, SetParameter

def generate_launch_description():
    return LaunchDescription([SetParameter("use_sim_time", True), Node(
        package="mml_attention", executable="arbiter", name="boss", namespace={namespace!r},
        parameters=[{file!r}, {{"resources.cpu.budget": 0.4, "resources.base.order": ["safety"]}}],
        remappings=[("cmd_vel_out", "cmd_vel"), ("/clock", "clock")],
    )])
"""


@pytest.fixture
def executable(graph, monkeypatch):
    """The script of setup.py's entry point, where colcon would put it."""
    module, function = re.search(
        r'"arbiter = (.*?):(.*?)"', (ROOT / "setup.py").read_text()
    ).groups()
    script = graph.folder / "lib/mml_attention/arbiter"
    marker = graph.folder / "share/ament_index/resource_index/packages/mml_attention"
    for path in (script, marker):
        path.parent.mkdir(parents=True)
        path.write_text(f"#!{sys.executable}\nfrom {module} import {function}\n{function}()\n")
    script.chmod(0o755)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(graph.folder), prepend=":")
    graph.file.write_text(FILE)
    return script


def relays(graph):
    sent = graph.listen("cmd_vel", Twist)
    graph.stream("clock", Clock())
    graph.stream("nav_vel", Twist(linear=Vector3(x=1.0)))
    graph.more(sent, 1, lambda each: each.linear.x == 1.0)


def test_it_takes_ros_arguments_shows_its_keys_and_lets_two_be_set(graph, executable):
    rules = [f"__ns:={graph.namespace}", "__node:=boss", "cmd_vel_out:=cmd_vel", "/clock:=clock"]
    keys = ["-p", "use_sim_time:=true", "-p", "resources.cpu.budget:=0.4"]
    remaps = [each for rule in rules for each in ("-r", rule)]
    graph.start(executable, "--ros-args", "--params-file", graph.file, *keys, *remaps)
    relays(graph)
    client = AsyncParameterClient(graph.node, "boss")
    graph.until(client.services_are_ready)

    def answer(future):
        graph.until(future.done)
        return future.result()

    def refusal(values):
        changes = [Parameter(f"resources.{key}", value=value) for key, value in values.items()]
        return answer(client.set_parameters_atomically(changes)).result.reason

    importance = "base.modules.nav.importance"
    assert not refusal({importance: 3, "cpu.budget": 0.25})
    assert "cannot be promised" in refusal({importance: 9.0, "cpu.budget": 0.05})
    assert "cpu.budget: it should be" in refusal({"cpu.budget": -1.0})
    assert "number" in refusal({"cpu.budget": "much"})
    assert "not deleted" in refusal({"cpu.budget": None})
    assert "read-only" in refusal({"base.output": "elsewhere"})
    assert "declared" in refusal({"cpu.budgte": 1.0})
    graph.shows("cpu", "budget", "0.25")
    names = answer(client.list_parameters()).result.names
    values = map(parameter_value_to_python, answer(client.get_parameters(names)).values)
    dump = {"boss": {"ros__parameters": dict(zip(names, values, strict=True))}}
    graph.file.write_text(yaml.dump(dump))
    config = load_config(graph.file).config
    base = config.resources["base"]
    assert (config.use_sim_time, config.resources["cpu"].budget) == (True, 0.25)
    assert (list(base.modules), base.stop) == (["safety", "joy", "nav"], {})
    assert base.modules["nav"].importance == 3
    assert graph.node.count_subscribers(f"{graph.namespace}/clock") == 1


@pytest.mark.skipif(
    not (shutil.which("ros2") and find_spec("launch_ros") and find_spec("rosidl_runtime_py")),
    reason="needs a ROS distro's `ros2 launch` and `ros2 param`",
)
def test_ros2_launch_starts_it_and_ros2_param_sets_and_dumps(graph, executable):
    launch = graph.folder / "robot.launch.py"
    launch.write_text(LAUNCH.format(namespace=graph.namespace, file=str(graph.file)))
    graph.start("ros2", "launch", launch)
    relays(graph)

    def param(verb, *arguments):
        command = ["ros2", "param", verb, "--no-daemon", "--timeout", "60"]
        command += [f"{graph.namespace}/boss", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=90).stdout

    assert "successful" in param("set", "resources.base.modules.nav.importance", "3")
    (dump := graph.folder / "dump.yaml").write_text(param("dump"))
    loaded = load_config(dump)
    base, cpu = loaded.config.resources.values()
    assert (loaded.full_name, loaded.config.use_sim_time) == (f"{graph.namespace}/boss", True)
    assert (cpu.budget, base.modules["nav"].importance) == (0.4, 3)
    assert list(base.modules) == ["safety", "joy", "nav"]
