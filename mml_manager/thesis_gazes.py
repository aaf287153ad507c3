"""The two hand-made ways of sharing the gaze that the thesis compares with (section 4.3)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mml_core.geometry import Vector
from mml_core.graph import Part
from mml_core.records import Request, Tick
from mml_core.sampling import softmax_choice

# The thesis gives none of these for its saliency map, so they are fitted to Table 4.3.
SPREAD = 0.25  # of a peak, in radians
PERSISTENCE = 0.7  # what a step leaves of an inhibition
THRESHOLD = 0.3

Decision = tuple[str | None, Vector | None]


class SaliencyGaze(Part):
    """Each request is a peak on a map of directions, and places looked at are inhibited a while.

    The highest peak wins if it is above a threshold. Peaks add up where they overlap.
    """

    def __init__(self, modules: Sequence[str], eye: Vector, rng: np.random.Generator) -> None:
        self._modules, self._eye, self._rng = modules, eye, rng
        self._visited: list[tuple[Vector, float]] = []

    def step(self, tick: Tick, requests: Sequence[Request], *_: Any) -> Decision:
        visited = [] if tick.starts_epoch else self._visited
        self._visited = [(place, weight * PERSISTENCE) for place, weight in visited]
        asking = [
            (name, request.target, self._direction(request.target))
            for name, request in zip(self._modules, requests, strict=True)
            if request.target
        ]
        peaks = [(direction, 1.0) for _, _, direction in asking]
        heights = [self._height(at, peaks) - self._height(at, visited) for at, _ in peaks]
        if not heights or max(heights) < THRESHOLD:
            return None, None
        name, target, direction = asking[softmax_choice(heights, 0, self._rng)]
        self._visited.append((direction, 1.0))
        return name, target

    def _direction(self, target: Vector) -> Vector:
        distance = math.dist(target, self._eye)
        x, y, z = ((there - here) / distance for there, here in zip(target, self._eye, strict=True))
        return x, y, z

    def _height(self, at: Vector, bumps: list[tuple[Vector, float]]) -> float:
        return sum(
            weight * math.exp(-0.5 * (math.dist(at, place) / SPREAD) ** 2)
            for place, weight in bumps
        )


class TaskBasedGaze(Part):
    """Tosses a coin between a partner and the tracker that the policy hints at."""

    def __init__(
        self,
        modules: Sequence[str],
        trackers: Sequence[str],
        partners: Sequence[str],
        rng: np.random.Generator,
    ) -> None:
        self._modules, self._trackers, self._partners, self._rng = modules, trackers, partners, rng

    def step(
        self, tick: Tick, requests: Sequence[Request], hints: Sequence[float], *_: Any
    ) -> Decision:
        if self._rng.random() < 0.5:
            name = self._partners[int(self._rng.integers(len(self._partners)))]
        else:
            name = self._trackers[hints.index(max(hints))]
        target = requests[self._modules.index(name)].target
        return (name, target) if target else (None, None)
