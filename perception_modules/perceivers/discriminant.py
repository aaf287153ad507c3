"""A perceiver for two classes of readings, as in section 2.4 of the paper."""

from typing import NamedTuple

import numpy as np

from perception_modules.perceivers.tree import Floats, Perceiver, Readings

THRESHOLDS = 10
SAMPLE_ROWS, WIDE = 4000, 1000


def sample_of(readings: Readings) -> Readings:
    """Evenly spaced rows, few enough that their components take about a second at most."""
    most = SAMPLE_ROWS if readings.shape[1] <= WIDE else WIDE
    return readings[:: -(-len(readings) // most)]


class Components(NamedTuple):
    """The principal components of some readings, the largest first."""

    mean: Floats
    axes: Floats  # one column each
    variances: Floats

    @classmethod
    def of(cls, readings: Readings, share: float = 1.0) -> "Components":
        """Those that hold this share of the variance."""
        rows = sample_of(readings)
        mean = rows.mean(axis=0, dtype=np.float64)
        centred = rows - mean
        if centred.shape[1] <= len(rows):
            variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
            variances, axes = variances[::-1].clip(0), axes[:, ::-1]
        else:
            axes, lengths, _ = np.linalg.svd(centred.T, full_matrices=False)
            variances = lengths**2 / len(rows)
        kept = 1 + int(variances.cumsum().searchsorted(share * variances.sum()))
        return cls(mean, np.ascontiguousarray(axes[:, :kept]), variances[:kept])


def fisher_weights(low: Readings, high: Readings, components: Components) -> Floats:
    """w = Σ⁻¹(μ₁ − μ₀) on the components, projected back onto the pixels."""
    classes = [readings @ components.axes for readings in (low, high)]
    means = [scores.mean(axis=0) for scores in classes]
    within = np.concatenate([scores - mean for scores, mean in zip(classes, means, strict=True)])
    covariance = within.T @ within / len(within)
    # Small classes have fewer samples than components, and so a singular covariance.
    covariance += np.eye(len(covariance)) * (1e-3 * components.variances.mean() or 1.0)
    return components.axes @ np.linalg.solve(covariance, means[1] - means[0])


def discriminate(
    low: Readings, high: Readings, components: Components, attention: bool
) -> Perceiver:
    """With attention, the weights below the best of ten thresholds are dropped.

    The best has the least sum of the two classes' error rates. Ties go to fewer pixels.
    """
    weights = fisher_weights(low, high, components)
    sizes = np.abs(weights)
    steps = np.arange(THRESHOLDS if attention else 1)[::-1]
    kept = sizes[:, None] >= sizes.min() + steps * np.ptp(sizes) / THRESHOLDS
    low_sums, high_sums = (readings @ (weights[:, None] * kept) for readings in (low, high))
    biases = -(low_sums.mean(axis=0) + high_sums.mean(axis=0)) / 2
    errors = (low_sums + biases >= 0).mean(axis=0) + (high_sums + biases < 0).mean(axis=0)
    best = errors.argmin()
    pixels = np.flatnonzero(kept[:, best])
    return Perceiver(pixels, weights[pixels], float(biases[best]))
