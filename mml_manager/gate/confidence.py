"""An interval for the difference between two arms, which holds however often one looks.

Stretch k goes to the learner (A = 1) with the chance p. It earns Y over n episodes or seconds, of
which D were the learner's. If the learner adds δ for each, the baseline would have earned Y − δ·D
whatever the coins showed. The same holds for the residual u, which takes out the level of the
stretches before (a moving average with the gain g, marked by bars) and of the one after:

    r(δ) = (Y − n·Ȳ) − δ·(D − n·D̄)        u[k] = r[k] − g·r[k + 1]

Only the coins are taken as random, so the reward may drift, be correlated and have any scale:

    S = Σ (A − p)·u        V = Σ ((A − p)² + 2p(1 − p)) / 3 · u²

S is a martingale, and is sub-Gaussian with the variance process V (Delyon's inequality; Howard and
others 2020, "Time-uniform Chernoff bounds via nonnegative supermartingales"). The interval holds
each δ within Robbins's normal mixture boundary (Howard and others 2021, "Time-uniform,
nonparametric, nonasymptotic confidence sequences"):

    S² ≤ (V + ρ) · log((V + ρ) / (ρ·α²))

ρ is Σ p(1 − p)·u² over the first stretches, which sets the scale and owes nothing to the coins.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt

from mml_manager.learners.base import Floats

ALPHA = 0.05
SCALE_STRETCHES = 10  # those that set ρ
GAIN = 0.15
OFFSETS = np.geomspace(1e-5, 1e3, 3000)  # from the estimate, at which the boundary is tried
ROUNDING = 1e-12

Quadratic = tuple[float, float, float]  # a weighted sum of u², as its terms in 1, −2δ and δ²


class Interval(NamedTuple):
    """The learner's figure less the baseline's. An end is infinite until the evidence bounds it."""

    estimate: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    @property
    def sign(self) -> int:
        """1 or −1 if all of it lies on that side of zero, and otherwise 0."""
        return (self.low > 0) - (self.high < 0)

    def __str__(self) -> str:
        if math.isinf(self.high - self.low):
            return "not yet known"
        return f"{self.estimate:+.3g} ({self.low:+.3g} to {self.high:+.3g})"


class Saved(BaseModel):
    """State that changes, and that is checked when it is read from a file."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Outcome(NamedTuple):
    """Of one stretch: Y, n, D, A and p."""

    total: float
    exposure: float
    dose: float
    is_learner: bool
    chance: float


class ConfidenceSequence(Saved):
    stretches: NonNegativeInt = 0
    informative: NonNegativeInt = 0  # the stretches whose residual was not 0
    level: tuple[float, float] = (0.0, 0.0)  # Ȳ and D̄
    latest: tuple[float, float, bool, float] | None = None  # r as its terms in 1 and −δ, A and p
    score: tuple[float, float] = (0.0, 0.0)  # S, likewise
    variance: Quadratic = (0.0, 0.0, 0.0)
    scale: Quadratic = (0.0, 0.0, 0.0)

    def add(self, outcome: Outcome) -> None:
        total, exposure, dose, is_learner, chance = outcome
        residual, slope = total - exposure * self.level[0], dose - exposure * self.level[1]
        if abs(residual) <= ROUNDING * abs(total):
            residual = 0.0
        if last := self.latest:
            self._score(last[0] - GAIN * residual, last[1] - GAIN * slope, last[2], last[3])
        if self.stretches:
            self.latest = residual, slope, is_learner, chance
        self.stretches += 1
        step = max(GAIN, 1 / self.stretches) / exposure
        self.level = self.level[0] + step * residual, self.level[1] + step * slope

    def afresh(self) -> Self:
        """A sequence that keeps only the level, and the stretch that is not yet scored."""
        return type(self)(stretches=self.stretches, level=self.level, latest=self.latest)

    def interval(self) -> Interval:
        if self.score[1] <= 0 or self.variance[2] <= 0:
            return Interval()
        estimate = self.score[0] / self.score[1]
        if self.informative < SCALE_STRETCHES:
            return Interval(estimate)
        offsets = math.sqrt(self.variance[0] / self.variance[2]) * OFFSETS
        low, high = (self._reach(estimate + side * offsets, offsets) for side in (-1, 1))
        return Interval(estimate, estimate - low, estimate + high)

    def _score(self, residual: float, slope: float, is_learner: bool, chance: float) -> None:
        coin, spread = is_learner - chance, chance * (1 - chance)
        self.score = self.score[0] + coin * residual, self.score[1] + coin * slope
        self.variance = _plus(self.variance, (coin**2 + 2 * spread) / 3, residual, slope)
        if self.informative < SCALE_STRETCHES:
            self.scale = _plus(self.scale, spread, residual, slope)
        self.informative += residual != 0

    def _reach(self, differences: Floats, offsets: Floats) -> float:
        """The first offset from which on every difference is refuted."""
        scale = _at(self.scale, differences)
        padded = _at(self.variance, differences) + scale
        score = self.score[0] - differences * self.score[1]
        (inside,) = (score**2 <= padded * np.log(padded / scale / ALPHA**2)).nonzero()
        beyond = inside[-1] + 1 if len(inside) else 0
        return float(offsets[beyond]) if beyond < len(offsets) else math.inf


def _plus(sums: Quadratic, weight: float, residual: float, slope: float) -> Quadratic:
    return (
        sums[0] + weight * residual**2,
        sums[1] + weight * residual * slope,
        sums[2] + weight * slope**2,
    )


def _at(sums: Quadratic, differences: Floats) -> Floats:
    value = sums[0] - 2 * differences * sums[1] + differences**2 * sums[2]
    return np.maximum(value, max(ROUNDING * sums[0], 1e-300))
