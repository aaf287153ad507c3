"""Connects to a robot, to run it or only to check it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import rclpy.node

from mml_bringup.robots import deployment_of
from mml_bringup.scenarios.reaching import HUES
from mml_core.records import Pixels
from mml_manager.node.inlet import Inlet
from mml_ros.spinning import ros_node
from perception_modules.colour_correction import ColourCorrection
from world_bridges.robot.robot import NAMESPACE, Robot, RobotSettings

SECONDS_BETWEEN_GRAPH_CHECKS = 0.25
own_node = partial(ros_node, namespace=NAMESPACE, enable_rosout=False)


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

    def alternatives(self, topic: str) -> list[str]:
        """The topics of the right type, if nobody publishes `topic` itself."""
        inlet = self._inlets.get(topic)
        if inlet is None or inlet.published:
            return []
        return sorted(
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if set(kinds) & set(inlet.wanted) and self._node.count_publishers(name)
        )

    def _follow_graph(self) -> None:
        for inlet in self._inlets.values():
            inlet.follow_graph()


@contextmanager
def connected(
    name: str, world: str, settings: RobotSettings, may_move: bool, folder: Path | None = None
) -> Iterator[tuple[rclpy.node.Node, Inlets, Robot]]:
    with own_node(name) as node:
        inlets = Inlets(node)
        connect = deployment_of(world).connect
        with closing(connect(node, inlets, settings, may_move, folder)) as robot:
            yield node, inlets, robot


def colour_corrector(settings: RobotSettings) -> Callable[[Pixels], Pixels]:
    if not settings.colours:
        return lambda pixels: pixels
    return ColourCorrection({HUES[name]: hue for name, hue in settings.colours.items()})
