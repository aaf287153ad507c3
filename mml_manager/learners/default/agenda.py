"""Decides for each block whether to find out or to earn, and how far to trust what was learned."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mml_core.geometry import clamp
from mml_manager.learners.default.outcomes import Outcomes

HEADROOM_WORTH = 0.7  # a use that costs this part of what there is to gain has half its share
CLEAR_HARM = 2.5  # standard errors, at which trials have half their share
MOST_SPENT = 0.85
FIRST_PLAIN = 1  # blocks, to compare the others with
BENEFIT_OF_DOUBT = 1.4  # standard errors
RETRIAL = 0.1
FEWEST_TRUSTED = 3
CONTENT = 0.75  # of the way from the worst outcome to the best


class Use(IntEnum):
    PLAIN = 0
    TRIALS = 1
    FOCUS = 2


class Trust(IntEnum):
    """Each level adds to the one before. A deadline of a single module is kept at all levels."""

    TURNS = 0
    FOCUS = 1
    RULES = 2


class Shares(NamedTuple):
    """Of the blocks."""

    trials: float
    focus: float


class Agenda:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.use, self.trust = Use.PLAIN, Trust.TURNS
        self._owed = [float(FIRST_PLAIN), 0.0, 0.0]
        self.forget()

    def forget(self) -> None:
        self._by_use = [Outcomes() for _ in Use]
        self._by_trust = [Outcomes() for _ in Trust]
        self._worst = self._best = 0.0

    def state(self) -> list[list[float]]:
        """The latest outcomes of each use, then of each level of trust."""
        return [list(outcomes.latest) for outcomes in (*self._by_use, *self._by_trust)]

    def restore(self, state: list[list[float]]) -> None:
        for outcomes, stored in zip((*self._by_use, *self._by_trust), state, strict=True):
            for outcome in stored:
                outcomes.add(outcome)
        self._find_range()

    def forgive_rules(self) -> None:
        """New rules do not answer for the old ones."""
        self._by_trust[Trust.RULES] = Outcomes()

    def judge(self, outcome: float) -> None:
        self._by_use[self.use].add(outcome)
        if self.use != Use.FOCUS:
            self._by_trust[self.trust].add(outcome)
        self._find_range()

    def _find_range(self) -> None:
        seen = [outcome for outcomes in self._by_use for outcome in outcomes.latest]
        self._worst, self._best = min(seen, default=0.0), max(seen, default=0.0)

    def is_good(self, outcome: float) -> bool:
        return outcome > self._worst + CONTENT * (self._best - self._worst)

    @property
    def is_content(self) -> bool:
        """Whether plain blocks go so well that little is left to gain."""
        plain = self._by_use[Use.PLAIN]
        return len(plain) >= 8 and self.is_good(plain.mean)

    @property
    def latest_plain(self) -> list[float]:
        return list(self._by_use[Use.PLAIN].latest)[-4:]

    def tolerated(self, wanted: Shares) -> Shares:
        """Less of each use, the more harm it does beside what there is to gain."""
        plain, trials, _ = self._by_use
        clearness = max(0.0, plain.lead_over(trials)) / CLEAR_HARM
        return Shares(
            wanted.trials * self._tolerance(Use.TRIALS) / (1 + clearness**2),
            wanted.focus * self._tolerance(Use.FOCUS),
        )

    def choose_use(self, shares: Shares) -> None:
        """Spreads the uses evenly over the blocks, but not in a fixed beat."""
        scale = min(1.0, MOST_SPENT / sum(shares)) if shares.focus else 1.0
        parts = (1 - scale * sum(shares), scale * shares.trials, scale * shares.focus)
        self._owed = [owed + part for owed, part in zip(self._owed, parts, strict=True)]
        due = {use: self._owed[use] + 0.5 * self._rng.random() for use in Use if parts[use]}
        self.use = max(due, key=due.__getitem__)
        self._owed[self.use] -= 1

    def choose_trust(self, offered: list[Trust], drawn: bool = True) -> None:
        """The highest level that does not seem to pay less than the one below.

        If `drawn`, either is now and then tried although the other seems better.
        """
        self.trust = Trust.TURNS
        for level in offered:
            plainer, bolder = self._by_trust[self.trust], self._by_trust[level]
            lead, chance = plainer.lead_over(bolder), self._rng.random() if drawn else 0.5
            if len(bolder) < FEWEST_TRUSTED or chance < RETRIAL:
                self.trust = level
            elif len(plainer) < 2:
                self.trust = level if chance < 1 - RETRIAL else self.trust
            elif lead < BENEFIT_OF_DOUBT + (self._rng.normal() if drawn else 0):
                self.trust = level

    def _tolerance(self, use: Use) -> float:
        plain, tried = self._by_use[Use.PLAIN], self._by_use[use]
        if not plain:
            return 1.0
        # While even the best outcome is a loss, a better one may exist that has not been seen.
        hoped = self._best + clamp(-self._best, 0.0, (self._best - self._worst) / 3)
        headroom = hoped - plain.mean
        # One imagined block, which cost half the headroom, makes a careful start.
        harm = (len(tried) * (plain.mean - tried.mean) + headroom / 2) / (len(tried) + 1)
        if harm <= 1e-9 * abs(plain.mean):
            return 1.0
        return 1 - 1 / (1 + min(HEADROOM_WORTH * headroom / harm, 1e9) ** 2)
