"""Random choices that learners and policies share."""

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from zlib import crc32

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator of its own for each purpose, so that one part's draws never shift another's."""
    return np.random.default_rng([seed, crc32(purpose.encode())])


def softmax_choice(values: Sequence[float], temperature: float, rng: np.random.Generator) -> int:
    """An index drawn with probability ∝ exp(value / temperature); at zero, any of the largest."""
    best = max(values)
    if temperature == 0:
        weights = [float(value == best) for value in values]
    else:
        weights = [math.exp((value - best) / temperature) for value in values]
    totals = list(accumulate(weights))
    return bisect(totals, rng.random() * totals[-1])
