"""Publishes a gate's decisions and diagnostics, and logs what is wrong."""

import math
import time
from collections.abc import Callable
from functools import partial

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from mml_manager.gate.gate import Gate
from mml_manager.node.status import Problem, Status
from mml_ros.log.records import gist

SECONDS_BETWEEN_REPORTS = 0.5
SECONDS_FOR_WORTH, SECONDS_BETWEEN_LOOKS = 0.25, 0.01


class Reporter:
    """Publishes /diagnostics, and logs each error, warning and verdict as it appears."""

    def __init__(self, node: Node, status: Status, stamp_now: Callable[[], Time]) -> None:
        self._node, self._status, self._stamp_now = node, status, stamp_now
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged: set[str] = set()
        self._verdict = ""
        self._next_report = -math.inf
        self._waits_until: float | None = None

    def update(self) -> float:
        """Call it on the gate's thread. Returns the `time.monotonic()` at which more is due."""
        now = time.monotonic()
        if now >= self._next_report:
            self._next_report = now + SECONDS_BETWEEN_REPORTS
            problems = self._status.problems()
            self._status.record(problems)
            self._log_verdict()
            self._log(problems)
            if self._diagnostics.get_subscription_count():
                self._status.ask_learners()
                self._waits_until = now + SECONDS_FOR_WORTH
        if self._waits_until is not None:
            if now < self._waits_until and not self._status.learners_have_answered():
                return now + SECONDS_BETWEEN_LOOKS
            self._waits_until = None
            self._diagnostics.publish(self._array(self._status.report()))
        return self._next_report

    def announce_decisions(self, gate: Gate) -> None:
        """From now on, on ~/decisions and ~/RESOURCE/grant."""
        decisions = self._node.create_publisher(DiagnosticArray, "~/decisions", 100)
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)

        def announce(name: str, grants: Publisher) -> None:
            grants.publish(String(data=gate.resources[name].holder or ""))
            if decisions.get_subscription_count():
                decisions.publish(self._array([self._status.decision(name)]))

        for name, resource in gate.resources.items():
            grants = self._node.create_publisher(String, f"~/{name}/grant", latched)
            resource.on_decision.append(partial(announce, name, grants))

    def _log_verdict(self) -> None:
        if (standing := self._status.standing()) and standing.verdict != self._verdict:
            self._verdict = standing.verdict
            self._node.get_logger().info(f"Comparison: {standing.sentence()}")

    def _log(self, found: dict[str, list[Problem]]) -> None:
        logger, before, self._logged = self._node.get_logger(), self._logged, set()
        for name, problems in found.items():
            for problem in problems:
                text = f"{name}: {problem.text}" if name else problem.text
                self._logged.add(gist(text))
                if gist(text) not in before and problem.is_error:
                    logger.error(text)
                elif gist(text) not in before:
                    logger.warning(text)

    def _array(self, statuses: list[DiagnosticStatus]) -> DiagnosticArray:
        array = DiagnosticArray(status=statuses)
        array.header.stamp = self._stamp_now()
        return array
