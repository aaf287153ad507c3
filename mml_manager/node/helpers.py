"""The two jobs that are kept off the arbiter's executor, each on a hidden node of its own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from mml_core.errors import MmlError
from mml_manager.gate.gate import NO_TIME
from mml_manager.gate.learning import Learning


def _hidden_node(owner: Node, job: str) -> Node:
    return Node(
        f"_{owner.get_name()}_{job}",
        namespace=owner.get_namespace(),
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,
    )


class SimulatedClock:
    """Reads the latest /clock when asked. A callback for each tick would cost a third of a core."""

    def __init__(self, owner: Node) -> None:
        self._node = _hidden_node(owner, "clock")
        latest_only = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        topic = owner.resolve_topic_name("/clock")
        self._subscription = self._node.create_subscription(Clock, topic, print, latest_only)
        self._time = NO_TIME

    def __call__(self) -> float:
        with self._subscription.handle:
            if taken := self._subscription.handle.take_message(Clock, False):
                self._time = taken[0].clock.sec + taken[0].clock.nanosec / 1e9
        return self._time


@contextmanager
def serving(owner: Node, learning: Learning) -> Iterator[None]:
    """Trigger services under the owner's name. They may wait for the disk, so they get a thread."""
    node, executor = _hidden_node(owner, "services"), SingleThreadedExecutor()
    operations = learning.freeze, learning.resume, learning.save, learning.reset, learning.compare
    for operation in operations:
        service = owner.resolve_service_name(f"~/{operation.__name__}")
        node.create_service(Trigger, service, partial(_answer, operation))
    executor.add_node(node)
    closed = threading.Event()
    closing = node.create_guard_condition(closed.set)

    def serve() -> None:
        while not closed.is_set():
            executor.spin_once()

    thread = threading.Thread(target=serve, name="services")
    thread.start()
    try:
        yield
    finally:
        closing.trigger()
        thread.join()
        executor.shutdown()
        node.destroy_node()


def _answer(operation: Callable[[], str], request: Any, response: Any) -> Any:
    try:
        response.message, response.success = operation(), True
    except (MmlError, OSError) as error:
        response.message, response.success = str(error), False
    return response
