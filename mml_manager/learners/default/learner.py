"""Joins the log, the rules, the plan and the experiments into one learner."""

import math
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from mml_core.geometry import clamp
from mml_manager.learners.base import Floats, Situation, checked_array
from mml_manager.learners.baselines import RoundRobin
from mml_manager.learners.default.fit import Fit
from mml_manager.learners.default.history import LAST, Log, Present
from mml_manager.learners.default.plan import Plan
from mml_manager.learners.default.search import candidates
from mml_manager.learners.default.terms import LUMP, OLDEST, Rule
from mml_manager.learners.default.trials import Trials
from mml_manager.learners.default.turns import Turns
from mml_manager.learners.default.window import Window

SILENT_DECISIONS = 2000  # with no word on reward, round robin is kept for this long
LEAST_INTERVAL, MOST_INTERVAL = 8, 160  # decisions between revisions
OPTIMISM = 1.0
MOST_TRIALS, LEAST_TRIALS = 0.3, 0.02
RULES = TypeAdapter(list[Rule])


class RuleLearner(RoundRobin):
    """See docs/learning.md."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.rules: list[Rule] = []
        self._present, self._log = Present(modules), Log(modules)
        self._turns, self._trials = Turns(modules), Trials(rng)
        self._ask_rates, self._run_times = np.ones(modules), np.ones(modules)
        self._informed = False
        self._experience = 0  # decisions since the task last changed
        self._unrevised = 0
        self._horizon = OLDEST
        self._optimism, self._base_reward = 1.0, 0.0
        self._usual = (0.0, 0.0)  # rewards outside this range are rare
        self._largest_payoff = math.inf
        self._row_is_open, self._winner, self._steps = False, None, 0
        self._replan()

    def choose(self, situation: Situation) -> int:
        if not self._informed:
            return super().choose(situation)
        activity, queue = situation.activity, self._trials.queue
        urgent = self._plan.urgent(self._present, activity)
        if queue and not urgent and not self.frozen and activity[queue[0]] > 0:
            return queue[0]
        self._present.see(situation)
        indices = self._plan.indices(self._present)
        if urgent:
            indices[urgent[0]] += urgent[1]
        costs = self._run_times
        if situation.costs is not None and self.rules:
            costs = np.maximum(situation.costs, 1e-3 * situation.costs.max() or 1.0)
        indices += self._base_reward
        indices *= costs.mean() / costs
        if not self.rules:
            indices[:] = 0
        indices += self._optimism * self._turns.claims(situation)
        indices[activity <= 0] = -math.inf
        return int(indices.argmax())

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        super().record(situation, granted, held)
        if held:
            self._steps += 1
        else:
            if not self.frozen:
                self._turns.learn(situation, self._winner)
            self._close_row()
            self._winner, self._steps = granted, 1
            if not self.frozen:
                self._open_row(situation, granted)
            self._turns.advance(situation, granted)
        self._present.advance(situation, granted, held)

    def _open_row(self, situation: Situation, granted: int | None) -> None:
        if self._unrevised > 2 * MOST_INTERVAL and self._informed:
            self._revise(self._log.rows)
        self._present.see(situation)
        self._log.open_row(self._present, granted)
        self._row_is_open = True
        self._experience += 1
        self._unrevised += 1
        self._informed |= self._experience > SILENT_DECISIONS
        self._trials.advance(situation.activity, self._turns.weights)

    def _close_row(self) -> None:
        if self._row_is_open and self._winner is not None and not self.frozen:
            most = self._largest_payoff
            self._present.paid(
                self._winner, clamp(self._log.reward[self._log.rows - 1], -most, most)
            )
            self._run_times[self._winner] += 0.3 * (self._steps - self._run_times[self._winner])
        self._row_is_open, self._winner = False, None

    def reward(self, value: float) -> None:
        if self.frozen or not self._row_is_open:
            return
        self._informed = True
        self._log.reward[self._log.rows - 1] += value
        low, high = self._usual
        if value > high and self._log.rows > 4 * self.modules:
            self._trials.repeat([module for module in self._present.latest if module >= 0])
        if not low <= value <= high:
            self._unrevised += self._interval() // 2
        if self._unrevised > self._interval() + LEAST_INTERVAL:
            self._revise(self._log.rows - 1)

    def end_episode(self) -> None:
        learning = self._row_is_open and not self.frozen
        self._close_row()
        self._present.start_episode()
        if learning:
            self._log.ended[self._log.rows - 1] = True
            if self._informed and self._unrevised >= self._interval():
                self._revise(self._log.rows)

    def _interval(self) -> int:
        return int(clamp(self._log.rows // 12, LEAST_INTERVAL, MOST_INTERVAL))

    def _revise(self, rows: int) -> None:
        if rows < 2 * LEAST_INTERVAL:
            return
        self._unrevised = 0
        window = Window(self._log, rows)
        fit = Fit(window, self.rules)
        found = []
        if fit.variance > 1e-12 * window.target.var():
            found = candidates(window, fit.residual, fit.terms, self.rng)
        self.rules = fit.revise(found)
        self._take_stock(window, fit)
        if found is not None and (recent := fit.rows_since_change()):
            self._log.keep_last(recent + self._log.rows - rows)
            self._experience = recent
            self._unrevised = MOST_INTERVAL
        self._replan()

    def _take_stock(self, window: Window, fit: Fit) -> None:
        rewards, rows = window.rewards, window.rows
        self._ask_rates = window.ask_rates
        self._horizon = min(rows // window.episodes, OLDEST) if window.episodes else OLDEST
        ordered, mean, spread = np.sort(rewards), rewards.mean(), 3 * rewards.std()
        self._usual = (
            min(ordered[rows // 50], mean - spread),
            max(ordered[-1 - rows // 50], mean + spread),
        )
        self._base_reward = max(0.0, float(mean))
        self._largest_payoff = 4 * float(np.abs(rewards).max()) or math.inf
        if self.rules:
            delay = max(self.rules, key=lambda rule: rule.evidence).term.delay
            width = (
                rows / max(1, window.paydays.sum()) if delay == LUMP else delay[1] - delay[0] + 1
            )
            doubt = math.sqrt(fit.variance * width * self.modules / rows)
            self._optimism = OPTIMISM * doubt + 1e-6 * min(abs(rule.weight) for rule in self.rules)
        settling = 1 + self._experience / (self.modules * (30 if self.rules else 300))
        self._trials.share = max(LEAST_TRIALS, MOST_TRIALS / settling)
        if window.flat and not self.rules and rows > 8 * self.modules:
            self._trials.share = 1.0

    def _replan(self) -> None:
        """Now and then a rule is left out, the weaker the oftener, so that it is put to the test."""
        obeyed = [rule for rule in self.rules if self.rng.random() > 1 / (1 + rule.evidence**2)]
        self._plan = Plan(obeyed, self._ask_rates, self._horizon)

    def add_module(self) -> None:
        super().add_module()
        for part in (self._present, self._log, self._turns):
            part.add_module()
        self._ask_rates = np.append(self._ask_rates, 1.0)
        self._run_times = np.append(self._run_times, 1.0)
        self._replan()

    def worth(self) -> Floats:
        return self._plan.indices(Present(self.modules))

    def state(self) -> dict[str, Any]:
        return {
            "rules": RULES.dump_python(self.rules, mode="json"),
            "turns": self._turns.state(),
            "payoffs": self._present.factors[LAST:].tolist(),
            "informed": self._informed,
            "optimism": self._optimism,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.rules = RULES.validate_python(state["rules"])
        self._turns.restore(state["turns"])
        self._present.factors[LAST:] = checked_array(state["payoffs"], 2, self.modules)
        self._informed, self._optimism = bool(state["informed"]), float(state["optimism"])
        self._replan()
