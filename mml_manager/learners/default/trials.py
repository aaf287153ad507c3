"""Short experiments, without which a fixed cycle of grants would never show what else pays."""

from collections import deque

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.default.terms import Rule

HOLDS = (6, 10, 4, 6, 12, 3)  # steps, for each round through the modules
LONGEST_SHUFFLE = 8
STRETCH = 10
REPEATS_WHEN_STUCK = 8
MEAN_LENGTH = 8
FREE = -1  # in the queue: this decision is left to the plan


class Trials:
    """A queue of grants."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._to_hold: list[int] = []
        self.rounds = 0  # of holds, begun
        self.queue: deque[int] = deque()
        self.is_running = False  # whether the latest decision was a trial's
        self._share = self._intensity = 0.0
        self._credit = 0.0  # keeps repeats within the share
        self._rules: list[Rule] = []
        self.holds_only = self._is_round = False

    def begin_block(self, share: float, intensity: float, rules: list[Rule]) -> None:
        """Trials take `share` of all decisions, and `intensity` of this block's.

        With an intensity of 1, all modules get the same in each round.
        """
        if self._is_round and intensity < 1 and len(self.queue) > 2 * STRETCH:
            self.queue.clear()
        self._share, self._intensity, self._rules = share, intensity, rules

    def advance(self, activity: Floats, weights: Floats) -> None:
        self._credit += self._share
        self.is_running = bool(self.queue)
        if self.queue:
            self.queue.popleft()
        intensity = self._intensity
        if self.queue or not intensity:
            return
        if self._rng.random() < intensity / (intensity + MEAN_LENGTH * (1 - intensity)):
            eligible = (activity > 0) & (self._rng.random(len(weights)) < np.sqrt(weights))
            order = self._rng.permutation(eligible.nonzero()[0])
            self._is_round = intensity == 1
            if self._is_round:
                self._begin_round(order)
            elif len(order):
                self._begin(order.tolist(), weights)

    def _begin_round(self, order: np.ndarray) -> None:
        holds = self._rng.random() < 0.1
        self.queue.extend(order.repeat(self._rng.choice(HOLDS) if holds else 1).tolist())

    def _begin(self, order: list[int], weights: Floats) -> None:
        """A shortcut, a shuffle, a few modules alone, one in every other step, or one held."""
        kind = 1.0 if self.holds_only else self._rng.random()
        surest_last = sorted(self._rules, key=lambda rule: rule.evidence)
        paying = [rule.term for rule in surest_last if rule.weight > 0]
        if kind < 0.2 and (long_orders := [term.order for term in paying if len(term.order) > 2]):
            shortcut = list(long_orders[self._rng.integers(len(long_orders))])
            del shortcut[self._rng.integers(len(shortcut) - 1)]
            self.queue.extend([module for module in shortcut if module >= 0] * 3)
        elif kind < 0.3:
            self.queue.extend(order[:LONGEST_SHUFFLE])
        elif kind < 0.5:
            few = order[: self._rng.integers(2, 4)]
            # What seems to pay may pay more with a companion.
            earners = [term.module for term in paying if term.kind == "grant"]
            if earners and earners[-1] in order[len(few) :] and self._rng.random() < 0.5:
                few[-1] = earners[-1]
            self.queue.extend((few * STRETCH)[:STRETCH])
        elif kind < 0.6:
            self.queue.extend([order[0], FREE] * STRETCH)
        else:
            self._to_hold = [module for module in self._to_hold if weights[module] > 0.5]
            eligible = set(order)
            if not (due := [module for module in self._to_hold if module in eligible]):
                self.rounds += not self._to_hold or self._rng.random() < 0.2
                due = self._to_hold = order
            self.queue.extend([due[-1]] * HOLDS[(self.rounds - 1) % len(HOLDS)])
            self._to_hold.remove(due[-1])

    def repeat(self, grants: list[int], was_stuck: bool) -> None:
        """Do again what was just followed by a rare reward, to tell luck from cause."""
        if was_stuck:  # then there is nothing to lose, and a rule needs several successes
            self.queue = deque(grants * REPEATS_WHEN_STUCK)
            self._is_round = False
        elif self._credit >= 0:
            self.queue = deque(grants * 2)
            self._credit = -len(self.queue)
