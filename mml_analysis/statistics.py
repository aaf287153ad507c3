"""Means with 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float
    margin: float  # half the width of the interval; NaN for a single value

    def __str__(self) -> str:
        scale = max(abs(self.mean), 0 if math.isnan(self.margin) else self.margin)
        digits = 0 if scale >= 1000 else 1 if scale >= 10 else 2 if scale >= 0.1 else 3
        mean = f"{self.mean:.{digits}f}"
        return mean if math.isnan(self.margin) else f"{mean} ± {self.margin:.{digits}f}"


def estimate(values: Sequence[float]) -> Estimate:
    """Student's t interval. For a paired comparison, pass the differences."""
    count = len(values)
    if count < 2:
        return Estimate(float(values[0]), math.nan)
    margin = stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count)
    return Estimate(float(np.mean(values)), float(margin))
