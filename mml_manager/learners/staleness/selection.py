"""Bayesian linear regression with a spike-and-slab prior, around its most probable model."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.observations import TINY, Observations
from mml_manager.learners.staleness.terms import FAMILIES, ORDER, POSITIVE, SHARP, Effects, Term


class Prior(NamedTuple):
    """Each weight is 0, or else normal, with these log odds."""

    log_odds: Floats
    mean: Floats
    deviation: Floats
    positive: NDArray[np.bool_]  # the normal is cut off at 0


def prior_of(
    terms: list[Term], found: Effects, known: Effects, seen: Observations, size: float
) -> Prior:
    """A family in which effects were found is likely to have more, and of their size."""
    modules, rows = seen.history.modules, [(np.inf, 0.0, 100.0, False)] * len(seen.fixed)
    boldness = (hyper.BOLDNESS / (seen.history.length + 100)) ** 1.5
    for term in terms[len(rows) :]:
        kin = [other for other in found if other.family == term.family and other != term]
        if term.family == ORDER:
            is_run = len(set(term.modules)) == 1
            choices = hyper.LONGEST_ORDER * modules ** (1 if is_run else len(term.modules))
        elif term.family in SHARP:  # a false one has a large index, and does much harm
            choices = 2 * len(FAMILIES[term.family]) * modules
        else:
            choices = len(FAMILIES[term.family]) * (modules if term.modules else 1)
        log_odds = math.log(min(len(kin) + boldness, choices / 2) / choices)
        if (effect := known.get(term)) and abs(effect.mean) + effect.deviation < seen.unit / TINY:
            log_odds = max(log_odds, math.log(effect.chance / (1.1 - effect.chance) + TINY))
            spread = math.hypot(effect.deviation, effect.mean * hyper.TYPICAL_EFFECT)
            rows.append((log_odds, effect.mean / seen.unit, spread / seen.unit + TINY, False))
        else:
            spread = max((abs(found[other].mean) / seen.unit for other in kin), default=size)
            corrects = term.modules and any(not other.modules for other in kin)
            rows.append((log_odds, 0.0, spread + TINY, term.family in POSITIVE and not corrects))
    return Prior(*map(np.array, zip(*rows, strict=True)))


class Selection:
    """Adds or drops one term at a time, while that makes the model more probable.

    `gram` holds the products of the columns and, last, of the rewards. It is swept (Goodnight
    1979) on the chosen terms. Each term's posterior, given the others, is then on its diagonal
    and in its last column. `tail` is the size of the noise's outliers, over its variance.
    """

    def __init__(self, gram: Floats, prior: Prior, variance: float, tail: float) -> None:
        self.prior, self._tail = prior, tail
        precision = prior.deviation**-2
        self._swept = gram / variance + np.diag(np.append(precision, 0))
        self._swept[-1, :-1] += precision * prior.mean
        self._swept[:-1, -1] = self._swept[-1, :-1]
        self.chosen = np.zeros(len(precision), dtype=bool)
        for term in np.isinf(prior.log_odds).nonzero()[0].tolist():
            self._sweep(term)
        for _ in range(2 * hyper.SHORTLIST):
            self._update()
            gains = np.where(self.chosen, -self.log_odds, self.log_odds)
            if self.chosen[np.isfinite(prior.log_odds)].sum() >= hyper.SHORTLIST:
                gains[~self.chosen] = 0
            if gains.max() <= 0:
                break
            self._sweep(int(gains.argmax()))
        self._update()
        self.weights = self.mean * self.chosen

    def _sweep(self, term: int) -> None:
        column, pivot = self._swept[term].copy(), self._swept[term, term]
        self._swept -= np.outer(column, column / pivot)
        self._swept[term] = self._swept[:, term] = column / abs(pivot)
        self._swept[term, term] = -1 / pivot
        self.chosen[term] ^= True

    def _update(self) -> None:
        prior = self.prior
        diagonal, last = abs(self._swept.diagonal()[:-1]) + 1e-300, self._swept[-1, :-1]
        variance = np.where(self.chosen, diagonal, 1 / diagonal)
        self.mean, self.deviation = np.where(self.chosen, last, last * variance), np.sqrt(variance)
        z = self.mean / self.deviation
        self.cost = np.log(prior.deviation / self.deviation) - prior.log_odds
        fit = (z**2 - (prior.mean / prior.deviation) ** 2) / 2
        self.normal_log_odds = (
            fit - self.cost + prior.positive * np.where(z > 0, np.log(2), -10 - fit)
        )
        # Bennett's bound (1962) in place of the normal's: a few outliers are little evidence.
        u = self._tail * abs(self.mean) + 1e-4
        doubted = fit.clip(min=0) * (1 - 2 * ((1 + u) * np.log1p(u) - u) / u**2)
        self.log_odds = self.normal_log_odds - doubted
