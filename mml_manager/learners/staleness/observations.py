"""Turns steps into the rows of a regression whose noise is white."""

import math
from typing import Any, NamedTuple

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.history import History, is_terminal
from mml_manager.learners.staleness.terms import Term

TINY = 1e-9  # a variance that counts as none, of rewards scaled to at most 1


class Timing(NamedTuple):
    """Which steps a reward is for: `width` steps that ended `delay` steps ago."""

    delay: int = 0
    width: int = 1  # 0: all since the last reward
    rewarded_only: bool = False  # a step without a reward is no observation, rather than a 0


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


class Range(NamedTuple):
    """Rewards further than `limit` from the `median` are rare events, left to the hazards."""

    median: float = 0.0
    limit: float = 0.0  # 0 while no two rewards differ
    largest: float = 0.0  # of the distances so far

    @classmethod
    def of(cls, rewards: Floats) -> "Range":
        median = float(np.median(rewards))
        sizes = np.sort(abs(rewards[rewards != median] - median))
        if len(sizes) < 3:
            return cls(median)
        return cls(median, hyper.RARE * float(sizes[-max(3, len(sizes) // 10)]), float(sizes[-1]))

    def excess(self, reward: float) -> float:
        """What lies beyond the limit. The first such reward may be a fault, and does not count."""
        size = min(abs(reward - self.median), hyper.RARE * self.largest) - self.limit
        return math.copysign(size, reward - self.median) * (size > 0 and self.largest > self.limit)


class Observations:
    """The rewards for the steps `own` of a log, scaled so that a weight of 1 is `unit` a step."""

    def __init__(self, log: History, own: Any, timing: Timing) -> None:
        own = own[own + timing.delay < log.length]
        is_whole = own[-1] - own[0] == len(own) - 1
        self.history = history = log[own[0] : own[-1] + 1] if is_whole else log[own]
        self.timing, steps, numbers = timing, history.steps, np.arange(len(own))
        # The first rewards are for steps that came before the history.
        first = max(min(timing.width - 1, history.length // 2), 0)
        self.steps = numbers[steps["rewarded"]] if timing.rewarded_only else numbers[first:]
        starts = np.maximum.accumulate(numbers * np.append(True, steps["ended"][:-1]))[self.steps]
        self._stops = self.steps + 1
        firsts = self._stops - timing.width if timing.width else np.append(0, self._stops[:-1])
        self._firsts = np.maximum(firsts, starts)
        # A late reward may have come during another task.
        arrivals = log.steps[own[self.steps] + timing.delay]
        self.range = Range.of(arrivals["reward"])
        whole, limit = arrivals["reward"] - self.range.median, self.range.limit or np.inf
        rewards = whole.clip(-limit, limit)
        self.excess, self.mean = whole - rewards, float(self.range.median + rewards.mean())
        tasks = steps["task"][self.steps]
        if tasks.min() < tasks.max():  # each task has its own level of reward
            rewards -= (np.bincount(tasks, rewards) / np.bincount(tasks).clip(1))[tasks]
        scale = float(abs(rewards).max()) or 1.0
        self.rewards = rewards / scale
        # A weight counts for each step, though only some steps may have been observed.
        is_sampled = timing.rewarded_only and timing.width
        self.unit = scale * (steps["rewarded"].mean() if is_sampled else 1)
        self.means: dict[Term, float] = {}  # of the terms whose columns were made
        self.is_for_hazards = bool(timing.width) and is_terminal(steps)
        # Whatever is granted, there is an offset, and episodes end and have a length.
        others = [arrivals["ended"], (self._stops - self._firsts) * (not timing.width)]
        self.fixed = np.array([np.ones(len(rewards)), *(x for x in others if x.min() < x.max())])

    def trust(self, residuals: Floats) -> Floats:
        """The factor on each row that makes the noise equally large after every module's grant."""
        groups = (self.history.steps["granted"][self.steps] + 1) * (self.timing.width == 1)
        counts, usual = np.bincount(groups), residuals.var() + TINY
        squares = np.bincount(groups, residuals**2)
        squares -= np.bincount(groups, residuals) ** 2 / counts.clip(1)
        variances = (squares / usual + hyper.EQUAL_NOISE) / (counts + hyper.EQUAL_NOISE)
        return (variances**-0.5)[groups]

    def columns(self, terms: list[Term]) -> Floats:
        """Centred, by term and observation."""
        columns = np.empty((len(terms), self.history.length))
        for row, term in enumerate(terms):
            columns[row] = self.history.column(term)
        self.means.update(zip(terms, columns.mean(axis=1).tolist(), strict=True))
        if self.timing.width != 1 or self.timing.rewarded_only:
            sums = np.zeros((len(terms), self.history.length + 1))
            np.cumsum(columns / (self.timing.width or 1), axis=1, out=sums[:, 1:])
            columns = sums.take(self._stops, 1) - sums.take(self._firsts, 1)
        return columns - columns.mean(axis=1, keepdims=True)

    def by_step(self, values: Floats) -> Floats:
        """The transpose of `columns`: hands each observation's value to the steps it is for."""
        size = self.history.length + 1
        edges = np.bincount(self._firsts, values, size) - np.bincount(self._stops, values, size)
        return edges.cumsum()[:-1]
