"""The topic that drives a base."""

import time
from collections.abc import Callable
from typing import Any

import rclpy.node
from geometry_msgs.msg import Twist, TwistStamped

from mml_core.records import Drive
from world_bridges.arena import STILL
from world_bridges.base.odometer import Odometer
from world_bridges.robot.robot import STALE_SECONDS, Brake, Finding

TWISTS = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
SECONDS_BETWEEN_COMMANDS = 0.05
STOPS_SENT = 10  # and then nothing, which leaves the base to a joystick


class Wheels(Brake):
    """Repeats a command in the type that the base reads. Unless it `may_move`, it is silent."""

    def __init__(
        self, node: rclpy.node.Node, topic: str, may_move: bool, odometer: Odometer
    ) -> None:
        self._node, self._topic, self._odometer = node, topic, odometer
        self._publisher: Any = None
        self._drive: Callable[[], Drive] | None = None
        self._stops_to_send, self._sent_at = 0, 0.0
        if may_move:
            node.create_timer(SECONDS_BETWEEN_COMMANDS, self._repeat)

    def finding(self) -> Finding:
        kinds = self._kinds_read()
        if len(kinds) == 1 and kinds[0] in TWISTS:
            return Finding(self._topic, f"takes {kinds[0]}", True)
        text = "nobody listens. Start the base's driver, or set `cmd_vel`"
        if kinds:
            text = f"read as {' and '.join(kinds)}, but it must be either Twist or TwistStamped"
        return Finding(self._topic, text, False, for_motion=True)

    def problem(self) -> str | None:
        is_heard = self._publisher and self._publisher.get_subscription_count()
        return None if is_heard else f"{self._topic}: nobody listens"

    def drive(self, drive: Callable[[], Drive]) -> None:
        """`drive` is asked again for each repeat."""
        self._drive = drive
        self._send()

    def stop(self) -> None:
        self._drive, self._stops_to_send = None, STOPS_SENT
        self._send()

    def close(self) -> None:
        if self._publisher:
            self.stop()
            for _ in range(3):  # the process must not end before DDS has sent a stop
                time.sleep(SECONDS_BETWEEN_COMMANDS)
                self._send()

    def _kinds_read(self) -> list[str]:
        readers = self._node.get_subscriptions_info_by_topic(self._topic)
        return sorted({reader.topic_type for reader in readers})

    def _repeat(self) -> None:
        if self._publisher is None:
            if len(kinds := self._kinds_read()) == 1 and kinds[0] in TWISTS:
                self._publisher = self._node.create_publisher(TWISTS[kinds[0]], self._topic, 1)
        elif self._drive and time.monotonic() - self._sent_at > STALE_SECONDS:
            self.stop()  # this process was held up, and the command is out of date
        else:
            self._send()

    def _send(self) -> None:
        self._sent_at = time.monotonic()
        if self.problem():
            return
        if self._drive:
            self._publish(self._drive())
        elif self._stops_to_send:
            self._stops_to_send -= 1
            self._publish(STILL)

    def _publish(self, drive: Drive) -> None:
        message = self._publisher.msg_type()
        twist = getattr(message, "twist", message)
        twist.linear.x, twist.angular.z = map(float, drive)
        if twist is not message:
            message.header = self._odometer.header()
        self._publisher.publish(message)
