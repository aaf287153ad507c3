"""Plays a video through a CPU budget.

Frames do not depend on the grants and the detectors are deterministic. So each detector runs once
on each frame, with its process time measured, and every method then draws on those same runs.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mml_analysis.moments import Claim
from mml_analysis.recall import matches
from mml_core.records import Observation, Tick
from mml_core.sampling import stream
from mml_manager.gate.config import Config
from mml_replay.budgeted_run import FRAMES_REMEMBERED
from mml_replay.footage import Footage, Look
from mml_replay.plans import one_cpu_for
from mml_replay.played_gate import PlayedGate
from perception_modules.pedestrians import region_detectors
from scene_memory.working_memory import WorkingMemory
from world_bridges.bag.reader import Bag

FRAME_SECONDS = 0.1
RADIUS = 32.0  # pixels, about the width of a person
WINDOW_FRAMES = 50


class Run(NamedTuple):
    module: str
    frame: int
    started: float


Looks = Sequence[dict[str, Look]]  # by frame, then by module


def look_at_everything(video: Path) -> Looks:
    cv2.setNumThreads(0)
    with Bag(video) as bag:
        steps = Footage(bag).steps(region_detectors())
        return [{str(name): look() for name, look in step.looks.items()} for step in steps]


def full_load(looks: Looks) -> float:
    """The cores that it takes to run everything on every frame."""
    seconds = sum(look.seconds for frame in looks for look in frame.values())
    return seconds / (len(looks) * FRAME_SECONDS)


def throttled(looks: Looks, budget: float, rates: dict[str, float], seed: int) -> list[Run]:
    """Each module at a steady rate, in these proportions, and with a phase of its own."""
    load = sum(rates[name] * look.seconds for frame in looks for name, look in frame.items())
    scale = budget * len(looks) * FRAME_SECONDS / load
    phases = stream(seed, "phases").random(len(rates))
    return [
        Run(name, frame, frame * FRAME_SECONDS)
        for frame in range(len(looks))
        for (name, rate), phase in zip(rates.items(), phases, strict=True)
        if int(phase + (frame + 1) * rate * scale) > int(phase + frame * rate * scale)
    ]


def rates_with_hindsight(looks: Looks) -> dict[str, float]:
    """√(things found / cost), which minimises the mean age of what memory holds."""
    found = {name: sum(len(frame[name].seen) for frame in looks) for name in looks[0]}
    seconds = {name: sum(frame[name].seconds for frame in looks) for name in found}
    return {name: (found[name] / seconds[name]) ** 0.5 for name in found}


def arbitrated(
    looks: Looks, budget: float, learner: str, seed: int
) -> tuple[list[Run], list[float]]:
    """The runs that the gate grants, and its own process seconds during each frame."""
    names = stream(seed, "order").permutation(list(looks[0])).tolist()
    keys = one_cpu_for(names, budget, RADIUS) | {"learner": learner, "seed": seed}
    gate, runs, own_seconds = PlayedGate(Config.model_validate(keys)), [], []

    def run(name: str, frame: int) -> Look:
        runs.append(Run(name, frame, gate.time))
        return looks[frame][name]

    for frame in range(len(looks)):
        offers = {Claim("cpu", name): partial(run, name, frame) for name in names}
        began = time.process_time()
        gate.play(offers, frame * FRAME_SECONDS, (frame + 1) * FRAME_SECONDS)
        own_seconds.append(time.process_time() - began)
    return runs, own_seconds


def memories(looks: Looks, runs: Sequence[Run], oldest: int) -> list[list[tuple[float, ...]]]:
    """Where the working memory has things, no older than `oldest`, at the end of each frame."""
    reports: list[list[list[Observation]]] = [[] for _ in looks]
    for module, frame, started in runs:
        look = looks[frame][module]
        if (ended := int((started + look.seconds) / FRAME_SECONDS)) < len(looks):
            reports[ended].append(look.seen)
    memory, tick = WorkingMemory(FRAMES_REMEMBERED, RADIUS), Tick(0.0, False)
    return [
        [thing[:2] for thing in memory.step(tick, report)[0] if thing.age <= oldest]
        for report in reports
    ]


def scorer(looks: Looks, first: int) -> Callable[[str, float, int], dict[str, float]]:
    """A function from method, budget and seed to the metrics of the frames from `first` on."""
    everything = [Run(n, at, at * FRAME_SECONDS) for at, frame in enumerate(looks) for n in frame]
    present = memories(looks, everything, oldest=0)[first:]
    rates = {
        "throttle": dict.fromkeys(looks[0], 1.0),
        "hindsight": rates_with_hindsight(looks[first:]),
    }

    def score(method: str, budget: float, seed: int) -> dict[str, float]:
        if method in rates:
            runs, own_seconds = throttled(looks, budget, rates[method], seed), [0.0] * len(looks)
        else:
            runs, own_seconds = arbitrated(looks, budget, method, seed)
        remembered = memories(looks, runs, FRAMES_REMEMBERED)[first:]
        found = sum(matches(*pair, RADIUS) for pair in zip(present, remembered, strict=True))
        busy = _busy_seconds_by_frame(looks, runs)
        windows = np.convolve(busy, np.ones(WINDOW_FRAMES), "valid")
        return {
            "recall": found / sum(map(len, present)),
            "precision": found / max(1, sum(map(len, remembered))),
            "cpu": float(busy[first:].sum()) + sum(own_seconds[first:]),
            "arbiter_cpu": sum(own_seconds[first:]),
            "worst_5s_over_budget": windows.max() / (budget * WINDOW_FRAMES * FRAME_SECONDS),
        }

    return score


def _busy_seconds_by_frame(looks: Looks, runs: Sequence[Run]) -> np.ndarray:
    edges = np.arange(len(looks) + 1) * FRAME_SECONDS
    busy_by = np.zeros(len(edges))
    for module, frame, started in runs:
        busy_by += np.clip(edges - started, 0, looks[frame][module].seconds)
    return np.diff(busy_by)
