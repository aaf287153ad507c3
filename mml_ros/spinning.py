"""Starts rclpy and spins nodes."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

# A check may ask every node, so one after each message would cost the square of their number.
LEAST_SECONDS_BETWEEN_STOP_CHECKS, LONGEST_WAIT = 0.002, 0.1


@contextmanager
def ros_context(arguments: list[str] | None = None) -> Iterator[None]:
    """rclpy's own signal handlers would shut it down before a node could send its last message."""
    if os.getenv("ROS_DISCOVERY_SERVER"):
        # A plain client is told only of the topics that it uses already, so it can look none up.
        os.environ["ROS_SUPER_CLIENT"] = "TRUE"
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield
    finally:
        rclpy.shutdown()


@contextmanager
def ros_node(name: str, **options: Any) -> Iterator[Node]:
    """rclpy, and one node without parameter services. `options` are those of rclpy's `Node`."""
    with ros_context():
        node = Node(name, start_parameter_services=False, **options)
        try:
            yield node
        finally:
            node.destroy_node()


def spin(nodes: Sequence[Node], should_stop: Callable[[], bool]) -> None:
    """The events executor is ten times as fast as the default, but its own `spin` stalls."""
    executor = EventsExecutor()
    for node in nodes:
        executor.add_node(node)
    try:
        while not should_stop():
            next_check = time.monotonic() + LEAST_SECONDS_BETWEEN_STOP_CHECKS
            while time.monotonic() < next_check:
                executor.spin_once(timeout_sec=LONGEST_WAIT)
    finally:
        executor.shutdown()
