"""Proposes directions that have not been looked at for long (Eqs 4.6 and 4.7 of the thesis)."""

import math

import numpy as np

from mml_core.geometry import Camera
from mml_core.records import Frame, Request, Tick
from perception_modules.gaze_module import FIXATION_DISTANCE, GazeModule, Percept

CELL = math.radians(5)
PANS = np.arange(-8, 9) * CELL
TILTS = np.arange(-12, 3) * CELL
GROWTH = 0.01
INHIBITION_VARIANCE = 2 * CELL**2


class Explorer(GazeModule):
    """Each cell of a pan-tilt map grows in every step, and is suppressed near the gaze."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.novelty = np.zeros((len(TILTS), len(PANS)))

    def step(self, tick: Tick, frame: Frame, camera: Camera) -> Percept:
        if tick.starts_epoch:
            self.novelty[:] = 0
        x, y, z = camera.ahead
        near_pan = np.exp((PANS - math.atan2(y, x)) ** 2 / (-2 * INHIBITION_VARIANCE))
        near_tilt = np.exp(
            (TILTS - math.atan2(z, math.hypot(x, y))) ** 2 / (-2 * INHIBITION_VARIANCE)
        )
        self.novelty += GROWTH
        self.novelty *= 1 - near_tilt[:, None] * near_pan
        totals = self.novelty.cumsum()
        row, column = divmod(int(totals.searchsorted(self._rng.random() * totals[-1])), len(PANS))
        pan, tilt = float(PANS[column]), float(TILTS[row])
        x, y, z = camera.position
        level = FIXATION_DISTANCE * math.cos(tilt)
        height = z + FIXATION_DISTANCE * math.sin(tilt)
        return Request(1.0, (x + level * math.cos(pan), y + level * math.sin(pan), height)), []
