"""Finds the few modules that matter, by favouring a random few for a whole block.

It assumes only that a block goes the better, the more turns each of those that matter gets. So it
works where reward is too rare to prove a rule, and where it needs several modules together.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from mml_manager.learners.base import Floats

MOST_PROBES = 160
FEWEST_PROBES = 4
EXPECTED_TO_MATTER, MOST_LIKELY, MOST_FAVOURED = 2.5, 0.35, 0.92
GUESSES, MOVES, MOVES_FROM_NOTHING = 128, 3, 30
UNSERVED = 0.2  # what a block keeps of its promise for each one that matters and is not favoured
CROWD = 8  # among this many favoured modules, each is served only 63% as well as alone
EXPLAINED = 0.85  # the most that a guess is taken to explain of the outcomes' variance
CONVINCING = 2.4  # evidence
MOST_TILT = 0.9  # of the turns; the rest keep every module in sight


class Probe(NamedTuple):
    favoured: list[int]
    outcome: float


class Focus:
    """A particle filter. Each guess is a set of modules, as a row of zeros and ones.

    `weights` are the modules' claims to turns from other knowledge, with 1 for a full one.
    """

    def __init__(self, weights: Floats, rng: np.random.Generator) -> None:
        self._rng = rng
        self.probes: deque[Probe] = deque(maxlen=MOST_PROBES)
        self.chances: Floats = self._prior(weights)  # that each module matters
        self.evidence = 0.0  # in nats, that a few matter more than the rest
        self._guesses: Floats | None = None
        self._scores = np.zeros(GUESSES)

    @property
    def tilt(self) -> float:
        """The part of the turns that should go by `chances`."""
        return MOST_TILT * math.sqrt(max(0.0, math.tanh((self.evidence - CONVINCING) / 2)))

    def draw(self, weights: Floats, wildly: bool) -> Floats:
        """Whom to favour: those that probably matter, and a varying number of others."""
        narrowest, widest = (0.6, 4.5) if wildly else (1.3, 3.0)
        breadth = narrowest * (widest / narrowest) ** self._rng.random()
        chances = self.chances if self.evidence else self._prior(weights)
        least = 0.7 * weights / weights.sum()
        chances = np.minimum(np.maximum(1 - (1 - chances) ** breadth, least), MOST_FAVOURED)
        return 1.0 * (self._rng.random(len(chances)) < chances)

    def gains(self) -> Floats:
        """By how much each module's blocks beat the others, times how many shared them."""
        favoured, outcomes = self._design(len(self.chances))
        centred = favoured - favoured.mean(axis=0)
        slopes = outcomes @ centred / np.maximum((centred**2).sum(axis=0), 1)
        return slopes.clip(0) * favoured.sum(axis=1).mean()

    def infer(self, weights: Floats) -> None:
        """Brings the guesses up to date with `probes`."""
        prior = self._prior(weights)
        favoured, outcomes = self._design(len(prior))
        if len(outcomes) < FEWEST_PROBES or outcomes.min() == outcomes.max():
            self._guesses, self.chances, self.evidence = None, prior, 0.0
            return
        fit = _Fit(favoured, outcomes)
        if self._guesses is None:
            chances = self.chances if self.evidence else prior
            guesses = (self._rng.random((GUESSES, len(prior))) < chances).astype(np.float64)
            self._scores, moves = np.zeros(GUESSES), MOVES_FROM_NOTHING
        else:
            guesses, moves = self._guesses, MOVES
        guesses, scores = self._resampled(guesses, fit.scores(guesses))
        log_odds = np.log(prior / (1 - prior))
        for _ in range(moves):
            moved = self._moved(guesses)
            new_scores = fit.scores(moved)
            gains = new_scores - scores + (moved - guesses) @ log_odds
            taken = gains > -self._rng.exponential(size=GUESSES)
            guesses[taken], scores[taken] = moved[taken], new_scores[taken]
        self._guesses, self._scores, self.evidence = guesses, scores, float(scores.mean())
        self.chances = 0.97 * guesses.mean(axis=0) + 0.03 * prior

    def add_module(self, weights: Floats) -> None:
        self.chances, self._guesses = np.append(self.chances, self._prior(weights)[-1]), None

    @staticmethod
    def _prior(weights: Floats) -> Floats:
        return min(MOST_LIKELY, EXPECTED_TO_MATTER / max(1, weights.sum())) * (weights + 0.01)

    def _design(self, modules: int) -> tuple[Floats, Floats]:
        favoured = np.zeros((len(self.probes), modules))
        rows = np.repeat(np.arange(len(favoured)), [len(probe.favoured) for probe in self.probes])
        favoured[rows, [module for probe in self.probes for module in probe.favoured]] = 1
        return favoured, np.array([probe.outcome for probe in self.probes])

    def _resampled(self, guesses: Floats, scores: Floats) -> tuple[Floats, Floats]:
        changes = scores - self._scores
        bounds = np.exp(changes - changes.max()).cumsum()
        picks = bounds.searchsorted(
            (np.arange(GUESSES) + self._rng.random()) / GUESSES * bounds[-1]
        )
        return guesses.take(picks, axis=0, mode="clip"), scores.take(picks, mode="clip")

    def _moved(self, guesses: Floats) -> Floats:
        """In each guess, a module joins or leaves, or two trade places."""
        moved, every = guesses.copy(), np.arange(GUESSES)
        one, other = self._rng.integers(guesses.shape[1], size=(2, GUESSES))
        trades = self._rng.random(GUESSES) < 0.4
        moved[every, other] = np.where(trades, guesses[every, one], guesses[every, other])
        moved[every, one] = np.where(trades, guesses[every, other], 1 - guesses[every, one])
        return moved


class _Fit:
    """Scores a guess by the correlation of the outcomes' ranks with its modules' joint service."""

    def __init__(self, favoured: Floats, outcomes: Floats) -> None:
        served = favoured * (1 - np.exp(-CROWD / favoured.sum(axis=1, keepdims=True)))
        self._log_served = np.log(UNSERVED + (1 - UNSERVED) * served)
        ordered = np.sort(outcomes)
        ranks = ordered.searchsorted(outcomes, "left") + ordered.searchsorted(outcomes, "right")
        centred = ranks - ranks.mean()
        self._ranks = centred / np.sqrt(centred @ centred)

    def scores(self, guesses: Floats) -> Floats:
        promises = np.exp(self._log_served @ guesses.T)
        promises -= promises.mean(axis=0)
        spreads = np.sqrt(np.einsum("ij,ij->j", promises, promises) + 1e-12)
        agreement = self._ranks @ promises / spreads
        explained = EXPLAINED * agreement * np.where(agreement > 0, agreement, -agreement / 2)
        return -(len(self._ranks) - 2) / 2 * np.log1p(-explained)
