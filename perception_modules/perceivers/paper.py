"""State space construction as Ishiguro, Kamiharako and Ishida describe it."""

import heapq

import numpy as np

from perception_modules.perceivers.base import StateSpace
from perception_modules.perceivers.checks import DataError, require_range
from perception_modules.perceivers.discriminant import Components, discriminate
from perception_modules.perceivers.divide import coalesce, division
from perception_modules.perceivers.planning import Experience, mean_table, plan
from perception_modules.perceivers.tree import Floats, Indices, Perceiver, Readings

VARIANCE_KEPT = 0.8
MOST_REUSE_ERROR = 0.2
LEAST_SHARE, LEAST_SHARE_IF_DELAYED = 0.02, 0.001  # Kc
ROUNDS = 8  # of growing and planning, with delayed rewards


class PaperPerceivers(StateSpace):
    """Divides a state wherever one action earns two distinct rewards in it.

    This is the method of Ishiguro, Kamiharako and Ishida, *State Space Construction by Attention
    Control*, sections 2.3 and 2.4. The two classes of readings x have the means μ₀ and μ₁ and the
    covariance Σ. A linear discriminant tells them apart: an earlier one if it will do, or else

        w·x + b ≥ 0,  w = Σ⁻¹ (μ₁ − μ₀),  b = −w·(μ₀ + μ₁) / 2

    Args:
        attention: Whether small weights are dropped, so that fewer pixels are read.
        max_states: The most states, from 1 to 4,096.
        coalesce_within: In the end, states become one if for every action their mean rewards
            differ by less than this share of the rewards' range.
        discount: The factor γ on a reward for each step of delay, from 0 to 0.999.

    Raises:
        DataError: From `fit`, if an argument is out of its range or the samples are unusable.
    """

    def __init__(
        self,
        attention: bool = True,
        max_states: int = 128,
        coalesce_within: float = 0.2,
        discount: float = 0.9,
    ) -> None:
        self.attention = attention
        self.max_states = max_states
        self.coalesce_within = coalesce_within
        self.discount = discount

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.attention not in (True, False):
            raise DataError(f"attention must be True or False, not {self.attention!r}")
        require_range("coalesce_within", self.coalesce_within, 0, np.inf)

    def _learn(self, experience: Experience, incremental: bool) -> tuple[Indices, Floats]:
        readings, actions, rewards, next_readings, _ = experience
        if not self.tree_.splits or len(readings) >= 2 * self._components_from:
            self._components = Components.of(readings, VARIANCE_KEPT)
            self._components_from: int = len(readings)
        choices = int(actions.max()) + 1
        tree, leaves = self.tree_, self.tree_.leaves(readings)
        if next_readings is None:
            self._divide(experience, leaves, LEAST_SHARE, incremental, self.max_states)
            means = mean_table(leaves, actions, (tree.leaf_count, choices), rewards)
            states = coalesce(means, self.coalesce_within * float(np.ptp(rewards)))
            return states, mean_table(states[leaves], actions, (states.max() + 1, choices), rewards)
        # States on the way to a goal differ by little reward, so they are not coalesced.
        delayed, following = experience, tree.leaves(next_readings)
        for number in range(1, ROUNDS + 1):
            before, allowed = tree.leaf_count, -(-self.max_states * number // ROUNDS)
            self._divide(delayed, leaves, LEAST_SHARE_IF_DELAYED, incremental, allowed)
            following = tree.leaves(next_readings, following, before)
            shape = tree.leaf_count, choices
            values, returns = plan(leaves, following, experience, shape, self.discount)
            delayed = experience._replace(rewards=returns)
        return np.arange(len(values)), values

    def _divide(
        self, experience: Experience, leaves: Indices, least_share: float, eager: bool, most: int
    ) -> None:
        """Divides the largest minority class first, while any is left, and updates `leaves`."""
        readings, actions, rewards, _, _ = experience
        queue: list[tuple[int, int, int, float]] = []

        def examine(leaf: int) -> None:
            rows = np.flatnonzero(leaves == leaf)
            for action in np.unique(actions[rows]).tolist():
                if found := division(rewards[rows[actions[rows] == action]], least_share, eager):
                    heapq.heappush(queue, (-found.minority, leaf, action, found.threshold))

        for leaf in range(self.tree_.leaf_count):
            examine(leaf)
        while queue and self.tree_.leaf_count < most:
            _, leaf, action, threshold = heapq.heappop(queue)
            rows = np.flatnonzero(leaves == leaf)
            tried = rows[actions[rows] == action]
            is_high = rewards[tried] >= threshold
            low, high = readings[tried[~is_high]], readings[tried[is_high]]
            perceiver = self._reusable(low, high) or discriminate(
                low, high, self._components, self.attention
            )
            yes = perceiver.answers(readings, rows)
            if yes.any() and not yes.all():
                leaves[rows[yes]] = self.tree_.leaf_count
                self.tree_.split(leaf, perceiver)
                queue[:] = sorted(entry for entry in queue if entry[1] != leaf)
                examine(leaf)
                examine(self.tree_.leaf_count - 1)

    def _reusable(self, low: Readings, high: Readings) -> Perceiver | None:
        """The best known perceiver, either way round, that is right enough on both classes."""
        known = self.tree_.perceivers
        if not known:
            return None
        weights = np.zeros((len(known), low.shape[1]))
        for row, perceiver in zip(weights, known, strict=True):
            row[perceiver.pixels] = perceiver.weights
        biases = np.array([perceiver.bias for perceiver in known])
        low_yes, high_yes = ((side @ weights.T + biases >= 0).mean(axis=0) for side in (low, high))
        worst = np.minimum(np.maximum(low_yes, 1 - high_yes), np.maximum(1 - low_yes, high_yes))
        return known[worst.argmin()] if worst.min() < MOST_REUSE_ERROR else None
