"""The shell that makes a part a ROS 2 node on a robot, where nobody can wait for a module."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection
from functools import partial
from threading import Event, Thread
from typing import Any

from std_msgs.msg import String

from mml_core import topics
from mml_core.graph import Carries, Node, Part, Topic
from mml_core.records import NO_REQUEST
from mml_ros.codecs import CODECS, EPOCH_START, to_stamp, wires_of
from mml_ros.lockstep import LOCK_STEP_QOS, LockStepNode

HEARTBEAT = "heartbeat"  # each node's name, as a String
FIXED_FRAME_NAME = "fixed_frame"  # a latched String
QUEUE = 50  # messages; none is latched, so that a restarted node replays no old step
SECONDS_BETWEEN_BEATS = 0.05
SECONDS_TO_BE_FOUND = 0.5  # by DDS; a step that came sooner could miss the node
MODULE_DEADLINE = 0.2  # seconds after the tick
# An answer may overtake the tick that caused it. One that came earlier is a late one of the last.
OVERTAKING = 0.05


def empty_answer(topic: Topic) -> list[Any]:
    empty = {Carries.REQUEST: NO_REQUEST, Carries.NUMBER: 0.0}.get(topic.carries)
    return [None] if empty is None else CODECS[topic.carries]().encode(empty, to_stamp(0.0))


class RealTimeNode(LockStepNode):
    """Steps its part at most once for each tick, on the answers to that tick.

    An `optional` input that misses the deadline counts as empty. Without one of the others the
    step is left out, and so the robot gets no command.
    """

    deadline, queue = MODULE_DEADLINE, QUEUE

    def __init__(
        self,
        node: Node,
        part: Part,
        delayed: Collection[Topic],
        namespace: str,
        optional: Collection[Topic],
    ) -> None:
        self._delayed, self._optional = delayed, optional
        self._latest: dict[Topic, list[tuple[float, Any]]] = {}  # by wire: its arrival and itself
        self._ticked_at: float | None = None  # None once this tick is answered
        self._has_stepped = False
        super().__init__(node, part, delayed, namespace)
        self._topics = list(self._latest)
        if topics.TICK not in self._latest:
            self._subscribe(topics.TICK, delayed=False)
        self._deadline = self.create_timer(self.deadline, self._at_deadline, autostart=False)
        self.create_subscription(String, FIXED_FRAME_NAME, self._name_frame, LOCK_STEP_QOS)
        self._ended = Event()
        self._heart = Thread(target=self._beat, args=[node.name], daemon=True)
        self._heartbeat = self.create_publisher(String, HEARTBEAT, QUEUE)
        self._heart.start()

    def step_while_ready(self, overdue: bool = False) -> None:
        if self._ticked_at is None or self.ending:
            return
        arrived = [self._answer_on(topic, self._ticked_at, overdue) for topic in self._topics]
        if None in arrived:
            return
        self._ticked_at = None
        self._deadline.cancel()
        if not self._has_stepped:  # a restarted node knows nothing of the epoch under way
            self._has_stepped, self._latest[topics.TICK][0][1].frame_id = True, EPOCH_START
        for topic, wires in self._latest.items():
            self._latest[topic] = [(-math.inf, None)] * len(wires)
        self._answer_or_end([messages for messages in arrived if messages])

    def destroy_node(self) -> None:
        self._ended.set()
        self._heart.join()
        super().destroy_node()

    def _name_frame(self, name: String) -> None:
        for output in self.outputs:
            output.codec.fixed_frame = name.data

    def _answer_on(self, topic: Topic, ticked_at: float, overdue: bool) -> list[Any] | None:
        arrivals, messages = zip(*self._latest[topic], strict=True)
        if topic in self._delayed:
            return empty_answer(topic) if -math.inf in arrivals else list(messages)
        if min(arrivals) >= ticked_at - OVERTAKING:
            return list(messages)
        if topic in self._optional and (overdue or self._is_overdue(ticked_at)):
            return empty_answer(topic)
        return None

    def _is_overdue(self, ticked_at: float) -> bool:
        return time.monotonic() - ticked_at > self.deadline

    def _at_deadline(self) -> None:
        self._deadline.cancel()
        self.step_while_ready(overdue=True)

    def _decoder(self, topic: Topic) -> Callable[..., Any]:
        return CODECS[topic.carries]().decode

    def _subscribe(self, topic: Topic, delayed: bool) -> list[deque[Any]]:
        wires = wires_of(topic)
        self._latest[topic] = [(-math.inf, None)] * len(wires)
        for wire, (name, kind) in enumerate(wires):
            self.create_subscription(
                kind, topics.ros_name(name), partial(self._keep, topic, wire), self.queue
            )
        return []

    def _keep(self, topic: Topic, wire: int, message: Any) -> None:
        now = time.monotonic()
        self._latest[topic][wire] = now, message
        if topic == topics.TICK:
            self._ticked_at = now
            self._deadline.reset()
        self.step_while_ready()

    def _beat(self, name: str) -> None:
        """In a thread, since a part may compute for longer than the robot may go unwatched."""
        self._ended.wait(SECONDS_TO_BE_FOUND)
        while not self._ended.wait(SECONDS_BETWEEN_BEATS):
            if self._is_well():
                self._heartbeat.publish(String(data=name))

    def _is_well(self) -> bool:
        return True
