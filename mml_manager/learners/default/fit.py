"""Stepwise regression: which terms have earned a rule, and whether the task has changed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.default.prices import price
from mml_manager.learners.default.terms import FLAT, LUMP, NOW, PAYOFFS, Rule, Term, surest_cause
from mml_manager.learners.default.window import Window

MOST_RULES = 40
MOST_ADDED = 6
KEEP_AT = 0.5  # of its price: a rule that is in stays in on less evidence
TRY_AT = 0.4  # of its price: enough to be let in for a moment, and so replace a worse rule
ODD_PRICE = 4.0  # more evidence, for a rule by which an order or a rested module does harm
SWAP_MARGIN = 0.7
ANCHOR_EVIDENCE = 15.0
CHANGE_EVIDENCE = 16.0
BLOCK = 8  # rows; errors may be correlated within one


def bennett(agreement: Any, variance: Any, largest: Any) -> Any:
    """−log of Bennett's bound on the chance of such a sum of terms, none above `largest`.

    It is z²/2 for many small terms, but does not mistake one coincidence for proof.
    """
    variance, largest = np.maximum(variance, 1e-150), np.maximum(largest, 1e-75)
    ratio = largest * np.abs(agreement) / variance
    return variance / largest**2 * ((1 + ratio) * np.log1p(ratio) - ratio)


def _block_sums(values: Floats) -> Floats:
    """Along the last axis, the newest block first."""
    blocks = values.shape[-1] // BLOCK
    whole = values[..., values.shape[-1] - blocks * BLOCK :]
    return (whole.reshape(*values.shape[:-1], blocks, BLOCK) @ np.ones(BLOCK))[..., ::-1]


class Fit:
    """The weights of the rules on one window. `revise` adds and drops rules."""

    def __init__(self, window: Window, rules: Sequence[Rule]) -> None:
        self._window = window
        self._known = {rule.term: rule for rule in rules}
        surest = surest_cause(rules)
        self.usual_delay = surest.term.delay if surest else NOW
        self.variance = float(window.target.var())
        self._rounding = 1e-7 * self.variance
        self._heirs: set[Term] = set()
        self.terms: list[Term] = []
        self._columns = np.zeros((0, window.rows))
        self._extend([rule.term for rule in rules])
        self._chosen = list(range(len(rules)))
        self._solve()
        self._extend([])  # again, now that the noise is known
        self._solve()

    def _extend(self, terms: Sequence[Term]) -> None:
        window = self._window
        self.terms += terms
        self._columns = np.vstack([self._columns, *map(window.column, terms)])
        self._gram = self._columns @ self._columns.T
        self._moments = self._columns @ window.target
        self._support = self._gram.diagonal().copy()
        self._anchored = np.zeros(len(self.terms))
        variance = float(window.target @ window.target) / window.rows
        for place, rule in enumerate(self._known.values()):
            enough = max(2 * ANCHOR_EVIDENCE * variance / rule.anchor**2, 0.02 * rule.support)
            if self._support[place] < 0.5 * rule.support:
                lost = max(min(0.5 * rule.support, enough) - self._support[place], 0.01 * enough)
                self._anchored[place] = lost
                self._moments[place] += lost * rule.anchor
        # No one step's effect is expected to be much larger than any reward that was seen.
        largest = np.abs(self._columns).max(axis=1, initial=0) / (2 * np.ptp(window.target) or 1)
        self._ridge = self.variance * largest**2 + 1e-7 * self._support + 1e-100
        self._gram += np.diag(self._anchored + self._ridge)

    def _solve(self) -> None:
        chosen = self._chosen
        self._inverse = np.linalg.inv(self._gram[np.ix_(chosen, chosen)])
        self._weights = self._inverse @ self._moments[chosen]
        self.residual: Floats = self._window.target - self._weights @ self._columns[chosen]
        squares = self.residual**2
        total = float(squares.sum())
        self.variance = total / max(1, self._window.freedom - len(chosen))
        self._tail = float(squares @ np.abs(self.residual)) / total if total else 0.0

    def _evidence(self, places: Sequence[int]) -> Floats:
        """For the chosen terms at these places, given all the other chosen ones."""
        window, weights = self._window, self._weights[places]
        information = 1 / self._inverse.diagonal()[places]
        own_part = (self._inverse[places] * information[:, None]) @ self._columns[self._chosen]
        lumped = [self.terms[self._chosen[place]].delay == LUMP for place in places]
        rows = np.where(lumped, max(1, window.paydays.sum()), window.rows)
        squares = own_part * own_part
        noisiness = squares @ window.noisiness(self.residual) / (squares.sum(axis=1) + 1e-100)
        without = (
            self.variance + self._rounding + weights**2 * information / window.freedom
        ) * np.maximum(window.rows / rows, noisiness)
        products = own_part * self.residual
        observed = np.einsum("ij,ij->i", products, products) + 1e-200
        correlation = np.maximum((_block_sums(products) ** 2).sum(axis=1) / observed, 1)
        size = np.einsum("ij,ij->i", squares, np.abs(own_part)) / (squares.sum(axis=1) + 1e-100)
        largest = size * np.maximum(self._tail, np.abs(weights) * size)
        agreement = weights * information
        # The second bound holds where the term marks the steps whose reward is most noisy.
        bounds = bennett(agreement, without * information, largest), agreement**2 / observed
        redundant = information < 4 * self._ridge[self._chosen][places]
        return np.minimum(*bounds) / correlation * ~redundant

    def revise(self, candidates: Sequence[Term], swaps: Sequence[tuple[Term, Term]]) -> list[Rule]:
        offered = map(self._window.simplified, [*candidates, *(new for _, new in swaps)])
        if new_terms := [term for term in dict.fromkeys(offered) if term not in self._known]:
            self._extend(new_terms)
            places = {term: place for place, term in enumerate(self.terms)}
            for old, new in swaps:
                if new in places:
                    self._try_swap(places[old], places[new])
            self._add(
                [
                    place
                    for place in range(len(self._known), len(self.terms))
                    if place not in self._chosen
                ]
            )
        while self._chosen:
            evidence = self._evidence(list(range(len(self._chosen))))
            standing = list(map(self._standing, self._chosen, self._weights, evidence))
            if min(standing) >= 1 and len(standing) <= MOST_RULES:
                return list(map(self._rule, self._chosen, self._weights, evidence))
            del self._chosen[int(np.argmin(standing))]
            self._solve()
        return []

    def _try_swap(self, old: int, new: int) -> None:
        if old not in self._chosen or new in self._chosen or self._anchored[old]:
            return
        swapped = [new if place == old else place for place in self._chosen]
        moments = self._moments[swapped]
        explained = moments @ np.linalg.solve(self._gram[np.ix_(swapped, swapped)], moments)
        gain = explained - self._moments[self._chosen] @ self._weights
        prices = [price(self.terms[place], self._window, self.usual_delay) for place in (old, new)]
        if gain > 2 * self.variance * (prices[1] - prices[0] + SWAP_MARGIN):
            self._chosen, self._heirs = swapped, {*self._heirs, self.terms[new]}
            self._solve()

    def _add(self, waiting: list[int]) -> None:
        prices = np.array([price(term, self._window, self.usual_delay) for term in self.terms])
        for _ in range(MOST_ADDED):
            cross = self._gram[np.ix_(waiting, self._chosen)]
            fresh = self._support[waiting] - ((cross @ self._inverse) * cross).sum(axis=1)
            agreement = self._moments[waiting] - cross @ self._weights
            usable = fresh > 1e-4 * self._support[waiting] + 2 * self._ridge[waiting]
            gains = usable * agreement**2 / (2 * np.abs(fresh) * self.variance + 1e-200)
            if not (gains > TRY_AT * prices[waiting]).any():
                return
            best = waiting.pop(int((gains - prices[waiting]).argmax()))
            self._chosen.append(best)
            self._solve()
            if self._evidence([-1])[0] < TRY_AT * prices[best]:
                self._chosen.pop()
                self._solve()

    def _standing(self, place: int, weight: float, evidence: float) -> float:
        """Under 1, the term is dropped."""
        term = self.terms[place]
        if term.kind == "neglect" and weight >= 0:
            return -1.0
        if (term.length and weight <= 0) or (term.factor in PAYOFFS and not 0 < weight < 3):
            return -1.0
        if self._anchored[place]:
            return 2 * weight / self._known[term].anchor
        needed = price(term, self._window, self.usual_delay)
        if weight < 0 and term.kind != "neglect" and (term.order or term.shape != FLAT):
            needed += ODD_PRICE
        return evidence / needed / (KEEP_AT if term in self._known or term in self._heirs else 1)

    def _rule(self, place: int, weight: float, evidence: float) -> Rule:
        term, weight = self.terms[place], float(weight)
        known = self._known.get(term)
        if known and self._anchored[place]:
            return known._replace(weight=weight)
        support = max(float(self._support[place]), known.support if known else 0.0)
        return Rule(term, weight, float(evidence), weight, support)

    def rows_since_change(self) -> int | None:
        """How many of the newest rows disagree with the rest, on the mean or on some term."""
        causes = [
            place
            for place, term in enumerate(self.terms)
            if term.kind != "wish" and (term.delay == NOW or place in self._chosen)
        ]
        columns = np.vstack([np.ones(self._window.rows), self._columns[causes]])
        products = _block_sums(columns * self.residual)
        if products.shape[1] < 8:
            return None
        squares = _block_sums(columns**2)
        information, agreement = squares.cumsum(axis=1), products.cumsum(axis=1)
        shift = agreement / (information + 1e-100)
        scatter = (products**2).cumsum(axis=1) - 2 * shift * (products * squares).cumsum(axis=1)
        scatter += shift**2 * (squares**2).cumsum(axis=1)
        older = 1 - information / (information[:, -1:] + 1e-100)
        noise = max(self.variance, 1e-3 * float(self._window.target.var()))
        variance = np.maximum(noise * information, scatter) * np.maximum(older, 0.25)
        largest = self._tail * np.abs(columns).max(axis=1, keepdims=True)
        evidence = bennett(agreement, variance, largest).max(axis=0)[1 : products.shape[1] * 2 // 3]
        return (int(evidence.argmax()) + 2) * BLOCK if evidence.max() > CHANGE_EVIDENCE else None
