"""Whose turn it is where the rules say nothing: round robin, weighted by what else is known."""

from typing import Any

import numpy as np

from mml_core.arrays import checked_array
from mml_manager.learners.base import Floats, Situation
from mml_manager.learners.default.terms import LARGEST

REMEMBERED_GRANTS = 30
FRUITFUL = 0.2  # a module whose grants leave memory this sure, in the mean, has its full turn
BARREN_WEIGHT = 0.04  # what all the modules that never tell memory anything keep, together
LEAST_HINT = 0.03
STRANGE = 0.25  # of a full turn; a module that has proven less waits behind those that have
LONGEST_REST = 14  # decisions after a fruitless grant to a stranger, if all were so before
FIRST_HINTED_TURNS, GRANTS_PER_HINTED_TURN = 2, 60
FAST_RATE, SLOW_RATE = 0.5, 0.05
LEAST_PAY = 0.02  # of the mean
STEADY = 0.2  # pay is taken as a grant's own if this share of grants is paid

# The rows of `Turns.known`, which is stored in strategy files. OPENS is the weight of the modules
# that begin to ask after a grant, less that of those that stop: a look around is worth that.
GRANTS, FRUIT, OPENS, HINTED, RUN_TIME, FAST_PAY, SLOW_PAY = range(7)
NEWCOMER = np.array([[0.0], [0.0], [0.0], [0.0], [1.0], [0.0], [0.0]])


def positive(costs: Floats) -> Floats:
    """As parts of the largest."""
    return np.maximum(costs / (costs.max() or 1.0), 1e-3)


