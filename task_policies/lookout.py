"""Remembers where the rover has looked, which memory cannot: it holds only what was found."""

import math
from collections import deque
from collections.abc import Iterable

from mml_core.records import Odometry

LOOKS_KEPT = 4


class Lookout:
    """For each hue, the latest poses from which a module finished looking for it."""

    def __init__(self, hues: Iterable[float]) -> None:
        self._looks: dict[float, deque[tuple[int, Odometry, float]]] = {
            hue: deque(maxlen=LOOKS_KEPT) for hue in hues
        }
        self._now = 0

    def step(self, looked_for: Iterable[float], rover: Odometry, view: float) -> None:
        """`view` is the camera's width, in radians."""
        self._now += 1
        for hue in looked_for:
            self._looks[hue].appendleft((self._now, rover, view))

    def steps_since_seen(self, hue: float, spot: complex) -> float:
        """Since a look for `hue` had `spot` in view; infinite if none had."""
        for when, rover, view in self._looks[hue]:
            if abs(bearing_of(spot.real, spot.imag, rover)) < view / 2:
                return self._now - when
        return math.inf


def bearing_of(x: float, y: float, rover: Odometry) -> float:
    """Radians to the left of straight ahead, within ±π."""
    return math.remainder(math.atan2(y - rover.y, x - rover.x) - rover.heading, math.tau)
