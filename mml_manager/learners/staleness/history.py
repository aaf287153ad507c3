"""The latest steps of one task: the evidence of the regression."""

import numpy as np
from numpy.typing import NDArray

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness.terms import (
    CURVES,
    INPUTS,
    OBSERVATION_AGE,
    ORDER,
    Term,
)

Levels = NDArray[np.uint8]
STEP = np.dtype([("granted", "<i2"), ("reward", "<f8"), ("paid", "?"), ("ended", "?")])
NOBODY = -1


class History:
    """Steps are only ever appended in place, so a slice stays valid while a fit reads it."""

    def __init__(self, steps: NDArray[np.void], levels: Levels) -> None:
        self._steps, self._levels = steps, levels
        self.modules, self.length = levels.shape[1:]

    @classmethod
    def empty(cls, modules: int) -> "History":
        return cls(np.zeros(0, STEP), np.zeros((len(INPUTS), modules, 0), np.uint8))

    @property
    def steps(self) -> NDArray[np.void]:
        return self._steps[: self.length]

    @property
    def levels(self) -> Levels:
        """By input, module and step."""
        return self._levels[..., : self.length]

    def __getitem__(self, steps: slice) -> "History":
        return History(self.steps[steps], self.levels[..., steps])

    def __add__(self, later: "History") -> "History":
        return History(np.append(self.steps, later.steps), np.dstack([self.levels, later.levels]))

    def is_terminal(self) -> bool:
        """Whether reward comes at the ends of episodes alone."""
        ended = self.steps["ended"]
        return bool(ended.any() and not self.steps["reward"][~ended].any())

    def is_sampled(self) -> bool:
        """Whether payments are rare, and come by the clock or regardless of who is granted."""
        paid, granted = self.steps["paid"], self.steps["granted"] + 1
        gaps, expected = np.diff(paid.nonzero()[0]), np.bincount(granted) * paid.mean() + 1e-9
        chi_squared = ((np.bincount(granted, paid) - expected) ** 2 / expected).sum()
        is_fair = chi_squared < self.modules + 3 * np.sqrt(2 * self.modules)
        return bool(paid.mean() < 0.6 and (is_fair or 4 * gaps.std() < gaps.mean()))

    def headroom(self) -> float:
        """How far the last 30 episodes were from the best outcome: 1 if all had the worst."""
        outcomes = self.steps["reward"][:-1][self.steps["ended"][:-1]]
        span = float(np.ptp(outcomes)) if len(outcomes) else 0.0
        return float((outcomes.max() - outcomes[-30:]).mean()) / span if span else 1.0

    def append(self, levels: Levels, granted: int) -> None:
        if self.length == len(self._steps):
            room = self.length // 4 + 64
            self._steps = np.append(self._steps, np.zeros(room, STEP))
            self._levels = np.pad(self._levels, [(0, 0), (0, 0), (0, room)])
        self._steps[self.length] = granted, 0.0, False, False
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
