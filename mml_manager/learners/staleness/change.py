"""Tests whether the latest observations disagree with the earlier ones."""

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.observations import TINY


def change_point(columns: Floats, residuals: Floats, least_variance: float) -> int:
    """The observation from which on the weight of some column differs, by Welch's test; or 0."""
    rows = len(residuals)
    starts = np.unique(rows - np.geomspace(3, rows, 60).round().astype(int))

    def since(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=1)[:, ::-1].cumsum(axis=1)[:, ::-1]

    squares, products = columns**2, columns * residuals
    scores, sizes, fourths = since(products), since(squares) + TINY, since(squares**2) + TINY**2
    shifts, later, scatter = scores / sizes, sizes / sizes[:, :1], since(products**2)
    usual = np.maximum(least_variance, scatter[:, :1] / sizes[:, :1]) * sizes
    scatter += shifts**2 * fourths - 2 * shifts * since(products * squares)
    t_squared = (scores - later * scores[:, :1]) ** 2
    t_squared /= np.maximum(usual, scatter) * (1 - later) + TINY
    counts = sizes**2 / fourths  # of the observations in which a column takes part
    evidence = (counts / 2 * np.log1p(t_squared / counts)).max(axis=0, initial=0)
    return int(starts[evidence.argmax()]) if evidence.max() > hyper.CHANGE_EVIDENCE else 0
