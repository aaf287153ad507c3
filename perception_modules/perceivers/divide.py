"""When a state must be divided, and when two are the same (sections 2.3 and 2.4 of the paper)."""

from typing import NamedTuple

import numpy as np

from perception_modules.perceivers.tree import Floats, Indices

BINS = 20
SPARSE_SHARE = 0.05  # Ka
LEAST_GAP = 0.1  # Kb
LEAST_CLASS = 10  # Kd
EAGER_RATIO = 0.1


class Division(NamedTuple):
    threshold: float
    minority: int


def division(rewards: Floats, least_share: float, eager: bool = False) -> Division | None:
    """Where the rewards of one state and action fall into two classes, if they do (Eqs 1 to 4).

    The threshold is the middle of the longest run of sparse bins that leaves each class
    `least_share` (Kc) of the samples. `eager` is the incremental rule of section 3.3: ten samples
    of each class suffice, and so does a minority of a tenth of the majority.
    """
    count = len(rewards)
    if count < 2 or (low := rewards.min()) == (high := rewards.max()):
        return None
    bins = ((rewards - low) / (high - low) * BINS).astype(np.intp).clip(max=BINS - 1)
    sparse = np.bincount(bins, minlength=BINS) <= SPARSE_SHARE * count
    sparse[[0, -1]] = False
    starts, stops = np.flatnonzero(np.diff(sparse)).reshape(-1, 2).T + 1
    for gap in np.argsort(starts - stops, kind="stable"):
        if stops[gap] - starts[gap] < LEAST_GAP * BINS:
            break
        threshold = low + (high - low) * (starts[gap] + stops[gap]) / 2 / BINS
        below = int((rewards < threshold).sum())
        minority = min(below, count - below)
        if eager:
            enough = minority >= min(LEAST_CLASS, max(2, EAGER_RATIO * (count - minority)))
        else:
            enough = minority >= max(LEAST_CLASS, least_share * count)
        if enough:
            return Division(float(threshold), minority)
    return None


def coalesce(means: Floats, tolerance: float) -> Indices:
    """A state for each leaf. Leaves share one if no action's mean rewards differ by `tolerance`."""
    states = np.zeros(len(means), dtype=np.intp)
    lows, highs = means.copy(), means.copy()  # by state, for the first `count`
    count = 0
    for leaf, row in enumerate(means):
        spreads = (np.maximum(highs[:count], row) - np.minimum(lows[:count], row)).max(axis=1)
        if count and spreads.min() < tolerance:
            state = states[leaf] = spreads.argmin()
            lows[state], highs[state] = np.minimum(lows[state], row), np.maximum(highs[state], row)
        else:
            states[leaf], lows[count], highs[count] = count, row, row
            count += 1
    return states
