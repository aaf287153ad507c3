"""Keeps the rules of earlier situations, and brings them back when one returns."""

from collections import deque
from collections.abc import Sequence

from mml_manager.learners.default.terms import Rule, Term
from mml_manager.learners.default.window import Window

MOST_STRATEGIES = 8
SNAPSHOTS = 32
RECOGNISED_AT = 4.0  # nats, for all of a strategy's rules together
REFUTED_AT = -2.0
DOUBTED = 3.0  # the evidence left to a rule from another situation

Rules = list[Rule]


def _terms(rules: Sequence[Rule]) -> set[Term]:
    return {rule.term for rule in rules}


def _with_doubted(rules: Rules, others: Rules) -> Rules:
    known = _terms(rules)
    return rules + [rule._replace(evidence=DOUBTED) for rule in others if rule.term not in known]


def _evidence(rules: Rules, window: Window) -> float:
    """How much better the rules explain the window, as they stand, than no rules do."""
    target = window.target
    errors = target - sum(rule.weight * window.column(rule.term) for rule in rules)
    return float(window.rows * (target @ target - errors @ errors) / (2 * target @ target + 1e-200))


class Library:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.strategies: list[Rules] = []
        self._snapshots: deque[tuple[int, Rules]] = deque(maxlen=SNAPSHOTS)
        self._untried: list[Rules] = []

    def shelve(self, rules: Rules, changed_at: int) -> Rules:
        """Stores the rules from before a change, and returns those to go on with."""
        before = [old for when, old in self._snapshots if when <= changed_at]
        self._snapshots.clear()
        self._untried = list(self.strategies)
        if not before or not before[-1]:
            return _with_doubted([], rules)
        terms = _terms(before[-1])
        others = [
            strategy
            for strategy in self.strategies
            if 2 * len(terms & _terms(strategy)) <= len(terms | _terms(strategy))
        ]
        self.strategies = [before[-1], *others][: self._capacity]
        return _with_doubted(_with_doubted([], rules), before[-1])

    def recall(self, rules: Rules, window: Window, now: int) -> Rules:
        """Adds the stored strategy that fits best, unless it is refuted.

        One that the log cannot judge is thereby tried. The next fit drops its rules if they fail.
        """
        self._snapshots.append((now, list(rules)))
        known = _terms(rules)
        judged = [
            (_evidence(strategy, window), strategy)
            for strategy in self._untried
            if not _terms(strategy) <= known
        ]
        judged = sorted((pair for pair in judged if pair[0] > REFUTED_AT), key=lambda pair: pair[0])
        self._untried = []
        if not judged:
            return rules
        evidence, best = judged.pop()
        if evidence < RECOGNISED_AT:
            self._untried = [strategy for _, strategy in judged]
        return _with_doubted(rules, best)
