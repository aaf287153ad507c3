"""The course of reward, for the report and for `mml watch`."""

from typing import NamedTuple

import numpy as np

from mml_ros.log.records import Earnings
from mml_ros.log.tables import Table, field


class Trend(NamedTuple):
    per: str  # "episode" or "second"
    values: Table  # the mean reward of each block, oldest first
    weights: Table  # its episodes or seconds
    ends: Table  # its time


def _unit_of(earnings: Table) -> str:
    """If all episodes end alike, their reward says nothing, but their number does."""
    has_both = all(field(Earnings, earnings, name).any() for name in ("successes", "failures"))
    return "episode" if has_both else "second"


def reward_trend(earnings: Table, blocks: int) -> Trend:
    """Cuts a table of `Earnings`, oldest first, into at most so many blocks of like weight."""
    per = _unit_of(earnings)
    weights = field(Earnings, earnings, f"{per}s")
    if not weights.any():
        return Trend(per, *np.empty((3, 0)))
    # A row without weight has the rewards of an episode that ends later.
    places = ((weights.cumsum() - weights) * blocks / weights.sum() + 1e-9).astype(int)
    places = np.minimum(places, places[weights > 0].max())
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    totals = np.add.reduceat(field(Earnings, earnings, "total"), starts)
    weights = np.add.reduceat(weights, starts)
    return Trend(per, totals / weights, weights, np.maximum.reduceat(earnings[0], starts))
