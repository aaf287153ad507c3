"""Joins the rules, their plan, the turns and the trials into one learner."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from mml_core.errors import describe_invalid
from mml_core.geometry import clamp
from mml_manager.learners.base import Floats, Situation, checked_array
from mml_manager.learners.baselines import RoundRobin
from mml_manager.learners.default.guard import Guard
from mml_manager.learners.default.history import LAST, Present
from mml_manager.learners.default.knowledge import LEAST_INTERVAL, Knowledge
from mml_manager.learners.default.library import MOST_STRATEGIES, Library
from mml_manager.learners.default.plan import Plan
from mml_manager.learners.default.stored import Stored
from mml_manager.learners.default.terms import ANY, Term
from mml_manager.learners.default.trials import FREE, Trials
from mml_manager.learners.default.turns import FAST_PAY, RUN_TIME, Turns, positive
from mml_manager.learners.default.wording import sentence
from mml_manager.learners.options import checked_options

SILENCE = 1000  # decisions without a word on reward, after which fair rounds of trials begin
OVERDUE = 200  # decisions after which a revision no longer waits for a reward to run in
MOST_TRIALS, SURVEY_TRIALS, LEAST_TRIALS = 0.35, 0.15, 0.02
SETTLING = 200  # turns of each module, after which the share of trials has halved
HARM = 4.0  # the squared z-score of the trials' harm that halves their share
HINTED_TRIALS = 0.3
OVERRULES_PAY = 40.0  # evidence


class RuleLearner(RoundRobin):
    """Grants the module with the highest index: what the rules promise, plus its claim to a turn.

    docs/learning.md explains it. The options switch a source of knowledge off.
    """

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
        self._use_hints, self._use_context = use_hints, use_context
        self.knowledge = Knowledge(modules, Library(MOST_STRATEGIES * use_library), rng)
        self._present, self._turns = Present(modules), Turns(modules)
        self._trials, self._guard = Trials(rng), Guard()
        self._informed = self._has_costs = self._row_is_open = False
        self._winner: int | None = None
        self._steps_held = self._test_left = 0
        self._replan()

    def choose(self, situation: Situation) -> int:
        if not self._informed:
            return super().choose(situation)
        situation = self._as_heard(situation)
        activity, queue = situation.activity, self._trials.queue
        urgent = self._plan.urgent(self._present, activity)
        if queue and not (urgent or self.frozen or queue[0] == FREE) and activity[queue[0]] > 0:
            return queue[0]
        indices = self._turns.claims(situation)
        if self._is_guided:
            self._present.see(situation)
            promised = self._plan.indices(self._present)
            if urgent:
                promised[urgent[0]] += urgent[1]
            costs = self._run_times if situation.costs is None else positive(situation.costs)
            if costs is not None:
                promised += max(0.0, self.knowledge.summary.mean_reward)
                promised *= costs.sum() / len(costs) / costs
            indices = promised + self.knowledge.summary.optimism * indices
        indices[activity <= 0] = -math.inf
        return int(indices.argmax())

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        super().record(situation, granted, held)
        situation = self._as_heard(situation)
        if held:
            self._steps_held += 1
        else:
            self._close_row(situation)
            self._winner, self._steps_held = granted, 1
            if not self.frozen:
                self._open_row(situation, granted)
            self._turns.advance(situation, granted)
            if self._test_left:
                self._test_left = 0 if self.frozen else self._test_left - 1
                if not self._test_left:
                    self._replan()
        self._present.advance(situation, granted, held)

    def reward(self, value: float) -> None:
        if self.frozen or not self._row_is_open:
            return
        self._informed = True
        knowledge = self.knowledge
        rows = knowledge.log.rows
        knowledge.log.reward[rows - 1] += value
        low, high = knowledge.summary.usual
        unplanned = knowledge.log.in_trial[rows - 1] or not self._is_guided
        if value > high and rows > 4 * self.modules and unplanned:
            self._trials.repeat([module for module in self._present.latest if module >= 0])
        if not low <= value <= high:
            knowledge.unrevised += knowledge.interval // 3
        if knowledge.unrevised > knowledge.interval + LEAST_INTERVAL and not self._guard.episodic:
            self._revise(rows - 1)

    def end_episode(self) -> None:
        knowledge, learning = self.knowledge, self._row_is_open and not self.frozen
        self._close_row(None)
        self._present.start_episode()
        if learning:
            knowledge.log.ended[knowledge.log.rows - 1] = True
            if self._informed and knowledge.unrevised >= knowledge.interval:
                self._revise(knowledge.log.rows)

    def _as_heard(self, situation: Situation) -> Situation:
        if not self._use_hints:
            situation = situation._replace(hints=None)
        return situation if self._use_context else situation._replace(context=None)

    def _open_row(self, situation: Situation, granted: int | None) -> None:
        knowledge = self.knowledge
        self._informed |= knowledge.experience >= SILENCE
        if self._informed and knowledge.unrevised > knowledge.interval + OVERDUE:
            self._revise(knowledge.log.rows)
        self._present.see(situation)
        knowledge.log.open_row(self._present, granted, bool(self._trials.queue))
        knowledge.experience += 1
        knowledge.unrevised += 1
        self._row_is_open, self._has_costs = True, situation.costs is not None
        self._trials.advance(situation.activity, self._turns.weights)

    def _close_row(self, after: Situation | None) -> None:
        if self._row_is_open and not self.frozen:
            log, summary = self.knowledge.log, self.knowledge.summary
            pay = clamp(log.reward.item(log.rows - 1), *summary.believable)
            if self._winner is not None:
                self._turns.learn(self._winner, self._steps_held, pay, after)
                if self._present.run == 1:
                    self._present.paid(self._winner, pay - summary.poor_reward)
            if self._guard.count(pay, after is None, self._is_guided):
                self._replan()
        self._row_is_open = False

    def _revise(self, rows: int) -> None:
        if rows >= 2 * LEAST_INTERVAL:
            experience = self.knowledge.experience
            self.knowledge.revise(rows)
            if self.knowledge.experience < experience:
                self._guard.forget()
            low, high = self.knowledge.summary.believable
            self._turns.known[FAST_PAY:].clip(
                min(low, 0), max(high, 0), out=self._turns.known[FAST_PAY:]
            )
            self._pace_trials()
            self._replan(without=self._rule_to_test())

    @property
    def _goes_by_pay(self) -> bool:
        return self._has_costs and self._turns.is_paid_steadily

    def _pace_trials(self) -> None:
        knowledge, trials = self.knowledge, self._trials
        earners = [r for r in knowledge.rules if r.term.kind == "grant" and r.weight > 0]
        trials.favourite = max(earners, key=lambda r: r.evidence).term.module if earners else None
        settling = 1 + knowledge.experience / (max(1, self._turns.weights.sum()) * SETTLING)
        share = MOST_TRIALS / settling / (1 + knowledge.summary.harm_of_trials / HARM)
        share = max(share, LEAST_TRIALS if trials.rounds > 1 else SURVEY_TRIALS)
        if self._goes_by_pay:
            share = LEAST_TRIALS
        elif knowledge.summary.stuck:
            share = 1.0
        elif self._turns.has_hints:
            share *= HINTED_TRIALS
        trials.set_share(share)

    def _rule_to_test(self) -> Term | None:
        """Now and then a rule is broken on purpose: the less its evidence, the oftener."""
        rules, self._test_left = self.knowledge.rules, 0
        if rules:
            place = self.rng.integers(len(rules))
            rule, pace = rules[place], clamp(self.knowledge.interval / 200, 0.25, 1)
            if self.rng.random() < pace * len(rules) / (1 + rule.evidence**2 / 2):
                rules[place] = rule._replace(evidence=2 * rule.evidence)
                self._test_left = min(rule.term.shape.steps, 32) + LEAST_INTERVAL
                return rule.term
        return None

    def _replan(self, without: Term | None = None) -> None:
        knowledge = self.knowledge
        rules = [] if self._guard.objects else knowledge.rules
        rules = [rule for rule in rules if rule.term.kind != "wish" and rule.term != without]
        if self._goes_by_pay:
            rules = [r for r in rules if r.term.module != ANY and r.evidence >= OVERRULES_PAY]
        self._is_guided = bool(rules)
        self._plan = Plan(rules, knowledge.ask_rates, knowledge.summary.horizon, self.rng)
        run_times = self._turns.known[RUN_TIME]
        self._run_times = run_times.copy() if (run_times > 1).any() else None

    def add_module(self) -> None:
        super().add_module()
        for part in (self._present, self.knowledge, self._turns):
            part.add_module()
        self._replan()

    def worth(self) -> Floats:
        """The reward that the rules promise for a grant, at round robin's pace."""
        knowledge = self.knowledge
        plan = Plan(knowledge.rules, knowledge.ask_rates, knowledge.summary.horizon, None)
        return plan.worth(self._present.factors)

    def reasons(self, names: Sequence[str]) -> list[str]:
        strongest_first = sorted(self.knowledge.rules, key=lambda rule: -rule.evidence)
        return [sentence(rule, names) for rule in strongest_first]

    def state(self) -> dict[str, Any]:
        knowledge = self.knowledge
        return Stored.model_construct(
            rules=knowledge.rules,
            library=knowledge.library.strategies,
            summary=knowledge.summary,
            informed=self._informed,
            experience=knowledge.experience,
            rounds=self._trials.rounds,
            ask_rates=knowledge.ask_rates.tolist(),
            turns=self._turns.known.tolist(),
            payoffs=self._present.factors[LAST:].tolist(),
        ).model_dump(mode="json")

    def restore(self, state: dict[str, Any]) -> None:
        try:
            stored, knowledge = Stored.model_validate(state), self.knowledge
        except ValidationError as error:
            raise ValueError(describe_invalid(error)) from error
        stored.check(self.modules)
        knowledge.rules, knowledge.library.strategies = stored.rules, stored.library
        knowledge.summary, knowledge.experience = stored.summary, stored.experience
        knowledge.ask_rates = checked_array(stored.ask_rates, self.modules).clip(0, 1)
        self._turns.restore(stored.turns)
        self._present.factors[LAST:] = checked_array(stored.payoffs, 2, self.modules)
        self._informed, self._trials.rounds = stored.informed, stored.rounds
        self._replan()
