"""A module that is of no use to any task."""

import numpy as np

from mml_core.geometry import Camera, Vector
from mml_core.records import NO_REQUEST, Frame, Request, Tick
from perception_modules.gaze_module import GazeModule, Percept


class Distractor(GazeModule):
    """In each step it asks, with probability `chance`, to look at a place where nothing is."""

    def __init__(self, place: Vector, chance: float, rng: np.random.Generator) -> None:
        self._request, self._chance, self._rng = Request(1.0, place), chance, rng

    def step(self, tick: Tick, frame: Frame, camera: Camera) -> Percept:
        return self._request if self._rng.random() < self._chance else NO_REQUEST, []
