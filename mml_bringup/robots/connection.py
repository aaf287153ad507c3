"""Connects to a robot, to run it or only to check it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import rclpy.node

from mml_bringup.robots import deployment_of
from mml_manager.node.inlet import Inlet
from mml_ros.spinning import ros_context, spin
from world_bridges.robot.node import NAMESPACE
from world_bridges.robot.robot import Finding, Robot, RobotSettings

SECONDS_BETWEEN_GRAPH_CHECKS = 0.25
SECONDS_TO_FIND, SECONDS_TO_MEASURE = 6.0, 2.0


class Inlets:
    """The `Listener` of a robot's node."""

    def __init__(self, node: rclpy.node.Node) -> None:
        self._node = node
        self._inlets: dict[str, Inlet] = {}
        node.create_timer(SECONDS_BETWEEN_GRAPH_CHECKS, self._follow_graph)

    def listen(
        self, topic: str, types: Sequence[str], callback: Callable[[Any], None], latched: bool
    ) -> None:
        inlet = self._inlets[topic] = Inlet(self._node, topic, types, latched, lambda: None)
        inlet.listeners.append(lambda data: callback(inlet.decoded(data)))

    def problem_of(self, topic: str) -> str | None:
        return self._inlets[topic].problem if topic in self._inlets else None

    def _follow_graph(self) -> None:
        for inlet in self._inlets.values():
            inlet.follow_graph()


@contextmanager
def connected(
    name: str, world: str, settings: RobotSettings, may_move: bool
) -> Iterator[tuple[rclpy.node.Node, Inlets, Robot]]:
    with ros_context():
        node = rclpy.node.Node(
            name, namespace=NAMESPACE, start_parameter_services=False, enable_rosout=False
        )
        inlets = Inlets(node)
        with closing(deployment_of(world).connect(node, inlets, settings, may_move)) as robot:
            yield node, inlets, robot
        node.destroy_node()


def checkup(world: str, settings: RobotSettings) -> list[Finding]:
    with connected("doctor", world, settings, may_move=False) as (node, _, robot):
        until = time.monotonic() + SECONDS_TO_FIND

        def has_seen_enough() -> bool:
            nonlocal until
            if not robot.problem():
                until = min(until, time.monotonic() + SECONDS_TO_MEASURE)
            return time.monotonic() > until

        spin([node], has_seen_enough)
        return robot.findings()
