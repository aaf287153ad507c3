"""The `guard` node, which stops the robot when the `world` node no longer can."""

import math
import sys
import time

import rclpy.node
from std_msgs.msg import String

from mml_ros.realtime import HEARTBEAT, QUEUE, SECONDS_BETWEEN_BEATS
from world_bridges.robot.robot import CONNECTING_WORLD, GUARD, STALE_SECONDS, WORLD, Brake

SECONDS_BETWEEN_CHECKS = 0.02
SECONDS_OF_SILENCE = 2 * STALE_SECONDS


class Guard:
    """It falls silent as it brakes, so that the `world` node cannot miss a stop and drive on.

    It is silent too until it hears that node: DDS connects each direction in its own time.
    """

    def __init__(self, node: rclpy.node.Node, brake: Brake) -> None:
        self._brake = brake
        self._heard_at: float | None = None  # None until the world is up, and after a stop
        self._in_touch_at = -math.inf
        self._next_beat_at, self._can_stop = 0.0, False
        self._heartbeat = node.create_publisher(String, HEARTBEAT, QUEUE)
        node.create_subscription(String, HEARTBEAT, self._heard, QUEUE)
        node.create_timer(SECONDS_BETWEEN_CHECKS, self._check)

    def _heard(self, beat: String) -> None:
        if beat.data in (WORLD, CONNECTING_WORLD):
            self._in_touch_at = time.monotonic()
        if beat.data == WORLD:
            self._heard_at = time.monotonic()

    def _check(self) -> None:
        now = time.monotonic()
        if self._heard_at is not None and now - self._heard_at > STALE_SECONDS:
            self._brake.stop()
            self._heard_at, self._next_beat_at = None, now + SECONDS_OF_SILENCE
            print(f"Node '{WORLD}' is silent, so the robot was told to stop", file=sys.stderr)
        problem, could_stop = self._brake.problem(), self._can_stop
        self._can_stop = not problem
        if problem and could_stop:
            print(f"Node '{GUARD}' has lost {problem}", file=sys.stderr)
        if now >= self._next_beat_at and now - self._in_touch_at < STALE_SECONDS and not problem:
            self._next_beat_at = now + SECONDS_BETWEEN_BEATS - SECONDS_BETWEEN_CHECKS / 2
            self._heartbeat.publish(String(data=GUARD))
