"""An interval for the difference between two arms, which holds however often one looks.

Stretch k goes to the learner (A = 1) with the chance p, and earns Y over n episodes or seconds.
If the learner adds δ for each of those, the baseline would have earned Y − δ·A·n whatever the coin
showed. So does its residual from a forecast by the earlier stretches (the bars):

    u(δ) = (Y − n·Ȳ) − δ·n·(A − Ā)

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
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt

from mml_manager.learners.base import Floats

ALPHA = 0.05
SCALE_STRETCHES = 10  # those that set ρ
GAINS = (0.03, 0.15, 0.6)  # of the moving averages. The one that has erred least is the forecast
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


class Forecast(Saved):
    outcome: float = 0.0
    arm: float = 0.0
    error: NonNegativeFloat = 0.0


class ConfidenceSequence(Saved):
    stretches: NonNegativeInt = 0
    informative: NonNegativeInt = 0  # the stretches whose outcome was not exactly the forecast
    forecasts: tuple[Forecast, Forecast, Forecast] = (Forecast(), Forecast(), Forecast())
    score: tuple[float, float] = (0.0, 0.0)  # S, as its terms in 1 and −δ
    variance: Quadratic = (0.0, 0.0, 0.0)
    scale: Quadratic = (0.0, 0.0, 0.0)

    def add(self, total: float, exposure: float, is_learner: bool, chance: float) -> None:
        """Takes a stretch: Y, n, A and p."""
        if self.stretches:
            best = min(self.forecasts, key=lambda forecast: forecast.error)
            residual = total - exposure * best.outcome
            slope = exposure * (is_learner - best.arm)
            coin, spread = is_learner - chance, chance * (1 - chance)
            self.score = self.score[0] + coin * residual, self.score[1] + coin * slope
            self.variance = _plus(self.variance, (coin**2 + 2 * spread) / 3, residual, slope)
            if self.informative < SCALE_STRETCHES:
                self.scale = _plus(self.scale, spread, residual, slope)
            self.informative += abs(residual) > ROUNDING * abs(total)
        self.stretches += 1
        for least_gain, forecast in zip(GAINS, self.forecasts, strict=True):
            gain, miss = max(least_gain, 1 / self.stretches), total / exposure - forecast.outcome
            forecast.error += miss**2 if self.stretches > 1 else 0.0
            forecast.outcome += gain * miss
            forecast.arm += gain * (is_learner - forecast.arm)

    def afresh(self) -> Self:
        """A sequence that keeps only the forecasts."""
        return type(self)(stretches=self.stretches, forecasts=self.forecasts).model_copy(deep=True)

    def interval(self) -> Interval:
        if self.score[1] <= 0 or self.variance[2] <= 0:
            return Interval()
        estimate = self.score[0] / self.score[1]
        if self.informative < SCALE_STRETCHES:
            return Interval(estimate)
        offsets = math.sqrt(self.variance[0] / self.variance[2]) * OFFSETS
        low, high = (self._reach(estimate + side * offsets, offsets) for side in (-1, 1))
        return Interval(estimate, estimate - low, estimate + high)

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
