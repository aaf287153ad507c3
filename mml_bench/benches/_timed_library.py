"""The speed bench's library calls. Each case gives its own step, and then its peer's."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mml_bringup.direct import open_loop
from mml_bringup.scenarios import graph_of
from mml_bringup.settings import Settings
from mml_core.records import Frame, Observation, Tick
from mml_core.sampling import stream
from mml_manager import Arbiter
from mml_ros.network import private_namespace
from perception_modules.blobs import HueFinder
from scene_memory.kalman_memory import KalmanMemory

SECONDS = 0.5
HUES = (30.0, 120.0, 240.0)
DECISIONS = 2000
WARM_UP_CYCLES, TIMED_CYCLES = 50, 500
ENDLESS = 10**9

Costs = Iterator[float]  # CPU seconds
Case = tuple[str, dict[str, float]]


def _cost(step: Callable[[], object], least_steps: int = 1) -> float:
    step()
    began, steps = time.process_time(), 0
    while (spent := time.process_time() - began) < SECONDS or steps < least_steps:
        step()
        steps += 1
    return spent / steps


def _arbiter(modules: int, seed: int) -> Costs:
    everyone, rng = {f"m{number}": 1.0 for number in range(modules)}, stream(seed, "reward")

    def step(arbiter: Arbiter) -> None:
        arbiter.reward((arbiter.grant(everyone) == "m1") + rng.normal(0, 0.3))

    for learner in ("default", "round-robin"):
        yield _cost(partial(step, Arbiter(everyone, learner, seed)), DECISIONS)


def _memory(things: int, seed: int) -> Costs:
    """All are of one hue, in a room of 4 by 4 m, and are seen in every step."""
    rng = stream(seed, "crowd")
    places = rng.uniform(0, 4, (things, 3)) * (1, 1, 0)
    sightings = places + rng.normal(0, 0.01, (8, things, 3))
    seen = cycle(
        [[Observation(*p)._replace(sigma=0.01) for p in each] for each in sightings.tolist()]
    )
    memory = KalmanMemory(max_age=20, gate=1.0)
    yield _cost(lambda: memory.step(Tick(0.0, False), [next(seen)]))
    from scipy.spatial import KDTree

    yield _cost(lambda: KDTree([known[:3] for known in memory.objects]).query(sightings[0]))


def _colours(width: int, height: int, seed: int) -> Costs:
    rng = stream(seed, "picture")
    hsv = rng.integers((0, 0, 60), (180, 80, 200), (height, width, 3), dtype=np.uint8)
    for hue in HUES * 3:
        centre = rng.integers((width, height)).tolist()
        cv2.circle(hsv, centre, width // 20, (hue / 2, 230, 220), -1)
    pixels, finders = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR), [HueFinder(hue) for hue in HUES]

    def ours() -> object:
        frame = Frame(pixels.view)
        return [finder.blobs(frame) for finder in finders]

    def plain() -> object:
        hsv = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)
        masks = (cv2.inRange(hsv, (h / 2 - 6, 110, 40), (h / 2 + 6, 255, 255)) for h in HUES)
        return [cv2.findContours(m, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE) for m in masks]

    return map(_cost, (ours, plain))


def _scenario_step(scenario: str, seed: int) -> float:
    settings = Settings(scenario=scenario, learner="round-robin", seed=seed, epochs=ENDLESS)
    with open_loop(settings) as loop:
        return _cost(loop.step)


def _scenario(scenario: str, seed: int) -> Costs:
    return (_scenario_step(each, seed) for each in (scenario, "reaching"))


def _gymnasium(seed: int) -> Costs:
    import gymnasium

    environment = gymnasium.make("mml_bringup.environments:mml/reaching-v0")
    environment.reset(seed=seed)
    actions = cycle(range(6))
    yield _cost(lambda: environment.step(next(actions))[2] and environment.reset())
    yield _scenario_step("reaching", seed)


def _ros_cycle(seed: int, empty: bool) -> float:
    from mml_bringup.ros_graph import run_nodes
    from mml_ros.lockstep import LockStepNode

    times: list[float] = []

    class Timed(LockStepNode):
        """With `empty`, it works once and from then on sends those same messages again."""

        has_answered = False

        def answer(self, arrived: list[list[Any]]) -> None:
            if self.get_name() == "world":
                times.append(time.process_time())
            if empty and self.has_answered:
                for output in self.outputs:
                    for wire, message in zip(output.wires, output.codec.messages, strict=True):
                        wire.publish(message)
            else:
                super().answer(arrived)
                self.has_answered = True

    graph = graph_of(
        Settings(scenario="reaching", learner="round-robin", seed=seed, epochs=ENDLESS)
    )
    last = WARM_UP_CYCLES + TIMED_CYCLES
    run_nodes(graph, private_namespace(), lambda: len(times) > last, shell=Timed)
    return (times[last] - times[WARM_UP_CYCLES]) / TIMED_CYCLES


def _ros_nodes(seed: int) -> Costs:
    return (_ros_cycle(seed, empty) for empty in (False, True))


def _write_ros1(path: Path, messages: int) -> None:
    from rosbags.rosbag1 import Writer

    from world_bridges.bag.reader import standard_types

    with Writer(path) as writer:
        types = standard_types("ros1")
        topic = writer.add_connection("/number", "std_msgs/msg/Float64", typestore=types)
        for number in range(messages):
            writer.write(topic, 10**6 * number, bytes(8))


def _ros1_bag(path: Path, seed: int) -> Costs:
    from rosbags.rosbag1 import Reader

    from world_bridges.bag.reader import Bag

    readers: tuple[Any, ...] = (Bag, Reader)
    for reader in readers:
        began = time.process_time()
        with reader(path) as bag:
            messages = sum(1 for _ in bag.messages())
        yield (time.process_time() - began) / messages


def _measure(case: Callable[[int], Costs], seed: int) -> dict[str, float]:
    cv2.setNumThreads(0)
    costs = case(seed)
    ours = next(costs)
    # Before the peer runs. `ru_maxrss` would start at the size of the process that started this.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return {"cpu_ms": 1e3 * ours, "peer_ratio": ours / next(costs), "peak_mb": peak * 1024 / 1e6}


def cases(seed: int, folder: Path) -> Iterator[Case]:
    timed: dict[str, Callable[[int], Costs]] = {}
    for modules in (3, 200):
        timed[f"Arbiter, {modules} modules (round robin)"] = partial(_arbiter, modules)
    for things in (10, 100, 1000):
        timed[f"memory, {things} proto-objects (k-d tree search)"] = partial(_memory, things)
    for width, height in ((160, 120), (1280, 720)):
        timed[f"3 colours, {width}x{height} (plain OpenCV)"] = partial(_colours, width, height)
    for name in ("navigation", "crowded", "busy", "reaching-depth", "navigation-perceiver"):
        timed[f"{name} (reaching)"] = partial(_scenario, name)
    timed["Gymnasium (direct calls)"] = _gymnasium
    timed["ROS nodes (empty callbacks)"] = _ros_nodes
    for messages in (50_000, 500_000):
        _write_ros1(path := folder / f"{messages}.bag", messages)
        timed[f"ROS 1 bag, {messages} messages (rosbags)"] = partial(_ros1_bag, path)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name, case in timed.items():
            yield name, fresh.submit(_measure, case, seed).result()
