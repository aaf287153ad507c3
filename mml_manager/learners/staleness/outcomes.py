"""The failures and successes of one task, and what they say that staleness costs."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np

from mml_core.arrays import checked_array
from mml_manager.learners.base import Finding, Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.curves import FAILURE, SUCCESS
from mml_manager.learners.staleness.endings import CHANCE, SHARE, WEIGHT, Endings

TOTALS = ("episodes", "returns", "failures", "alarm", "inherited_stake")


class Outcomes:
    """An ending costs its rate × how far its reward is from the mean return of an episode."""

    def __init__(self, modules: int) -> None:
        self.kinds = [Endings(FAILURE, modules), Endings(SUCCESS, modules)]
        self.episodes = self.returns = self.failures = 0.0  # sums that fade
        self.alarm = self.inherited_stake = 0.0
        self.record = np.zeros((2, 2))  # recent episodes and failures, by belief and by the prior

    @property
    def falls_back(self) -> bool:
        """Whether the prior's turns fail clearly less often, as when no curve fits the task."""
        by_belief, by_prior = (self.record[:, 1] + 4 * hyper.FALLBACK) / (self.record[:, 0] + 4)
        return bool(by_prior + hyper.FALLBACK < by_belief)

    def snapshot(self) -> "Outcomes":
        twin = copy(self)
        twin.kinds = list(map(copy, self.kinds))
        return twin

    def count(
        self, stage: int, clocks: Any, outcome: float, total: float, lap: float, has_chosen: bool
    ) -> None:
        """An episode ended with the reward `outcome`, and had `total` in all."""
        kept = 1 - 1 / hyper.ENDINGS_REMEMBERED
        self.episodes, self.returns = kept * self.episodes + 1, kept * self.returns + total
        failed = bool(outcome <= self._divide(outcome))
        played = [not self.falls_back, self.falls_back or not self.failures]
        if has_chosen:
            self.record = kept**3 * self.record + np.outer(played, [1, failed])
        # Page's CUSUM test, for a failure's odds having grown fourfold.
        usual = (self.failures + 1) / (self.episodes + 1)
        self.alarm = max(0.0, self.alarm + failed * math.log(4) - math.log1p(3 * usual))
        self.failures = kept * self.failures + failed
        self._note(self.kinds[not failed], stage, clocks, outcome, lap)
        if self.alarm > hyper.CHANGE_EVIDENCE:
            fresh = Outcomes(len(clocks))
            fresh.inherit(self)
            self.kinds, self.inherited_stake, self.alarm = fresh.kinds, fresh.inherited_stake, 0.0

    def shock(self, stage: int, clocks: Any, excess: float, lap: float) -> None:
        self._note(self.kinds[excess > 0], stage, clocks, self._value + excess, lap)

    def _note(self, kind: Endings, stage: int, clocks: Any, outcome: float, lap: float) -> None:
        kind.count(stage, clocks, outcome)
        kind.revise(self._sizes(kind), lap, min(6, math.ceil(240 / len(kind.counts))))

    def inherit(self, other: "Outcomes") -> None:
        for kind, belief in zip(self.kinds, other.beliefs(), strict=True):
            kind.inherited = belief
        self.inherited_stake = other.stake()

    def add(self, other: "Outcomes", lap: float) -> None:
        for name in TOTALS[:3]:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.inherited_stake = max(self.inherited_stake, other.inherited_stake)
        for kind, others in zip(self.kinds, other.kinds, strict=True):
            kind.add(others)
        self.revise(lap, 12)

    def revise(self, lap: float, sweeps: int) -> None:
        for kind in self.kinds:
            kind.revise(self._sizes(kind), lap, sweeps)

    def beliefs(self) -> Iterator[Floats]:
        """For each kind of ending, the chances and the costs in reward, by module and curve."""
        for kind in self.kinds:
            chances, costs = kind.posterior[CHANCE], self._gap(kind) * kind.posterior[WEIGHT]
            if kind.curves is SUCCESS:
                # Every episode ends somehow, so an unproven cause of success is seldom one.
                costs = costs * chances.sum(axis=1, keepdims=True) ** 2
            own = np.array([chances, costs])
            yield own + self._youth(kind) * (kind.inherited - own) * kind.inherited.any()

    def stake(self) -> float:
        """The reward a step that is put down to the staleness of all modules alike."""
        own = sum(
            share * self._gap(kind) * kind.counts.sum() / max(kind.steps.sum(), 1)
            for share, kind in zip(hyper.COMMON_SHARES, self.kinds, strict=True)
        )
        return float(own + self._youth(self.kinds[0]) * self.inherited_stake)

    def findings(self, names: Sequence[str], task: str | None) -> Iterator[Finding]:
        for kind, ending in zip(self.kinds, ("failure", "success"), strict=True):
            chances = kind.posterior[CHANCE].sum(axis=1)
            for module in (chances > 0.98).nonzero()[0]:
                share, square = kind.posterior[SHARE:, module].sum(axis=1) / chances[module]
                # The last term is for the grid's own coarseness.
                spread = 1.96 * math.sqrt(math.log(square / share**2) + 0.2**2)
                low, high = share * math.exp(-spread), min(1.0, share * math.exp(spread))
                curve = kind.curves.all[kind.posterior[CHANCE, module].argmax()]
                name, count = names[module], "failures" if ending == "failure" else "successes"
                is_stale = ending == "failure" and curve.form != "grant"
                cause = f"{name} being stale" if is_stale else f"a grant to {name}"
                if curve.form.endswith("deadline"):
                    cause = f"{name} waiting {curve.steps} steps or more"
                sentence = f"{share:.0%} ({low:.0%} to {high:.0%}) of {count} come from {cause}"
                sentence += f", in task {task}" if task else ""
                yield Finding(ending, (name,), task, float(share), low, high, sentence)

    def state(self) -> dict[str, Any]:
        totals = {name: getattr(self, name) for name in TOTALS}
        return {
            **totals,
            "record": self.record.tolist(),
            "endings": [kind.state() for kind in self.kinds],
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name in TOTALS:
            total = float(checked_array(state[name]))
            if abs(total) > 1e30 or (total < 0 and name != "returns"):
                raise ValueError(f"its {name} make no sense")
            setattr(self, name, total)
        self.record = checked_array(state["record"], 2, 2).clip(0, 1e9)
        for kind, stored in zip(self.kinds, state["endings"], strict=True):
            kind.restore(stored)

    @property
    def _value(self) -> float:
        """Of going on. One imagined episode of 0 makes equal outcomes count by their sign."""
        return self.returns / (self.episodes + 1)

    def _divide(self, *more: float) -> float:
        """A failure is worse than going on, and is negative or else among the lower outcomes."""
        outcomes = np.concatenate([[self._value, *more], *(kind.outcomes for kind in self.kinds)])
        return min(self._value, max(0.0, (outcomes.min() + outcomes.max()) / 2))

    def _sizes(self, kind: Endings) -> Floats:
        if not len(kind.outcomes):
            return kind.outcomes
        return (kind.curves.sign * (self._divide() - kind.outcomes)).clip(0)

    def _gap(self, kind: Endings) -> float:
        sizes = kind.counts * self._sizes(kind)
        return float(sizes @ abs(kind.outcomes - self._value) / (sizes.sum() or 1.0))

    @staticmethod
    def _youth(kind: Endings) -> float:
        return math.exp(-kind.counts.sum() / hyper.ENDINGS_INHERITED)
