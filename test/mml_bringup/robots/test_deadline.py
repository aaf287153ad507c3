from mml_core import topics
from mml_core.graph import Node, Part
from mml_core.records import NO_REQUEST, Request, Tick
from mml_ros.codecs import CODECS, to_stamp, wires_of
from mml_ros.realtime import RealTimeNode


def test_a_module_that_is_stuck_computing_holds_nothing_up(operator):
    class Noting(Part):
        def step(self, tick, requests):
            steps.append((tick.starts_epoch, *requests))
            return []

    def send(topic, value):
        messages = CODECS[topic.carries]().encode(value, to_stamp(0))
        for publisher, message in zip(publishers[topic], messages, strict=True):
            publisher.publish(message)

    steps, quick, slow = [], topics.request_of("quick"), topics.request_of("slow")
    node = Node("arbiter", Noting, [topics.TICK, [quick, slow]], [])
    shell = RealTimeNode(node, Noting(), [], "/", optional=[quick, slow])
    operator.executor.add_node(shell)
    publishers = {
        topic: [operator.node.create_publisher(kind, name, 10) for name, kind in wires_of(topic)]
        for topic in (topics.TICK, quick, slow)
    }
    operator.until(
        lambda: all(p.get_subscription_count() for ps in publishers.values() for p in ps)
    )
    for number in (1, 2):
        send(topics.TICK, Tick(number, False))
        send(quick, Request(1.0))
        operator.until(lambda number=number: len(steps) == number)
        send(slow, Request(0.5))  # too late for this step, and not meant for the next
        operator.watch(0.3)
    shell.destroy_node()
    assert steps == [(True, Request(1.0), NO_REQUEST), (False, Request(1.0), NO_REQUEST)]
