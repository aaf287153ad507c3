"""Tells robot_state_publisher every joint of a run's robot, so that it can publish the TF tree.

`python -m` this, with RUN_FOLDER NAMESPACE ROBOT.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import rclpy.node
from sensor_msgs.msg import JointState

from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import pick
from mml_core.graph import Topic
from mml_core.interrupts import stop_requests
from mml_ros.codecs import CODECS, JointsCodec, wires_of
from mml_ros.spinning import ros_node, spin
from world_bridges.body_models import BodyModel, ICubModel, RoverModel
from world_bridges.world import Signals

ALL_JOINTS = "model/joint_states"
SECONDS_BETWEEN_POSES = 0.05  # a simulation may take hundreds of steps a second


def model_of(robot: str, settings: Settings) -> BodyModel:
    icub = partial(ICubModel, settings.robot.get("table_above_waist"))
    models: dict[str, Callable[[], BodyModel]] = {"rover": RoverModel, "icub": icub}
    return pick("robot", robot, models)()


class BodyPublisher:
    def __init__(self, node: rclpy.node.Node, model: BodyModel) -> None:
        self._model, self._codec = model, JointsCodec()
        self._senses: Signals = {}
        self._stamp: Any = None  # None while there is nothing new
        self._publisher = node.create_publisher(JointState, ALL_JOINTS, 1)
        for topic in (topics.JOINTS, topics.HAND, topics.ODOMETRY):
            ((name, kind),) = wires_of(topic)
            keep = partial(self._keep, topic, CODECS[topic.carries]().decode)
            node.create_subscription(kind, name, keep, 1)
        node.create_timer(SECONDS_BETWEEN_POSES, self._publish)

    def _keep(self, topic: Topic, decode: Any, message: Any) -> None:
        self._senses[topic], self._stamp = decode(message), message.header.stamp

    def _publish(self) -> None:
        if self._stamp is not None:
            joints = self._model.joints(self._senses)
            self._publisher.publish(*self._codec.encode(joints, self._stamp))
            self._stamp = None


def main() -> None:
    folder, namespace, robot = sys.argv[1:]
    with stop_requests() as stop, ros_node("body", namespace=namespace) as node:
        BodyPublisher(node, model_of(robot, Settings.load(Path(folder) / "run.json")))
        spin([node], stop.is_set)


if __name__ == "__main__":
    main()
