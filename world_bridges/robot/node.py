"""The `world` node on a real robot: its senses, its commands, and the operator's controls."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import rclpy.node
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Topic
from mml_core.records import SUCCESS, Tick
from mml_ros.codecs import CODECS, FIXED_FRAME, to_stamp, wires_of
from mml_ros.lockstep import LOCK_STEP_QOS
from mml_ros.publishing import TopicPublisher
from mml_ros.realtime import FIXED_FRAME_NAME, HEARTBEAT, QUEUE
from world_bridges.robot.conductor import Conductor, State, Wiring
from world_bridges.robot.lock import Lock
from world_bridges.robot.robot import CONNECTING_WORLD, NAMESPACE, WORLD, Robot, RobotSettings
from world_bridges.world import Signals

STATUS, ARM = "status", "arm"
STATUS_QOS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FAILURE = "failure"
SECONDS_BETWEEN_UPDATES = 0.02
SECONDS_BETWEEN_REMINDERS = 5.0  # of what it is still connecting to


class RobotNode:
    def __init__(
        self,
        node: rclpy.node.Node,
        lock: Lock,
        robot: Robot,
        settings: RobotSettings,
        wiring: Wiring,
        outputs: Sequence[Topic],
        correct: Callable[[Signals], Signals],
        may_move: bool,
        restarted: bool,
    ) -> None:
        self.ending: MmlError | None = None
        self._node, self._lock, self._correct = node, lock, correct
        self._may_move = may_move
        self._conductor = conductor = Conductor(
            robot, settings, wiring, self._publish, may_move, restarted
        )
        self._outputs = [TopicPublisher(node, topic, LOCK_STEP_QOS) for topic in outputs]
        self._stamp = to_stamp(0.0)
        self._robot, self._fixed_frame = robot, FIXED_FRAME
        self._frame_names = node.create_publisher(String, FIXED_FRAME_NAME, LOCK_STEP_QOS)
        for topic in wiring.awaited:
            ((name, kind),) = wires_of(topic)
            answered = partial(self._answered, topic, CODECS[topic.carries]().decode)
            node.create_subscription(kind, name, answered, QUEUE)
        node.create_subscription(String, HEARTBEAT, self._heard, QUEUE)
        lock.on_set = conductor.halt
        self._serve(ARM, lambda: conductor.arm(time.monotonic()))
        self._serve("stop", partial(conductor.halt, "the operator stopped it"))
        self._serve(SUCCESS, partial(conductor.judge, SUCCESS))
        self._serve(FAILURE, partial(conductor.judge, FAILURE))
        self._status = node.create_publisher(DiagnosticArray, STATUS, STATUS_QOS)
        self._reported, self._reported_at = (State.CONNECTING, ""), time.monotonic()
        node.create_timer(SECONDS_BETWEEN_UPDATES, self._update)
        self._heartbeat = node.create_publisher(String, HEARTBEAT, QUEUE)

    def _serve(self, name: str, act: Callable[[], str | None]) -> None:
        def answer(_request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            refusal = act()
            response.success, response.message = refusal is None, refusal or ""
            return response

        self._node.create_service(Trigger, name, answer)

    def _heard(self, beat: Any) -> None:
        self._conductor.heard_from(beat.data, time.monotonic())

    def _answered(self, topic: Topic, decode: Callable[[Any], Any], message: Any) -> None:
        if not hasattr(message, "header") or message.header.stamp == self._stamp:
            self._conductor.answered(topic, decode(message), time.monotonic())
            self._report(self._conductor.state, self._conductor.reason)  # it may last one update

    def _publish(self, starts_epoch: bool, senses: Signals) -> None:
        tick = Tick(round(time.time(), 3), starts_epoch)
        self._stamp = to_stamp(tick.time)
        senses = {**self._correct(senses), topics.TICK: tick}
        for output in self._outputs:
            output.publish(senses.get(output.topic), self._stamp)

    def _follow_fixed_frame(self) -> None:
        if (name := self._robot.fixed_frame()) and name != self._fixed_frame:
            self._fixed_frame = name
            self._frame_names.publish(String(data=name))
            for output in self._outputs:
                output.codec.fixed_frame = name

    def _update(self) -> None:
        self._follow_fixed_frame()
        self._conductor.other_problem = self._own_problem()
        try:
            self._conductor.update(time.monotonic())
        except MmlError as error:
            self.ending = error
        is_connecting = self._conductor.state is State.CONNECTING
        self._heartbeat.publish(String(data=CONNECTING_WORLD if is_connecting else WORLD))
        self._report(self._conductor.state, self._conductor.reason)

    def _own_problem(self) -> str | None:
        if self._node.count_publishers(f"{NAMESPACE}/{STATUS}") > 1:
            return f"another run is using {NAMESPACE}"
        return self._lock.problem(self._conductor.state in (State.CONNECTING, State.STOPPED))

    def _report(self, state: State, reason: str) -> None:
        now = time.monotonic()
        too_soon = state is State.CONNECTING and now - self._reported_at < SECONDS_BETWEEN_REMINDERS
        if (state, reason) == self._reported or too_soon:
            return
        self._reported, self._reported_at = (state, reason), now
        is_hindered = state is State.RUNNING and reason
        level = DiagnosticStatus.WARN if is_hindered else DiagnosticStatus.OK
        level = DiagnosticStatus.ERROR if state is State.STOPPED else level
        report = DiagnosticArray(status=[DiagnosticStatus(level=level, name=state, message=reason)])
        report.header.stamp = to_stamp(time.time())
        self._status.publish(report)
        if is_hindered:
            print(f"Standing still: {reason}", file=sys.stderr)
        elif reason:
            to_go_on = f". To go on: ros2 service call {NAMESPACE}/{ARM} std_srvs/srv/Trigger"
            must_arm = self._may_move and state is not State.CONNECTING
            print(f"{state.capitalize()}: {reason}{to_go_on * must_arm}", file=sys.stderr)
