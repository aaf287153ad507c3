"""A scenario's arbiter is the gate of `mml arbitrate`, with the same keys and diagnostics."""

import os
import re
import signal
import subprocess
import sys

import pytest

from mml_bringup.runs import prepare
from mml_bringup.scenarios import graph_of
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import DirectLoop
from mml_manager import Arbiter
from mml_ros.network import private_environment

MML = [sys.executable, "-m", "mml_bringup.cli"]
GREEDY = "scenario: navigation\nlearner: fixed\nlearner_options: {schedule: [0]}\n"
CALL = """
import rclpy, sys
from std_srvs.srv import Trigger
rclpy.init()
node = rclpy.create_node("caller")
while not (found := [n for n, _ in node.get_service_names_and_types() if n.endswith("/freeze")]):
    rclpy.spin_once(node, timeout_sec=0.1)
client = node.create_client(Trigger, found[0])
client.wait_for_service()
while not (answer := client.call_async(Trigger.Request())).done():
    rclpy.spin_until_future_complete(node, answer, timeout_sec=3)
    if answer.done():
        break
print(found[0], answer.result().success)
"""


def prepared(tmp_path, text):
    (tmp_path / "run.yaml").write_text(text)
    return prepare(str(tmp_path / "run.yaml"), out=tmp_path / "out")


def grants_of(settings, steps=300):
    grants = []
    with DirectLoop(graph_of(settings.model_copy(update={"out": None}))) as loop:
        for _ in range(steps):
            loop.step()
            grants += [] if loop[topics.OUTCOME] else [loop[topics.GRANT]]
    return grants


def longest_wait(grants, name):
    return max(map(len, "".join("x" if grant == name else "." for grant in grants).split("x")))


def test_a_peer_runs_without_the_wait_bound(tmp_path):
    assert len(set(grants_of(prepared(tmp_path, GREEDY)))) == 1


@pytest.mark.parametrize(
    "keys",
    [
        "{resources: {gaze: {modules: {NAME: {max_wait: 4.0}}}}}",
        "{ros__parameters: {resources.head.modules.NAME.max_wait: 4}}",
    ],
)
def test_max_wait_holds_in_a_scenario(tmp_path, keys):
    settings = prepared(tmp_path, GREEDY + "arbiter: " + keys.replace("NAME", "locate_blue"))
    assert 4 <= longest_wait(grants_of(settings), "locate_blue") <= 8


def test_the_learner_may_be_named_under_arbiter_and_frozen(tmp_path):
    settings = prepared(tmp_path, "scenario: reaching\narbiter: {learner: mml, frozen: true}")
    with DirectLoop(graph_of(settings.model_copy(update={"epochs": 3}))) as loop:
        loop.run(lambda: False)
        arbiter = loop.parts["arbiter"].arbiter
    assert arbiter.strategy().worth == Arbiter(arbiter.modules, "mml").strategy().worth


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("{resources: {gaze: {modules: {nobody: {max_wait: 4}}}}}", "nobody"),
        ("{resources: {gaze: {modules: {locate_blue: {max_wiat: 4}}}}}", "max_wait"),
        ("{resources: {gaze: {modules: {locate_blue: {max_wait: 0.1}}}}}", "cannot be promised"),
        ("{resources: {gaze: {output: /look_at}}}", "leave out `output`"),
        ("{resources: {a: {min_dwell: 1}, b: {min_dwell: 1}}}", "one resource"),
        ("{resources: 3}", "one resource"),
        ("{learner: mml}", "given twice"),
        ("{frozn: true}", "frozen"),
        ("[frozen]", "arbiter"),
    ],
)
def test_a_wrong_key_is_named(tmp_path, keys, said):
    with pytest.raises(MmlError, match=said):
        prepared(tmp_path, f"{GREEDY}arbiter: {keys}")


def test_a_run_under_ros_can_be_watched_and_frozen(tmp_path):
    command = [*MML, "run", "reaching", "--epochs=20000", "--learner=mml", "--out=out"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as run:
        try:
            domain = re.search(r"ROS_DOMAIN_ID=(\d+)", run.stdout.readline())[1]
            keys = {"env": os.environ | private_environment() | {"ROS_DOMAIN_ID": domain}}
            keys |= {"text": True, "timeout": 120}
            answer = subprocess.check_output([sys.executable, "-c", CALL], **keys)
            screen = subprocess.check_output([*MML, "watch", "--once"], **keys)
        finally:
            run.send_signal(signal.SIGINT)
            run.communicate()
    assert answer.endswith("/arbiter/freeze True\n")
    assert re.search(r"/arbiter +frozen", screen)
    assert re.search(r"human +\d+% +\d+ ", screen)
    assert Arbiter.load(tmp_path / "out/strategy.json").learner_name == "mml"
