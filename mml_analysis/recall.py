"""How much of what is there a memory holds."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

Points = Sequence[Sequence[float]]


def matches(present: Points, remembered: Points, radius: float) -> int:
    """The most things that can each be paired with a remembered one of its own within `radius`."""
    if not present or not remembered:
        return 0
    near = np.linalg.norm(np.array(present)[:, None] - np.array(remembered), axis=2) <= radius
    return int(near[linear_sum_assignment(near, maximize=True)].sum())
