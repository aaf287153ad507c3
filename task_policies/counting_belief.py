"""Which objects count: a belief over sets of them, learned from touches and their reward."""

import math
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LARGEST_SET = 3  # beyond this, only "all of them" is considered
CHANGE = 0.01  # the chance, in each epoch, that another set counts from now on
RETURNING = 0.7  # the chance that it is then one that counted before
MISJUDGED = 0.02


class CountingBelief:
    """A Bayes filter over which set S of the `objects` earns reward when touched.

    If object i is being touched with the chance t_i, no member of S is with n(S) = Π_{i∈S} (1 −
    t_i):

        p(S) ∝ p(S) · (1 − n(S) + MISJUDGED)    after a reward
        p(S) ∝ p(S) · (n(S) + MISJUDGED)        after none

    Between epochs, the share `CHANGE` of the belief moves to other sets, mostly to familiar ones.
    """

    def __init__(self, objects: int) -> None:
        sizes = sorted({*range(1, min(LARGEST_SET, objects) + 1), objects})
        sets = [members for size in sizes for members in combinations(range(objects), size)]
        self._members = np.array([[n in members for n in range(objects)] for members in sets]) * 1.0
        self._prior = np.array([1 / math.comb(objects, len(s)) / len(sizes) for s in sets])
        self.of_sets: Floats = self._prior.copy()
        self.at_most: Floats = self._prior.copy()  # the highest belief that each set ever had

    def chances(self) -> Floats:
        """That each object counts."""
        return self.of_sets @ self._members

    def observe(self, touched: Floats, rewarded: bool) -> None:
        """`touched` is the chance, for each object, that the hand is touching it."""
        none_touched = np.exp(self._members @ np.log1p(-touched))
        self.of_sets *= (1 - none_touched if rewarded else none_touched) + MISJUDGED
        self.of_sets /= self.of_sets.sum()

    def next_epoch(self) -> None:
        self.at_most = np.maximum(self.at_most, self.of_sets)
        familiar = self.at_most**3
        after_change = RETURNING * familiar / familiar.sum() + (1 - RETURNING) * self._prior
        self.of_sets += CHANGE * (after_change - self.of_sets)
