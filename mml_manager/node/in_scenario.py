"""Gives a scenario's arbiter the diagnostics and the services of `mml arbitrate`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.node import Node

from mml_manager.gate_part import GatePart
from mml_manager.node.helpers import serving
from mml_manager.node.reporting import Reporter
from mml_manager.node.status import Status
from mml_ros.codecs import to_stamp

SECONDS_BETWEEN_UPDATES = 0.1


@contextmanager
def reporting(node: Node, part: GatePart) -> Iterator[None]:
    status = Status(node.get_fully_qualified_name(), part.gate, part.learning)
    reporter = Reporter(node, status, lambda: to_stamp(time.time()))
    reporter.announce_decisions(part.gate)
    node.create_timer(SECONDS_BETWEEN_UPDATES, reporter.update)
    with serving(node, part.learning):
        yield
