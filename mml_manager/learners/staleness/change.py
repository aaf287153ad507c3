"""Tests whether the latest observations disagree with the earlier ones."""

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.observations import TINY


def change_point(columns: Floats, residuals: Floats, variance: float, rival: float) -> int:
    """The observation from which on the weight of some column differs, by Welch's test; or 0.

    `variance` is the reward's. New terms would take `rival` off the residuals' sum of squares, and
    a change must explain about as much.
    """
    rows = len(residuals)
    starts = np.unique(rows - np.geomspace(3, rows, 60).round().astype(int))

    def since(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=1)[:, ::-1].cumsum(axis=1)[:, ::-1]

    squares, products = columns**2, columns * residuals
    scores, sizes, fourths = since(products), since(squares) + TINY, since(squares**2) + TINY**2
    shifts, later, scatter = scores / sizes, sizes / sizes[:, :1], since(products**2)
    usual = np.maximum(residuals.var() + variance / 20, scatter[:, :1] / sizes[:, :1]) * sizes
    scatter += shifts**2 * fourths - 2 * shifts * since(products * squares)
    explained = (scores - later * scores[:, :1]) ** 2 / (sizes * (1 - later) + TINY)
    t_squared = explained * (explained > 0.7 * rival) * sizes / (np.maximum(usual, scatter) + TINY)
    counts = sizes**2 / fourths  # of the observations in which a column takes part
    evidence = (counts / 2 * np.log1p(t_squared / counts)).max(axis=0, initial=0)
    return int(starts[evidence.argmax()]) if evidence.max() > hyper.CHANGE_EVIDENCE else 0
