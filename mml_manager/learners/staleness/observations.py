"""Turns steps into the rows of a regression whose noise is white."""

from typing import NamedTuple

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness.history import History
from mml_manager.learners.staleness.terms import Term

TINY = 1e-9  # a variance that counts as none, of rewards scaled to at most 1


class Timing(NamedTuple):
    """Which steps a reward is for: `width` steps that ended `delay` steps ago."""

    delay: int = 0
    width: int = 1  # 0: all since the last payment
    paid_only: bool = False  # a step without a payment is no observation, rather than a 0


class Noise(NamedTuple):
    """An ARMA(1, 1) process: n[t] = ar n[t − 1] + e[t] − ma e[t − 1], where e is white."""

    ar: float = 0.0
    ma: float = 0.0

    @classmethod
    def fitted(cls, noise: Floats) -> tuple["Noise", float]:
        """With the sum of the squares of e. White noise is preferred, by Schwarz's criterion."""
        best, least = cls(), float(noise @ noise)
        for ma in (0.0, 0.5, 0.8, 0.95):
            smooth = cls(0.0, ma).whiten(noise)
            ar = float(smooth[1:] @ smooth[:-1] / (smooth[:-1] @ smooth[:-1] + TINY))
            candidate = cls(min(max(ar, ma), 0.995), ma)
            white = candidate.whiten(noise)
            if (squares := float(white @ white) * (1 + 8 / len(noise))) < least:
                best, least = candidate, squares
        return best, least

    def whiten(self, series: Floats, transposed: bool = False) -> Floats:
        """e from n, along the last axis."""
        if transposed:
            return self.whiten(series[::-1])[::-1]
        if self == Noise():
            return series
        series, raw, lag = series.copy(), series, 1
        series[..., 1:] -= self.ar * raw[..., :-1]
        series[..., 0] *= np.sqrt(1 - (self.ar - self.ma) ** 2)
        while self.ma**lag > 1e-3:  # 1 / (1 − x) = (1 + x)(1 + x²)(1 + x⁴)…
            series[..., lag:] += self.ma**lag * series[..., :-lag]
            lag *= 2
        return series


class Observations:
    """The rewards of a history under one timing, scaled so that a weight of 1 is `unit` a step."""

    def __init__(self, history: History, timing: Timing) -> None:
        self.history, self.timing = history, timing
        steps, numbers = history.steps, np.arange(history.length)
        # The first rewards are for steps that came before the history.
        first = min(timing.delay + timing.width - 1, history.length // 2)
        self.steps = numbers[steps["paid"]] if timing.paid_only else numbers[max(first, 0) :]
        starts = np.maximum.accumulate(numbers * np.append(True, steps["ended"][:-1]))[self.steps]
        self._stops = np.maximum(self.steps + 1 - timing.delay, starts)
        firsts = self._stops - timing.width if timing.width else np.append(0, self._stops[:-1])
        self._firsts = np.maximum(firsts, starts)
        rewards = steps["reward"][self.steps]
        median = np.median(rewards)
        rewards = rewards - median
        # A size of reward that came only once or twice may be a fault.
        if third_largest := np.sort(abs(rewards))[-3:][0]:
            rewards = rewards.clip(-4 * third_largest, 4 * third_largest)
        scale = float(abs(rewards).max()) or 1.0
        self.rewards, self.mean = rewards / scale, float(median + rewards.mean())
        # A weight counts for each step, though only some steps may have been observed.
        self.unit = scale * (steps["paid"].mean() if timing.paid_only and timing.width else 1)
        self.means: dict[Term, float] = {}  # of the terms whose columns were made
        # Whatever is granted, there is an offset, and episodes end and have a length.
        others = [steps["ended"][self.steps], (self._stops - self._firsts) * (not timing.width)]
        self.fixed = np.array([np.ones(len(rewards)), *(x for x in others if x.min() < x.max())])

    def columns(self, terms: list[Term]) -> Floats:
        """Centred, by term and observation."""
        columns = np.empty((len(terms), self.history.length))
        for row, term in enumerate(terms):
            columns[row] = self.history.column(term)
        self.means.update(zip(terms, columns.mean(axis=1).tolist(), strict=True))
        if self.timing != Timing():
            sums = np.zeros((len(terms), self.history.length + 1))
            np.cumsum(columns / (self.timing.width or 1), axis=1, out=sums[:, 1:])
            columns = sums.take(self._stops, 1) - sums.take(self._firsts, 1)
        return columns - columns.mean(axis=1, keepdims=True)

    def by_step(self, values: Floats) -> Floats:
        """The transpose of `columns`: hands each observation's value to the steps it is for."""
        size = self.history.length + 1
        edges = np.bincount(self._firsts, values, size) - np.bincount(self._stops, values, size)
        return edges.cumsum()[:-1]
