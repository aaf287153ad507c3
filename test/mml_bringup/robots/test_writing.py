import time

import pytest

from mml_core import topics
from mml_core.graph import Node, Part
from mml_core.records import Odometry, Tick
from mml_ros.codecs import CODECS, to_stamp, wires_of
from mml_ros.writing import WritingNode
from world_bridges.robot.robot import VERDICT

TICK, POSE, GRANT = topics.TICK, topics.ODOMETRY, topics.GRANT


class Noting(Part):
    def __init__(self):
        self.steps = []

    def step(self, tick, pose, verdict, grant):
        self.steps.append((tick.time, pose.x, verdict, grant))
        return []


class Played:
    """Sends one message at a time, and lets the shell take it."""

    def __init__(self, operator):
        node = Node("recorder", Noting, [TICK, POSE, VERDICT, GRANT], [])
        self.operator, self.part = operator, Noting()
        self.shell = WritingNode(node, self.part, [], "/", optional=[GRANT], patience=0.3)
        operator.executor.add_node(self.shell)
        self.publishers = {
            topic: operator.node.create_publisher(*wires_of(topic)[0][::-1], 10)
            for topic in node.inputs
        }
        operator.until(lambda: all(p.get_subscription_count() for p in self.publishers.values()))

    def send(self, step, *sent, pause=0.01):
        values = {TICK: Tick(step, False), POSE: Odometry(step, 0, 0)}
        for topic in sent:
            value = values.get(topic, f"{topic.name} {step}")
            self.publishers[topic].publish(*CODECS[topic.carries]().encode(value, to_stamp(step)))
            self.operator.watch(pause) if pause else time.sleep(0.01)


@pytest.fixture
def played(operator):
    return Played(operator)


def whole(step):
    return step, step, f"verdict {step}", f"grant {step}"


def test_a_step_is_whole_in_whatever_order_its_senses_come(played):
    played.send(1, VERDICT, POSE, pause=0.08)
    played.send(1, TICK, GRANT)
    played.send(2, TICK, VERDICT, GRANT)
    played.send(3, TICK, VERDICT, GRANT)
    played.send(2, POSE)
    played.send(3, POSE)
    played.shell.destroy_node()
    assert played.part.steps == [whole(1), whole(2), whole(3)]


def test_the_last_step_before_a_stop_does_not_wait_for_an_answer_that_never_comes(played):
    played.send(1, TICK, POSE, VERDICT)
    played.operator.until(lambda: played.part.steps, 5)
    played.shell.destroy_node()
    assert played.part.steps == [(1, 1, "verdict 1", None)]


def test_steps_that_are_queued_when_the_run_ends_are_written(played):
    played.operator.executor.remove_node(played.shell)
    for step in (1, 2, 3):
        played.send(step, TICK, POSE, VERDICT, GRANT, pause=0)
    played.shell.destroy_node()
    assert played.part.steps == [whole(1), whole(2), whole(3)]
