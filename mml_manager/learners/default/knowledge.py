"""The rules, how they are revised, and what else a look at the log tells."""

import math

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from mml_core.geometry import clamp
from mml_manager.learners.default.fit import Fit
from mml_manager.learners.default.history import Log
from mml_manager.learners.default.library import Library
from mml_manager.learners.default.search import candidates, suspects, variants
from mml_manager.learners.default.terms import OLDEST, Rule, Term
from mml_manager.learners.default.window import Window

OPTIMISM = 0.6
PROVEN = 6.0  # evidence
RECENT_ROWS = 160
LEAST_INTERVAL = 8  # decisions between revisions
ROWS_PER_INTERVAL = 14
RELAXED = 8  # times as long between revisions, while episodes go well
AMPLE_EVIDENCE, AMPLE_ROWS = 100.0, 3000  # with such a rule, a longer log only slows adaptation


class Summary(BaseModel):
    """Of the log, at the last revision."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    # What a module that no rule speaks of may yet be worth.
    optimism: float = Field(default=1.0, gt=0)
    horizon: int = Field(default=OLDEST, ge=1, le=OLDEST)  # steps for which a grant can matter
    base_reward: float = 0.0  # of a decision that no rule rewards
    poor_reward: float = 0.0
    usual: tuple[float, float] = (0.0, 0.0)  # rewards outside this range are rare
    believable: tuple[float, float] = (-1e300, 1e300)
    # Nothing that is done makes a difference, and no rule says that it is for the best.
    stuck: bool = False


class Knowledge:
    def __init__(self, modules: int, library: Library, rng: np.random.Generator) -> None:
        self.log, self.library, self._rng = Log(modules), library, rng
        self.rules: list[Rule] = []
        self.summary = Summary()
        self.ask_rates = np.ones(modules)
        self.experience = 0  # decisions since the task last changed
        self.unrevised = 0
        self.is_relaxed = False
        self._tests: dict[Term, int] = {}  # how often each rule was broken on purpose

    @property
    def interval(self) -> int:
        return max(LEAST_INTERVAL, self.log.rows // ROWS_PER_INTERVAL)

    @property
    def overdue(self) -> int:
        """For how many decisions a revision has been due."""
        return self.unrevised - self.interval * (RELAXED if self.is_relaxed else 1)

    def hasten(self) -> None:
        """Something unusual has happened."""
        self.unrevised += int(clamp(LEAST_INTERVAL + 1 - self.overdue, 0, self.interval // 3))

    def revise(self, rows: int) -> bool:
        """From the log's first `rows` rows, whose rewards are complete. True after a change."""
        self.unrevised = 0
        window = Window(self.log, rows)
        fit = Fit(window, self.rules)
        found, swaps = [], variants(fit.terms, fit.usual_delay, self._rng)
        if fit.variance > 1e-12 * window.target.var():
            found = candidates(window, fit.residual, fit.usual_delay, self._rng)
            if rows > 3 * RECENT_ROWS:
                recent_rows = Window(self.log, rows, rows - RECENT_ROWS)
                found += suspects(recent_rows, fit.residual[-RECENT_ROWS:], self._rng)
        self.rules = fit.revise(found, swaps)
        self.summary, self.ask_rates = self._summary(window, fit), window.ask_rates
        if recent := fit.rows_since_change():
            self.rules = self.library.shelve(self.rules, self.experience - recent)
            self.log.keep_last(recent + self.log.rows - rows)
            self.experience, self.unrevised = recent, self.interval
            return True
        self.rules = self.library.recall(self.rules, window, self.experience)
        if rows > AMPLE_ROWS and any(rule.evidence > AMPLE_EVIDENCE for rule in self.rules):
            self.log.keep_last(AMPLE_ROWS)
        return False

    def rule_to_test(self) -> Term | None:
        """Now and then a rule is broken on purpose: the less its evidence, the oftener."""
        if not self.rules:
            return None
        self._tests = {rule.term: self._tests.get(rule.term, 0) for rule in self.rules}
        rule = self.rules[self._rng.integers(len(self.rules))]
        sureness = rule.evidence * 2 ** self._tests[rule.term]
        pace = clamp(self.interval / 200, 0.25, 1)
        if self._rng.random() >= pace * len(self.rules) / (1 + sureness**2 / 2):
            return None
        self._tests[rule.term] += 1
        return rule.term

    def _summary(self, window: Window, fit: Fit) -> Summary:
        rows, ordered = window.rows, np.sort(window.rewards)
        mean, spread = float(ordered.mean()), 3 * float(ordered.std())
        margin = 2 * float(ordered[-1] - ordered[0]) or 1e300
        doubt = math.sqrt(fit.variance * window.width(fit.usual_delay) * window.modules / rows)
        proven = any(rule.evidence > PROVEN for rule in self.rules)
        least = 1e-6 * min((abs(rule.weight) for rule in self.rules), default=1.0)
        earners = [rule for rule in self.rules if rule.term.kind not in ("neglect", "wish")]
        earned = sum(rule.weight * window.sizes(rule.term).mean() for rule in earners)
        return Summary(
            optimism=max(OPTIMISM * doubt, least, 1e-200),
            horizon=int(clamp(rows / window.episodes, 1, OLDEST)) if window.episodes else OLDEST,
            base_reward=mean - float(earned),
            poor_reward=ordered[rows // 4],
            usual=(
                min(ordered[rows // 50], mean - spread),
                max(ordered[-1 - rows // 50], mean + spread),
            ),
            believable=(ordered[0] - margin, ordered[-1] + margin),
            stuck=(window.episodes >= 8 or rows > 6 * window.modules)
            and window.is_stuck()
            and not (window.flat and proven),
        )

    def add_module(self) -> None:
        self.log.add_module()
        self.ask_rates = np.append(self.ask_rates, 1.0)
