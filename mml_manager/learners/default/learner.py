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
from mml_manager.learners.default.library import MOST_STRATEGIES, Library
from mml_manager.learners.default.plan import Plan
from mml_manager.learners.default.search import candidates, variants
from mml_manager.learners.default.terms import ANY, OLDEST, Rule, Term
from mml_manager.learners.default.trials import FREE, Trials
from mml_manager.learners.default.turns import RUN_TIME, Turns, positive
from mml_manager.learners.default.window import Window
from mml_manager.learners.options import checked_options

SILENT_DECISIONS = 2000  # with no word on reward, round robin is kept for this long
LEAST_INTERVAL, MOST_INTERVAL = 8, 160  # decisions between revisions
OPTIMISM = 0.6
SETTLING, HARM, SURVEY = 200, 8, 0.15
MOST_TRIALS, LEAST_TRIALS = 0.35, 0.02
RULES = TypeAdapter(list[Rule])


class RuleLearner(RoundRobin):
    """See docs/learning.md."""

    @checked_options
    def __init__(
        self,
        modules: int,
        rng: np.random.Generator,
        use_hints: bool = True,
        use_context: bool = True,
        use_library: bool = True,
    ) -> None:
        super().__init__(modules, rng)
        self._unheard = dict.fromkeys(["hints"] * (not use_hints) + ["context"] * (not use_context))
        self._library = Library(MOST_STRATEGIES if use_library else 0)
        self.rules: list[Rule] = []
        self._present, self._log = Present(modules), Log(modules)
        self._turns, self._trials = Turns(modules), Trials(rng)
        self._ask_rates = np.ones(modules)
        self._informed = self._has_costs = False
        self._experience = 0  # decisions since the task last changed
        self._unrevised = self._test_left = 0
        self._horizon = OLDEST
        self._optimism, self._base_reward = 1.0, 0.0
        self._usual = (0.0, 0.0)  # rewards outside this range are rare
        self._payoffs, self._poor_reward = (-math.inf, math.inf), 0.0
        self._row_is_open, self._winner, self._steps = False, None, 0
        self._replan()

    def choose(self, situation: Situation) -> int:
        if not self._informed:
            return super().choose(situation)
        situation = situation._replace(**self._unheard) if self._unheard else situation
        activity, queue = situation.activity, self._trials.queue
        urgent = self._plan.urgent(self._present, activity)
        if queue and not urgent and not self.frozen and queue[0] != FREE and activity[queue[0]] > 0:
            return queue[0]
        self._present.see(situation)
        indices = self._plan.indices(self._present)
        if urgent:
            indices[urgent[0]] += urgent[1]
        if self._is_guided:
            costs = (
                self._turns.known[RUN_TIME]
                if situation.costs is None
                else positive(situation.costs)
            )
            indices += self._base_reward
            indices *= costs.sum() / len(costs) / costs
        indices += self._optimism * self._turns.claims(situation)
        indices[activity <= 0] = -math.inf
        return int(indices.argmax())

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        super().record(situation, granted, held)
        situation = situation._replace(**self._unheard) if self._unheard else situation
        if held:
            self._steps += 1
        else:
            self._close_row(situation)
            self._winner, self._steps = granted, 1
            if not self.frozen:
                self._open_row(situation, granted)
            self._turns.advance(granted)
        self._present.advance(situation, granted, held)

    def _open_row(self, situation: Situation, granted: int | None) -> None:
        if self._unrevised > 2 * MOST_INTERVAL and self._informed:
            self._revise(self._log.rows)
        self._present.see(situation)
        self._log.open_row(self._present, granted, bool(self._trials.queue))
        self._row_is_open, self._has_costs = True, situation.costs is not None
        self._experience += 1
        self._unrevised += 1
        self._test_left -= 1
        if self._test_left == 0:
            self._replan()
        self._informed |= self._experience > SILENT_DECISIONS
        self._trials.advance(situation.activity, self._turns.weights)

    def _close_row(self, after: Situation | None) -> None:
        if self._row_is_open and self._winner is not None and not self.frozen:
            pay = clamp(self._log.reward.item(self._log.rows - 1), *self._payoffs)
            self._turns.learn(self._winner, self._steps, pay, after)
            if self._present.run == 1:
                self._present.paid(self._winner, pay - self._poor_reward)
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
        self._close_row(None)
        self._present.start_episode()
        if learning:
            self._log.ended[self._log.rows - 1] = True
            if self._informed and self._unrevised >= self._interval():
                self._revise(self._log.rows)

    @property
    def _goes_by_pay(self) -> bool:
        return self._has_costs and self._turns.is_paid_steadily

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
            found = candidates(window, fit.residual, fit.usual_delay, self.rng)
            found += variants(fit.terms, fit.usual_delay, self.rng)
        self.rules = fit.revise(found)
        self._take_stock(window, fit)
        if recent := fit.rows_since_change():
            self._log.keep_last(recent + self._log.rows - rows)
            self.rules = self._library.shelve(self.rules, self._experience - recent)
            self._experience = recent
            self._unrevised = MOST_INTERVAL
        else:
            self.rules = self._library.recall(self.rules, window, self._experience)
        self._test_a_rule()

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
        self._poor_reward = float(ordered[rows // 4])
        margin = 2 * float(ordered[-1] - ordered[0]) or math.inf
        self._payoffs = (ordered[0] - margin, ordered[-1] + margin)
        if self.rules:
            doubt = math.sqrt(fit.variance * window.width(fit.usual_delay) * self.modules / rows)
            self._optimism = OPTIMISM * doubt + 1e-6 * min(abs(rule.weight) for rule in self.rules)
        earners = [rule for rule in self.rules if rule.term.kind == "grant" and rule.weight > 0]
        self._trials.favourite = (
            max(earners, key=lambda r: r.evidence).term.module if earners else None
        )
        settling = 1 + self._experience / (self._turns.weights.sum() * SETTLING)
        share = MOST_TRIALS / settling / (1 + window.harm_of_trials(fit.usual_delay) / HARM)
        self._trials.share = max(share, LEAST_TRIALS if self._trials.rounds > 1 else SURVEY)
        if self._turns.has_hints:
            self._trials.share *= 0.3
        if self._goes_by_pay:
            self._trials.share = LEAST_TRIALS
        if window.flat and not self.rules and rows > 8 * self.modules:
            self._trials.share = 1.0

    def _test_a_rule(self) -> None:
        """Now and then a rule is broken on purpose: the less its evidence, the oftener."""
        self._test_left = 0
        if self.rules:
            place = self.rng.integers(len(self.rules))
            rule = self.rules[place]
            pace = max(0.25, self._interval() / MOST_INTERVAL)
            if self.rng.random() < pace * len(self.rules) / (1 + rule.evidence**2 / 2):
                self.rules[place] = rule._replace(evidence=2 * rule.evidence)
                self._test_left = min(rule.term.shape.steps, 32) + LEAST_INTERVAL
                self._replan(without=rule.term)
                return
        self._replan()

    def _replan(self, without: Term | None = None) -> None:
        obeyed = [rule for rule in self.rules if rule.term != without]
        if self._goes_by_pay:
            obeyed = [r for r in obeyed if r.term.module != ANY and r.evidence >= 40]
        self._is_guided = any(rule.term.kind != "wish" for rule in obeyed)
        self._plan = Plan(obeyed, self._ask_rates, self._horizon)

    def add_module(self) -> None:
        super().add_module()
        for part in (self._present, self._log, self._turns):
            part.add_module()
        self._ask_rates = np.append(self._ask_rates, 1.0)
        self._replan()

    def worth(self) -> Floats:
        return self._plan.indices(Present(self.modules))

    def state(self) -> dict[str, Any]:
        return {
            "rules": RULES.dump_python(self.rules, mode="json"),
            "turns": self._turns.known.tolist(),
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