class Turns:
    """A module's share of the grants is in proportion to its weight.

    Weight is lost by grants that leave nothing in memory, and by long run times. Hints move
    weight among the modules that a policy knows. Under a budget, with steady reward, the weight
    is √(pay / cost), which keeps the sum of pay × age lowest.
    """

    def __init__(self, modules: int) -> None:
        self.known: Floats = np.tile(NEWCOMER, modules)
        self._waited = np.ones(modules)
        self._paid_share = 1.0
        self._asking = np.zeros(modules, dtype=bool)
        self._unweighed = self._rest = self._rest_length = 0
        self._favours = np.zeros(modules)
        self._weigh()

    @property
    def is_paid_often(self) -> bool:
        return self._paid_share > STEADY

    @property
    def is_paid_steadily(self) -> bool:
        return self.is_paid_often and self.known[SLOW_PAY].min(initial=0) >= 0

    def claims(self, situation: Situation) -> Floats:
        """About 1 for a module whose turn has come."""
        activity, hints, context, costs = situation[:4]
        weights = self._resting if self._rest else self._tilted
        if costs is not None and self.is_paid_steadily:
            weights, context = self._by_pay(costs), None
        weights = weights * (activity > 0)
        if hints is not None and self.has_hints:
            hinted = self.known[HINTED]
            wanted = (hints + LEAST_HINT) * hinted
            if total := weights @ wanted:
                weights *= wanted * (weights @ hinted / total) + self._unhinted
        claims = self._waited * weights / np.add.reduce(weights)
        return claims if context is None else claims * (1.02 - context)

    def _by_pay(self, costs: Floats) -> Floats:
        pay = (0.6 * self.known[FAST_PAY] + 0.4 * self.known[SLOW_PAY]).clip(0)
        pay += LEAST_PAY * pay.mean() or 1.0
        pay[self.known[GRANTS] == 0] = 100 * pay.max()
        return np.sqrt(pay / positive(costs))

    def advance(self, situation: Situation, granted: int | None) -> None:
        self._asking = situation.activity > 0
        if granted is not None:
            self._waited[granted] = 0
            self._waited += 1
            self._rest = self._rest_after[granted] or max(0, self._rest - 1)

    def tilt(self, favours: Floats) -> None:
        """Each module gets this part of the turns, and the rest go by weight."""
        self._favours = favours
        self._spread()

    def limit_pay(self, low: float, high: float) -> None:
        self.known[FAST_PAY:].clip(min(low, 0), max(high, 0), out=self.known[FAST_PAY:])

    def learn(self, module: int, steps: int, pay: float, after: Situation | None) -> None:
        """A grant has ended. `after` is the next situation, unless the episode ended too."""
        self._paid_share += ((pay != 0) - self._paid_share) / 50
        if after is None:
            return
        grants, fruit, opens, hinted, run_time, fast, slow = self.known[:, module].tolist()
        grants = min(grants + 1, REMEMBERED_GRANTS)
        fast += max(FAST_RATE, 1 / grants) * (pay - fast)
        slow += max(SLOW_RATE, 1 / grants) * (pay - slow)
        run_time += (steps - run_time) / grants
        if after.context is not None:
            fruit += (after.context.item(module) - fruit) / grants
            if fruit and self._rest_after[module]:
                self._rest = 0
            if fruit < FRUITFUL:
                told = self.known[FRUIT]
                opened = told @ (after.activity > 0) - told @ self._asking
                opens += (opened - opens) / (grants + 2)
        self.known[:, module] = grants, fruit, opens, hinted, run_time, fast, slow
        self._unweighed += 1
        if self._unweighed * 4 >= grants:
            if after.hints is not None:
                self.known[HINTED, after.hints > 0] = 1
            self._weigh()

    def _weigh(self) -> None:
        grants, fruit, opens, hinted, run_time, *_ = self.known
        self._unweighed, self._unhinted, self.has_hints = 0, 1 - hinted, bool(hinted.any())
        weights, self._strangers = np.ones(len(grants)), np.zeros(len(grants), dtype=bool)
        if (fruitful := fruit > 0).any():
            # For a module with no fruit yet: the chance that it is like the others, but unlucky.
            share = (fruitful.sum() + 1) / (np.count_nonzero(grants) + 2)
            unlucky = share * (1 - 0.8 * fruit.sum() / fruitful.sum()) ** grants
            hope = unlucky / (unlucky + 1 - share) * ~fruitful
            proven = np.minimum(np.maximum(fruit, opens) / FRUITFUL, 1) ** 2
            least = BARREN_WEIGHT / max(1, len(grants) - fruitful.sum())
            weights = np.maximum(np.maximum(proven, hope), np.maximum(hinted, least))
            self._strangers = (proven < STRANGE) & (hinted == 0) & ~fruitful
            self._rest_length = round(LONGEST_REST * (1 - share))
            # At first a policy's modules count as a few, so that they do not crowd the others out.
            allotted = FIRST_HINTED_TURNS + grants.sum() / GRANTS_PER_HINTED_TURN
            weights /= 1 + hinted * max(0.0, hinted.sum() / allotted - 1)
            # A slow module keeps all others waiting; more so if a policy has no use for it.
            slowness = run_time / run_time.min()
            weights /= np.minimum(slowness**3, 4 * slowness)
            weights /= run_time ** (self.has_hints * self._unhinted)
        self.weights: Floats = weights / weights.max(initial=1e-100)
        self._spread()

    def _spread(self) -> None:
        favours = self._favours * self.weights.sum()
        tilted = (1 - self._favours.sum()) * self.weights + favours
        strangers = self._strangers & (favours < STRANGE)
        self._rest_after: list[int] = (self._rest_length * strangers).tolist()
        self._tilted, self._resting = tilted, np.where(strangers, 1e-3 * tilted, tilted)

    def add_module(self) -> None:
        self.known = np.hstack([self.known, NEWCOMER])
        self._waited = np.append(self._waited, len(self._waited) + 1)
        self._asking = np.append(self._asking, False)
        self._favours = np.append(self._favours, 0)
        self._weigh()

    def restore(self, stored: Any) -> None:
        known = self.known = checked_array(stored, *self.known.shape).clip(-LARGEST, LARGEST)
        known[GRANTS] = known[GRANTS].clip(0, REMEMBERED_GRANTS)
        known[FRUIT], known[HINTED] = known[FRUIT].clip(0, 1), known[HINTED] > 0
        known[RUN_TIME] = known[RUN_TIME].clip(1, 1e6)
        self._weigh()
