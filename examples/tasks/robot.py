"""A robot whose task changes every 15 s, with three behaviours that all want its head.

It has three simulated heads, so that three schedulers can be compared on the same tasks. Each head
is rewarded while it faces what the task needs.
"""

import math
import random
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Point, PointStamped
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Float64, String

PERIOD = 0.1
TASK_SECONDS = 15.0
LEARNING_SECONDS = 120.0
LARGEST_TURN = 0.8  # radians in a period
FIELD_OF_VIEW = 0.4
TARGETS = {
    "faces": Point(x=2.0, y=1.0, z=0.5),
    "floor": Point(x=1.0, y=0.0, z=-1.0),
    "marker": Point(x=1.0, y=-1.5, z=0.0),
}
NEEDS = {"talk": "faces", "navigate": "floor", "dock": "marker"}
HEADS = {"learner": "the learner", "told": "told the answer", "turns": "taking turns"}


def angles_to(point: Point) -> list[float]:
    return [math.atan2(point.y, point.x), math.atan2(point.z, math.hypot(point.x, point.y))]


class Behaviour(Node):
    """Asks for the head all the time, whatever the task is."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        targets = self.create_publisher(PointStamped, "~/look_at", 10)
        self.create_timer(2 * PERIOD, lambda: targets.publish(PointStamped(point=TARGETS[name])))


class Head(Node):
    def __init__(self, namespace: str) -> None:
        super().__init__("head", namespace=namespace)
        self.angles, self.target = [0.0, 0.0], [0.0, 0.0]
        self.is_commanded = False
        self.reward = self.create_publisher(Float64, "reward", 10)
        self.create_subscription(PointStamped, "look_at", self.look_at, 10)

    def look_at(self, target: PointStamped) -> None:
        self.target, self.is_commanded = angles_to(target.point), True

    def step(self, needed: Point) -> bool:
        self.angles = [
            angle + max(-LARGEST_TURN, min(LARGEST_TURN, wanted - angle))
            for angle, wanted in zip(self.angles, self.target, strict=True)
        ]
        in_view = math.dist(self.angles, angles_to(needed)) < FIELD_OF_VIEW / 2
        self.reward.publish(Float64(data=float(in_view)))
        return in_view


class Tree(Node):
    """Stands for a behaviour tree. It picks the next task at random, and prints the score."""

    def __init__(self, heads: list[Head]) -> None:
        super().__init__("tree")
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.state = self.create_publisher(String, "/bt/state", latched)
        self.heads, self.task = heads, ""
        self.scores: list[list[bool]] = []  # for each period, whether each head was right
        self.next_task()
        self.create_timer(PERIOD, self.step)

    def next_task(self) -> None:
        self.task = random.choice([task for task in NEEDS if task != self.task])
        self.state.publish(String(data=self.task))

    def step(self) -> None:
        if not all(head.is_commanded for head in self.heads):
            return
        self.scores.append([head.step(TARGETS[NEEDS[self.task]]) for head in self.heads])
        periods, learning = round(TASK_SECONDS / PERIOD), round(LEARNING_SECONDS / PERIOD)
        if len(self.scores) % periods == 0:
            if len(self.scores) == periods:
                print("The part of the time for which each head faced what the task needs:")
                print(f"{'':22}", *(f"{title:>16}" for title in HEADS.values()))
            show(f"{len(self.scores) * PERIOD:4.0f} s  {self.task}", self.scores[-periods:])
            if len(self.scores) > learning and len(self.scores) % (4 * periods) == 0:
                show(f"all since {LEARNING_SECONDS:.0f} s", self.scores[learning:])
            self.next_task()


def show(title: str, scores: list[list[bool]]) -> None:
    parts = (sum(column) / len(scores) for column in zip(*scores, strict=True))
    print(f"{title:22}", *(f"{part:16.0%}" for part in parts), flush=True)


if __name__ == "__main__":
    rclpy.init()
    executor, heads = SingleThreadedExecutor(), [Head(name) for name in HEADS]
    for node in (*heads, *map(Behaviour, TARGETS), Tree(heads)):
        executor.add_node(node)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        executor.spin()
