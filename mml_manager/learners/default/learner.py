"""Joins the rules, their plan, the turns and the explorer into one learner."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mml_core.arrays import checked_array
from mml_core.geometry import clamp
from mml_manager.learners.base import Floats, Situation
from mml_manager.learners.baselines import RoundRobin
from mml_manager.learners.default.agenda import Trust
from mml_manager.learners.default.explorer import Explorer
from mml_manager.learners.default.history import LAST, Present
from mml_manager.learners.default.knowledge import LEAST_INTERVAL, Knowledge
from mml_manager.learners.default.library import MOST_STRATEGIES, Library
from mml_manager.learners.default.plan import Plan
from mml_manager.learners.default.stored import Stored
from mml_manager.learners.default.terms import ANY, LARGEST, Rule, Term, is_deadline
from mml_manager.learners.default.trials import FREE
from mml_manager.learners.default.turns import RUN_TIME, Turns, positive
from mml_manager.learners.default.wording import focus_sentence, sentence
from mml_manager.learners.options import checked_options

SILENCE = 1000  # decisions without a word on reward, after which fair rounds of trials begin
OVERDUE = 200  # decisions after which a revision no longer waits for a reward to run in
OVERRULES_PAY, ROUTINE_OVERRULES_PAY = 40.0, 10.0  # evidence


def _overrules_pay(rule: Rule) -> bool:
    """Turns by recent pay follow change better than rules do, but know no runs or orders."""
    if rule.term.length or rule.term.order:
        return rule.evidence >= ROUTINE_OVERRULES_PAY
    return rule.term.module != ANY and rule.evidence >= OVERRULES_PAY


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
        self._explorer = Explorer(self.knowledge, self._turns, rng)
        self._informed = self._has_costs = self._row_is_open = False
        self._is_settled = self._offers_rules = False
        self._winner: int | None = None
        self._steps_held = self._test_left = 0
        self._replan()

    def choose(self, situation: Situation) -> int:
        self._explorer.has_acted = not self.frozen
        if not self._informed:
            return super().choose(situation)
        if self.frozen and not self._is_settled:
            self._settle()
        situation = self._as_heard(situation)
        activity, plan, queue = situation.activity, self._plan, self._explorer.trials.queue
        urgent = plan.urgent(self._present, activity) if plan else None
        if queue and not (urgent or self.frozen or queue[0] == FREE) and activity[queue[0]] > 0:
            return queue[0]
        indices = self._turns.claims(situation)
        if plan:
            self._present.see(situation)
            promised = plan.indices(self._present)
            if urgent:
                promised[urgent[0]] += urgent[1]
            costs = self._run_times if situation.costs is None else positive(situation.costs)
            if costs is not None:
                base = self.knowledge.summary.base_reward
                comes_by_step = situation.costs is None and self._turns.is_paid_often
                promised += base if comes_by_step else max(0.0, base)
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
            if self._close_row(situation):
                self._begin_block()
            self._winner, self._steps_held = granted, 1
            if self.modules and not self.frozen:
                self._open_row(situation, granted)
            self._turns.advance(situation, granted)
            if self._test_left:
                self._test_left -= 1
                if not self._test_left:
                    self._replan()
        self._present.advance(situation, granted, held)

    def reward(self, value: float) -> None:
        if self.frozen or not self._row_is_open:
            return
        explorer, knowledge = self._explorer, self.knowledge
        self._informed = explorer.judged = True
        rows = knowledge.log.rows
        knowledge.log.reward[rows - 1] += value
        low, high = knowledge.summary.usual
        unplanned = explorer.trials.is_running or not self._plan
        if value > high and rows > 4 * self.modules and unplanned:
            latest = [module for module in self._present.latest if module >= 0]
            explorer.trials.repeat(latest, knowledge.summary.stuck)
        if not low <= value <= high:
            knowledge.hasten()
        if knowledge.overdue > LEAST_INTERVAL and not explorer.blocks.episodic:
            self._revise(rows - 1)

    def end_episode(self) -> None:
        knowledge, learning = self.knowledge, self._row_is_open and not self.frozen
        block_is_over = self._close_row(None)
        self._present.start_episode()
        if learning:
            self._explorer.judged = knowledge.log.ended[knowledge.log.rows - 1] = True
            if self._informed and knowledge.overdue >= 0:
                self._revise(knowledge.log.rows)
        if block_is_over:
            self._begin_block()

    def _as_heard(self, situation: Situation) -> Situation:
        if not self._use_hints:
            situation = situation._replace(hints=None)
        return situation if self._use_context else situation._replace(context=None)

    def _open_row(self, situation: Situation, granted: int | None) -> None:
        knowledge = self.knowledge
        self._informed |= knowledge.experience >= SILENCE
        if self._informed and knowledge.overdue > OVERDUE:
            self._revise(knowledge.log.rows)
        self._present.see(situation)
        knowledge.log.open_row(self._present, granted)
        knowledge.experience += 1
        knowledge.unrevised += 1
        self._row_is_open, self._has_costs = True, situation.costs is not None
        self._explorer.trials.advance(situation.activity, self._turns.weights)

    def _close_row(self, after: Situation | None) -> bool:
        """True if that ended a block. `after` is the next situation, unless the episode is over."""
        was_open, self._row_is_open = self._row_is_open, False
        if self.frozen or not was_open:
            return False
        log, summary = self.knowledge.log, self.knowledge.summary
        pay = clamp(log.reward.item(log.rows - 1), *summary.believable)
        if self._winner is not None:
            self._turns.learn(self._winner, self._steps_held, pay, after)
            if self._present.run == 1:
                self._present.paid(self._winner, pay - summary.poor_reward)
        return self._explorer.count(pay, self._steps_held, after is None)

    def _revise(self, rows: int) -> None:
        if rows < 2 * LEAST_INTERVAL:
            return
        knowledge = self.knowledge
        if knowledge.revise(rows):
            self._explorer.note_change()
        self._explorer.note_revision()
        self._turns.limit_pay(*knowledge.summary.believable)
        tested = knowledge.rule_to_test()
        self._test_left = min(tested.shape.steps, 32) + LEAST_INTERVAL if tested else 0
        self._replan(without=tested)

    @property
    def _goes_by_pay(self) -> bool:
        return self._has_costs and self._turns.is_paid_steadily

    def _begin_block(self) -> None:
        if self._informed:
            self._is_settled = False
            self._explorer.begin_block(self._offers_rules, self._goes_by_pay)

    def _settle(self) -> None:
        self._is_settled = True
        self._replan()
        self._explorer.settle(self._offers_rules)

    def _replan(self, without: Term | None = None) -> None:
        rules = [r for r in self.knowledge.rules if r.term.kind != "wish" and r.term != without]
        if self._goes_by_pay:
            rules = list(filter(_overrules_pay, rules))
        deadlines = [rule for rule in rules if is_deadline(rule.term) and rule.term.module != ANY]
        if len(rules) > len(deadlines) and not self._offers_rules:
            self._explorer.agenda.trust = Trust.RULES
        self._offers_rules = len(rules) > len(deadlines)
        self._careful_plan = self._plan_of(deadlines)
        self._full_plan = self._plan_of(rules) if self._offers_rules else self._careful_plan
        run_times = self._turns.known[RUN_TIME]
        self._run_times = run_times.copy() if (run_times > 1).any() else None

    def _plan_of(self, rules: list[Rule]) -> Plan | None:
        knowledge = self.knowledge
        return (
            Plan(rules, knowledge.ask_rates, knowledge.summary.horizon, self.rng) if rules else None
        )

    @property
    def _plan(self) -> Plan | None:
        obeys = self._explorer.agenda.trust == Trust.RULES
        return self._full_plan if obeys else self._careful_plan

    def add_module(self) -> None:
        super().add_module()
        for part in (self._present, self.knowledge, self._turns):
            part.add_module()
        self._explorer.focus.add_module(self._turns.weights)
        self._replan()

    def worth(self) -> Floats:
        """What a grant promises at round robin's pace, by the rules or else by the focus."""
        knowledge, focus = self.knowledge, self._explorer.focus
        horizon = knowledge.summary.horizon
        worth = Plan(knowledge.rules, knowledge.ask_rates, horizon, None).worth(
            self._present.factors
        )
        if focus.tilt:
            gains = focus.gains() / (horizon if self._explorer.blocks.episodic else 1)
            worth = np.where((worth == 0) & (focus.chances > 0.5), gains, worth)
        return worth

    def reasons(self, names: Sequence[str]) -> list[str]:
        strongest_first = sorted(self.knowledge.rules, key=lambda rule: -rule.evidence)
        by_rules = [sentence(rule, names) for rule in strongest_first]
        return by_rules + focus_sentence(self._explorer.focus, names)

    def state(self) -> dict[str, Any]:
        knowledge, explorer = self.knowledge, self._explorer
        return Stored.model_construct(
            rules=knowledge.rules,
            library=knowledge.library.strategies,
            summary=knowledge.summary,
            informed=self._informed,
            experience=knowledge.experience,
            rounds=explorer.trials.rounds,
            ask_rates=knowledge.ask_rates.tolist(),
            turns=self._turns.known.tolist(),
            payoffs=self._present.factors[LAST:].tolist(),
            probes=list(explorer.focus.probes),
            chances=explorer.focus.chances.tolist(),
            focus_evidence=explorer.focus.evidence,
            outcomes=explorer.agenda.state(),
            episodic=explorer.blocks.episodic,
        ).model_dump(mode="json")

    def restore(self, state: dict[str, Any]) -> None:
        stored = Stored.of(state, self.modules)
        knowledge, explorer = self.knowledge, self._explorer
        knowledge.rules, knowledge.library.strategies = stored.rules, stored.library
        knowledge.summary, knowledge.experience = stored.summary, stored.experience
        knowledge.ask_rates = checked_array(stored.ask_rates, self.modules).clip(0, 1)
        self._turns.restore(stored.turns)
        self._present.factors[LAST:] = checked_array(stored.payoffs, 2, self.modules).clip(
            -LARGEST, LARGEST
        )
        self._informed, explorer.trials.rounds = stored.informed, stored.rounds
        explorer.note_revision()
        explorer.agenda.restore(stored.outcomes)
        explorer.focus.probes.extend(stored.probes)
        explorer.focus.chances = checked_array(stored.chances, self.modules).clip(1e-9, 1)
        explorer.focus.evidence, explorer.blocks.episodic = stored.focus_evidence, stored.episodic
        self._settle()
