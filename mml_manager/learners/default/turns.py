"""Whose turn it is where the rules say nothing: round robin, weighted by what else is known."""

from typing import Any

import numpy as np

from mml_manager.learners.base import Floats, Situation, checked_array

REMEMBERED_GRANTS = 30
FRUITFUL = 0.2  # a module whose grants leave memory this sure, in the mean, has its full turn
LEAST_WEIGHT = 0.002
LEAST_HINT = 0.03
PAY_RATES = (0.5, 0.05)
LEAST_PAY = 0.02  # of the mean
STEADY = 0.2  # pay is taken as a grant's own if this share of grants is paid

ROWS = GRANTS, FRUIT, HINTED, RUN_TIME, FAST_PAY, SLOW_PAY = range(6)
NEWCOMER = np.array([[0.0], [FRUITFUL], [0.0], [1.0], [0.0], [0.0]])


class Turns:
    """A module's share of the grants is in proportion to its weight.

    Weight is lost by grants that leave nothing in memory, and by long run times. Hints move weight
    among the modules that a policy knows. Under a budget it is √(pay / cost), which keeps the sum of pay × age lowest.
    """

    def __init__(self, modules: int) -> None:
        self.known: Floats = np.tile(NEWCOMER, modules)
        self._waited = np.ones(modules)
        self._paid_share = 1.0
        self._weigh()

    @property
    def is_paid_steadily(self) -> bool:
        return self._paid_share > STEADY and self.known[SLOW_PAY].min() >= 0

    def claims(self, situation: Situation) -> Floats:
        """About 1 for a module whose turn has come."""
        asking = situation.activity > 0
        weights = self.weights * asking
        context = situation.context
        if situation.costs is not None and self.is_paid_steadily:
            weights, context = asking * self._by_pay(situation.costs), None
        if situation.hints is not None and self.has_hints:
            hinted = self.known[HINTED]
            wanted = (situation.hints + LEAST_HINT) * hinted
            if total := weights @ wanted:
                weights *= wanted * (weights @ hinted / total) + (1 - hinted)
        claims = self._waited * weights / weights.sum()
        return claims if context is None else claims * (1.02 - context)

    def _by_pay(self, costs: Floats) -> Floats:
        pay = (0.6 * self.known[FAST_PAY] + 0.4 * self.known[SLOW_PAY]).clip(0)
        pay += LEAST_PAY * pay.mean() or 1.0
        pay[self.known[GRANTS] == 0] = 100 * pay.max()
        return np.sqrt(pay / positive(costs))

    def advance(self, granted: int | None) -> None:
        if granted is not None:
            self._waited[granted] = 0
            self._waited += 1

    def learn(self, module: int, steps: int, pay: float, after: Situation | None) -> None:
        """A grant has ended. `after` is the next situation, unless the episode ended too."""
        grants, fruit, hinted, run_time, fast, slow = self.known[:, module].tolist()
        grants = min(grants + 1, REMEMBERED_GRANTS)
        fast += max(PAY_RATES[0], 1 / grants) * (pay - fast)
        slow += max(PAY_RATES[1], 1 / grants) * (pay - slow)
        self._paid_share += ((pay != 0) - self._paid_share) / 50
        if after is not None:
            run_time += (steps - run_time) / grants
            if after.context is not None:
                fruit += (after.context[module] - fruit) / (grants + 1)
        self.known[:, module] = grants, fruit, hinted, run_time, fast, slow
        if after is not None and after.hints is not None:
            self.known[HINTED, after.hints > 0] = 1
        if run_time != 1 or fruit != FRUITFUL or (after and after.hints is not None):
            self._weigh()

    def _weigh(self) -> None:
        known = self.known
        self.has_hints = bool(known[HINTED].any())
        weights = np.minimum(known[FRUIT] / FRUITFUL, 1) ** 2 / known[RUN_TIME] ** 3
        self.weights: Floats = np.maximum(weights / (weights.max(initial=0) or 1), LEAST_WEIGHT)

    def add_module(self) -> None:
        self.known = np.hstack([self.known, NEWCOMER])
        self._waited = np.append(self._waited, len(self._waited) + 1)
        self._weigh()

    def restore(self, stored: Any) -> None:
        self.known = checked_array(stored, *self.known.shape)
        if (self.known[:RUN_TIME] < 0).any() or (self.known[RUN_TIME] < 0.5).any():
            raise ValueError("a count or a run time is too small")
        self.known[HINTED] = self.known[HINTED] > 0
        self._weigh()


def positive(costs: Floats) -> Floats:
    return np.maximum(costs, 1e-3 * costs.max() or 1.0)
