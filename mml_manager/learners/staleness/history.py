"""The latest steps of all tasks, in their order: the evidence of the regression."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness.terms import CURVES, INPUTS, OBSERVATION_AGE, ORDER, Term

Levels = NDArray[np.uint8]
Steps = NDArray[np.void]
FLAGS = [("rewarded", "?"), ("ended", "?"), ("explored", "?")]
STEP = np.dtype([("granted", "<i2"), ("reward", "<f8"), *FLAGS, ("task", "u1")])
NOBODY = -1


def is_terminal(steps: Steps) -> bool:
    """Whether reward comes at the ends of episodes alone."""
    return bool(steps["ended"].any() and not steps["reward"][~steps["ended"]].any())


def is_sampled(steps: Steps) -> bool:
    """Whether rewards are rare, and come by the clock or regardless of who is granted."""
    rewarded, granted = steps["rewarded"], steps["granted"] + 1
    gaps, expected = np.diff(rewarded.nonzero()[0]), np.bincount(granted) * rewarded.mean() + 1e-9
    chi_squared = ((np.bincount(granted, rewarded) - expected) ** 2 / expected).sum()
    is_fair = chi_squared < len(expected) + 3 * np.sqrt(2 * len(expected))
    return bool(rewarded.mean() < 0.6 and (is_fair or 4 * gaps.std() < gaps.mean()))


class History:
    """Steps are only ever appended in place, so a slice stays valid while a fit reads it."""

    def __init__(self, steps: Steps, levels: Levels) -> None:
        self._steps, self._levels = steps, levels
        self.modules, self.length = levels.shape[1:]

    @classmethod
    def empty(cls, modules: int) -> "History":
        return cls(np.zeros(0, STEP), np.zeros((len(INPUTS), modules, 0), np.uint8))

    @property
    def steps(self) -> Steps:
        return self._steps[: self.length]

    @property
    def levels(self) -> Levels:
        """By input, module and step."""
        return self._levels[..., : self.length]

    def __getitem__(self, steps: Any) -> "History":
        """A slice, or a copy of the steps with these numbers."""
        if isinstance(steps, slice):
            return History(self.steps[steps], self.levels[..., steps])
        return History(self.steps[steps], self.levels.take(steps, axis=2))

    def __add__(self, later: "History") -> "History":
        return History(np.append(self.steps, later.steps), np.dstack([self.levels, later.levels]))

    def append(self, levels: Levels, granted: int, task: int) -> None:
        if self.length == len(self._steps):
            room = self.length // 4 + 64
            self._steps = np.append(self._steps, np.zeros(room, STEP))
            self._levels = np.pad(self._levels, [(0, 0), (0, 0), (0, room)])
        self._steps[self.length] = granted, 0.0, False, False, False, task
        self._levels[..., self.length] = levels
        self.length += 1

    def add_module(self) -> None:
        self._levels = np.pad(self._levels, [(0, 0), (0, 1), (0, 0)])
        self.modules += 1

    def levels_for(self, input: int, when: str, modules: slice) -> Levels:
        """By module and step. An observation's age is the one that the step left behind."""
        levels = self.levels[input, modules]
        if input == OBSERVATION_AGE:
            return np.hstack([levels[:, 1:], levels[:, -1:]])
        if when == "waiting":
            return levels * (
                self.steps["granted"] != np.arange(self.modules, dtype="i2")[modules, None]
            )
        return levels

    def column(self, term: Term) -> Floats:
        """The term's value in each step."""
        granted = self.steps["granted"]
        if term.family == ORDER:
            return self._completions(term.modules).astype(np.float64)
        curve = CURVES[term.family, term.parameter]
        if curve.when == "granted" and not term.modules:
            levels = self.levels[curve.input, granted, np.arange(self.length)]
            return curve.values.take(levels) * (granted != NOBODY)
        modules = slice(term.modules[0], term.modules[0] + 1) if term.modules else slice(None)
        values = curve.values.take(self.levels_for(curve.input, curve.when, modules)).sum(axis=0)
        return values * (granted == term.modules[0]) if curve.when == "granted" else values

    def _completions(self, order: tuple[int, ...]) -> NDArray[np.bool_]:
        granted, goes_on = self.steps["granted"], ~self.steps["ended"]
        matches = granted == order[0]
        if len(set(order)) == 1:  # a run starts again when it is complete
            steps = np.arange(self.length)
            starts = ~np.append(False, (matches & goes_on)[:-1])
            return matches & ((steps - np.maximum.accumulate(steps * starts) + 1) % len(order) == 0)
        for module in order[1:]:
            matches = np.append(False, (matches & goes_on)[:-1]) & (granted == module)
        return matches
