"""The shell of a part that writes a robot's run down, and so must have every step."""

import math
import sys
import time
from typing import Any

from rclpy.executors import SingleThreadedExecutor

from mml_core import topics
from mml_core.graph import Topic
from mml_ros.codecs import EPOCH_START, from_stamp
from mml_ros.realtime import OVERTAKING, RealTimeNode, empty_answer

LONGEST_WRITE = 0.5  # seconds
WITHIN_A_STEP = 0.4  # seconds
SECONDS_TO_DRAIN = 0.05  # without a message, after which none is left in the queues

Step = dict[tuple[Topic, int], Any]  # its messages, by topic and wire


class WritingNode(RealTimeNode):
    """Sorts the senses into steps by their stamps, since a large frame may follow the next tick.

    Other messages belong to the step under way. An `optional` input counts as empty once the next
    step has begun, or after `patience` seconds without any message. While the part waits for the
    disk, steps queue up and the heartbeat ceases, which stops the robot before the queue can fill.
    """

    queue = 1000
    _writing_since, _was_held_up = math.inf, False

    def __init__(self, *arguments: Any, patience: float = 24 * 3600.0, **options: Any) -> None:
        self.deadline = patience
        self._steps: dict[float, Step] = {}  # those not yet written, by their stamps, oldest first
        self._early: dict[tuple[Topic, int], tuple[float, Any]] = {}  # with the time of arrival
        self._heard_at = -math.inf
        super().__init__(*arguments, **options)

    def step_while_ready(self, overdue: bool = False) -> None:
        senses = [topic for topic in self._latest if topic not in self._optional]
        while self._steps and not self.ending:
            (stamp, step), *later = self._steps.items()
            if all(self._has(step, topic) for topic in senses):
                if not (overdue or later or all(self._has(step, t) for t in self._topics)):
                    return
                self._write(step)
            elif not any(all(self._has(each, topic) for topic in senses) for _, each in later):
                return
            elif self._has_stepped:  # each topic keeps its order, so the rest will never come
                print(f"warning: a step did not reach node '{self.get_name()}'", file=sys.stderr)
            del self._steps[stamp]

    def destroy_node(self) -> None:
        """It first writes the steps that queued up while the disk was slow."""
        executor, self._heard_at = SingleThreadedExecutor(), time.monotonic()
        executor.add_node(self)
        while not self.ending and time.monotonic() - self._heard_at < SECONDS_TO_DRAIN:
            executor.spin_once(SECONDS_TO_DRAIN)
        executor.shutdown()
        self.step_while_ready(overdue=True)
        super().destroy_node()

    def _at_deadline(self) -> None:
        """One that passed during a slow write is queued among messages that have come since."""
        if time.monotonic() - self._heard_at > self.deadline / 2:
            super()._at_deadline()

    def _has(self, step: Step, topic: Topic) -> bool:
        return all((topic, wire) in step for wire in range(len(self._latest[topic])))

    def _keep(self, topic: Topic, wire: int, message: Any) -> None:
        header = message if topic == topics.TICK else getattr(message, "header", None)
        stamp, slot = from_stamp(header.stamp) if header else math.nan, (topic, wire)
        if topic not in self._optional and header and stamp not in self._steps:
            self._steps[stamp] = self._overtakers()
        if stamp in self._steps:
            self._steps[stamp][slot] = message
        elif topic not in self._optional and (lacking := self._lacking(slot)) is not None:
            lacking[slot] = message
        elif topic in self._optional and self._steps:
            self._steps[next(reversed(self._steps))][slot] = message
        else:
            self._early[slot] = time.monotonic(), message
        self.step_while_ready()
        self._deadline.reset()
        self._heard_at = time.monotonic()

    def _lacking(self, slot: tuple[Topic, int]) -> Step | None:
        """A sense without a stamp, such as the verdict, comes once in each step."""
        return next((step for step in reversed(self._steps.values()) if slot not in step), None)

    def _overtakers(self) -> Step:
        """What came long before its step is a late message of the last."""
        early, self._early = self._early, {}
        return {
            (topic, wire): message
            for (topic, wire), (at, message) in early.items()
            if time.monotonic() - at < (OVERTAKING if topic in self._optional else WITHIN_A_STEP)
        }

    def _write(self, step: Step) -> None:
        if not self._has_stepped:  # a restarted node knows nothing of the epoch under way
            self._has_stepped, step[topics.TICK, 0].frame_id = True, EPOCH_START
        arrived = [
            [step[topic, wire] for wire in range(len(self._latest[topic]))]
            if self._has(step, topic)
            else empty_answer(topic)
            for topic in self._topics
        ]
        self._writing_since = time.monotonic()
        self._answer_or_end(arrived)
        self._writing_since = math.inf

    def _is_well(self) -> bool:
        is_held_up = time.monotonic() - self._writing_since > LONGEST_WRITE
        if is_held_up and not self._was_held_up:
            print(f"Node '{self.get_name()}' is waiting for the disk", file=sys.stderr)
        self._was_held_up = is_held_up
        # The robot sets off when all are well, and a step is sent only to those who are connected.
        is_connected = self._has_stepped or all(s.get_publisher_count() for s in self.subscriptions)
        return is_connected and not is_held_up
