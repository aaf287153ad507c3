"""Alternates at random between the learners and a baseline, and says which earns more."""

import math
import threading
from collections.abc import Mapping
from random import SystemRandom
from typing import Any

from mml_core.sampling import stream
from mml_manager.gate.baselines import Alternation, Throttle, baseline_arbiters
from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.confidence import ConfidenceSequence
from mml_manager.gate.config import Compare, Config, Exclusive
from mml_manager.gate.resource import BY_BASELINE, BY_LEARNER, Adviser, Resource
from mml_manager.gate.standing import Standing
from mml_manager.gate.stretches import LONGEST_PART, PARTS, Stretch
from mml_manager.gate.trial import BASELINE_SHARES, Trial

LONGEST_LEAP = 3600.0  # seconds that count, of a jump of the clock


class Comparison:
    """A live comparison of all the resources of a gate at once, since they share one reward.

    An arm only suggests, so the guarantees hold in both. The learners hear of every step.
    `state`, `standing` and `restart` may be called from any thread.

    Args:
        config: The arbiter's file, with `compare`.
        baselines: Each resource's baseline. By default they are what `compare` names.
        trial: The evidence from before a restart.
        is_live: If so, and the file states no `seed`, the coins owe nothing to the default seed.
            Or else every robot, and every repetition, would repeat the same bad luck.

    Raises:
        MmlError: If the baseline is a saved strategy that cannot be used.
    """

    def __init__(
        self,
        config: Config,
        baselines: Mapping[str, Adviser] | None = None,
        trial: Trial | None = None,
        is_live: bool = False,
    ) -> None:
        assert config.compare
        self.keys: Compare = config.compare
        self._seed = None if is_live and "seed" not in config.model_fields_set else config.seed
        self._baselines = baselines or baseline_arbiters(config)
        self._by_episode = self.keys.by == "episode" or (
            self.keys.by is None and config.reward.has_both_outcomes
        )
        self._trial = trial or Trial()
        self._resources: Mapping[str, Resource] = {}
        self._budgeted: dict[str, BudgetedResource] = {}
        self._charged: dict[str, float] = {}
        self._time = -math.inf
        self._is_learners = True  # as the resources were last told
        self._standing: Standing | None = None
        self._in_use = threading.RLock()

    def join(self, resources: Mapping[str, Resource]) -> None:
        self._resources = resources
        for name, resource in resources.items():
            resource.adviser = Alternation(
                resource.adviser, self._baselines[name], lambda: self._is_learners
            )
            if isinstance(resource, BudgetedResource):
                self._budgeted[name], self._charged[name] = resource, resource.budget.total
        self._begin()

    def advance(self, now: float) -> None:
        """Call it before each event, with the robot's time. That may have jumped back."""
        passed, self._time = now - self._time, now
        with self._in_use:
            stretch = self._trial.stretch
            for name, resource in self._budgeted.items():
                if stretch and resource.budget.total != self._charged[name]:
                    stretch.charge(name, resource.budget.total - self._charged[name])
                self._charged[name] = resource.budget.total
            if stretch and stretch.passes(
                min(passed, LONGEST_LEAP) if 0 < passed < math.inf else 0.0
            ):
                self._finish(stretch)
            self._begin()

    def reward(self, value: float) -> None:
        with self._in_use:
            if self._trial.stretch:
                self._trial.stretch.pay(value)

    def end_episode(self) -> None:
        with self._in_use:
            if (stretch := self._trial.stretch) and stretch.ends_episode():
                self._finish(stretch)
            self._begin()

    def restart(self) -> None:
        """Forgets the evidence and the verdict."""
        with self._in_use:
            self._trial, self._standing = Trial(), None

    def state(self) -> dict[str, Any]:
        with self._in_use:
            return self._trial.model_dump()

    def standing(self) -> Standing:
        """Returns the verdict and the intervals. It is the same object until a stretch begins."""
        with self._in_use:
            self._standing = self._standing or self._summary()
            return self._standing

    def _finish(self, stretch: Stretch) -> None:
        trial = self._trial
        trial.add(stretch, self._budgeted)
        trial.pace.follow(stretch, trial.stretches, self._round())
        trial.stretch = self._standing = None

    def _begin(self) -> None:
        """Tosses the coin, if a stretch is due, and hands the resources to the arm that won."""
        trial = self._trial
        if trial.stretch is None and (chance := 1 - BASELINE_SHARES[trial.verdict]):
            part = max(self._round(), self.keys.carry_over)
            trial.stretch = Stretch(
                is_learner=self._coin() < chance,
                follows_learner=bool(trial.previous and trial.previous.is_learner),
                chance=chance,
                part=part if self._by_episode else max(part, trial.pace.part),
                by_episode=self._by_episode,
            )
            self._standing = None
        if (is_learners := bool(trial.stretch and trial.stretch.is_learner)) != self._is_learners:
            self._hand_over(is_learners)

    def _coin(self) -> float:
        if self._seed is None:
            return SystemRandom().random()
        return stream(self._seed, f"stretch {self._trial.stretches}").random()

    def _hand_over(self, to_learners: bool) -> None:
        self._is_learners = to_learners
        for resource in self._resources.values():
            resource.chooser = BY_LEARNER if to_learners else BY_BASELINE
        is_throttled = not to_learners and self.keys.baseline == "throttle"
        for budgeted in self._budgeted.values():
            budgeted.debts.heeded = to_learners or self.keys.strategy is not None
            budgeted.throttle = Throttle(budgeted, self.keys.rates) if is_throttled else None

    def _round(self) -> float:
        """The seconds in which round robin serves every module of the slowest resource."""
        rounds = [0.0]
        for name, resource in self._resources.items():
            names = [module for module, keys in resource.modules.items() if not keys.override]
            if budgeted := self._budgeted.get(name):
                costs = (budgeted.runs[module].known_cost or 0.0 for module in names)
                rounds.append(sum(costs) / budgeted.budget.rate)
            else:
                keys: Exclusive = resource.config  # type: ignore[attr-defined]
                rounds.append(sum(max(keys.step_seconds(), keys.dwell_of(n)) for n in names))
        return min(max(rounds), LONGEST_PART)

    def _summary(self) -> Standing:
        trial, stretch = self._trial, self._trial.stretch
        if self._by_episode:
            usual = trial.seen / trial.stretches if trial.stretches else PARTS
        else:
            usual = PARTS * (stretch or trial.pace).part
        return Standing(
            baseline=self.keys.strategy.name if self.keys.strategy else str(self.keys.baseline),
            arm="learner" if stretch and stretch.is_learner else "baseline",
            verdict=trial.verdict,
            per="episode" if self._by_episode else "second",
            stretches=trial.stretches,
            seen=trial.seen,
            more=trial.still_needed(usual),
            baseline_share=BASELINE_SHARES[trial.verdict],
            reward=trial.interval,
            costs={
                name: trial.costs.get(name, ConfidenceSequence()).interval()
                for name in self._budgeted
            },
        )
