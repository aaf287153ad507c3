"""A resource that modules spend, such as CPU time or energy."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from mml_manager.gate.budget import Budget, turn_seconds
from mml_manager.gate.config import Budgeted
from mml_manager.gate.resource import (
    BY_LEARNER,
    BY_MAX_WAIT,
    BY_OVERRIDE,
    NEVER_HEARD,
    NOBODY_ASKS,
    Adviser,
    Resource,
    ignore,
)
from mml_manager.gate.runs import Runs

FIRST_RUN_MARGIN = 2.0


class Input(NamedTuple):
    message: Any
    stamp: Hashable
    expires: float


class Choice(NamedTuple):
    name: str
    reason: str
    situation: Any


class BudgetedResource(Resource):
    """Keeps each module's latest input, and relays it when the module's turn is affordable.

    A module asks while it has an input that it has not been sent, and is not running.
    """

    def __init__(self, config: Budgeted, adviser: Adviser) -> None:
        super().__init__(config, config.modules, adviser)
        self.config = config
        self.budget = Budget(config.budget, config.window)
        self.runs = {name: Runs(worker, self.budget) for name, worker in config.modules.items()}
        self.relay: Callable[[str, Any], None] = ignore
        self.on_silence: Callable[[str], None] = ignore
        self.also_charged: dict[str, list[tuple[BudgetedResource, float]]] = {}
        self.absent: set[str] = set()  # nobody listens to their outputs
        # If so, the learner hears of a run as it ends, with its reward, since runs may overlap.
        self.rewards_each_run = False
        self._unrecorded: dict[str, Any] = {}
        self._inputs: dict[str, Input] = {}
        self._heard: set[str] = set()
        self._deadlines: dict[str, float] = {}  # of the modules that are running
        self._rests_until: dict[str, float] = {}
        self._choice: Choice | None = None
        self._lock: str | None = None
        self._overridden_until = -math.inf

    def offer(self, name: str, message: Any, now: float, stamp: Hashable = None) -> None:
        if name in self.waits.limits and not self._asks(name, now):
            self.waits.advance(now)
            self.waits.stop(name)
        self._inputs[name] = Input(message, stamp, now + self.config.window)
        self._heard.add(name)

    def done(self, name: str, now: float, stamp: Hashable = None) -> bool:
        """Whether this answers an input that the module was sent."""
        answers = self.runs[name].answer(stamp, now)
        self._rests_until[name] = self.runs[name].rests_until
        if self.runs[name].current is None:
            self._deadlines.pop(name, None)
            self._record(name)
        return answers

    def update(self, now: float) -> float:
        self.waits.advance(now)
        for name in [name for name, deadline in self._deadlines.items() if now >= deadline]:
            self._give_up(name, now)
        for name in self.waits.limits:
            (self.waits.start if self._asks(name, now) else self.waits.stop)(name)
        lock, self._lock = self._lock, self.locks.closed_by(now)
        if lock != self._lock:
            self.holder, self.reason = None, self._lock or NOBODY_ASKS
            self.on_decision()
        self.suspended = self._lock is not None
        due = math.inf if self._lock else self._spend(now)
        overridden = now < self._overridden_until
        self.waits.paused = self.suspended or overridden
        resumes = self._overridden_until if overridden else math.inf
        return min(due, resumes, self.locks.next_timeout(now), *self._deadlines.values())

    def restart_clock(self) -> None:
        """The account runs on the wall clock, and stays. Inputs from before the jump go."""
        self._inputs.clear()
        self._unrecorded.clear()

    def state_of(self, name: str, now: float) -> str:
        if name in self._deadlines:
            return "running"
        if name in self.absent:
            return f"nobody listens to {self.config.modules[name].output}"
        if name not in self._heard:
            return f"input {NEVER_HEARD}"
        if not self._has_input(name, now):
            return "has no new input"
        if now < self.runs[name].rests_until:
            return "may still be busy with earlier inputs"
        behind = self._choice.name if self._choice else name
        waiting = "for the budget" if behind == name else f"for the budget, behind {behind}"
        return self._lock or self._excuse(name) or f"waits {waiting}"

    def _give_up(self, name: str, now: float) -> None:
        """Runs that are charged a whole timeout, as a guess, get an equal part of the budget."""
        del self._deadlines[name]
        runs, module = self.runs[name], self.modules[name]
        runs.give_up(now)
        if not (runs.known_cost or module.max_wait or module.override):
            sharing = len(self.modules) - len(self.absent)
            self._rests_until[name] = now + runs.cost * (sharing / self.budget.rate - 1)
        self._record(name)
        self.on_silence(name)

    def _has_input(self, name: str, now: float) -> bool:
        return name in self._inputs and now < self._inputs[name].expires

    def _asks(self, name: str, now: float) -> bool:
        return (
            self._has_input(name, now)
            and name not in self._deadlines
            and name not in self.absent
            and now >= self._rests_until.get(name, now)
            and not self._excuse(name)
        )

    def _can_run(self, name: str, now: float) -> bool:
        """As far as all but this resource's own budget goes."""
        alone = name not in self.also_charged
        return self._asks(name, now) and (alone or self._others_afford(name, now) <= now)

    def _spend(self, now: float) -> float:
        for name in self._overrides:
            payers = self.also_charged.get(name, [])
            if self._asks(name, now) and not any(p.locks.closed_by(now) for p, _ in payers):
                self._start(name, BY_OVERRIDE, now)
        while now >= self.budget.ready_at:
            choice = self._choice
            if not choice or not self._can_run(choice.name, now):
                choice = self._choice = self._choose(now)
            if choice is None:
                blocked = (name for name in self.also_charged if self._asks(name, now))
                times = (self._others_afford(name, now) for name in blocked)
                return min((time for time in times if time > now), default=math.inf)
            cost = self._likely_cost(choice.name, FIRST_RUN_MARGIN * self._dearest_known())
            if (affordable := self.budget.affords_at(cost, now)) > now:
                return affordable
            self._choice = None
            self._start(choice.name, choice.reason, now)
            self._unrecorded[choice.name] = choice.situation
            if not (self.rewards_each_run and choice.name in self._deadlines):
                self._record(choice.name)
        return self.budget.ready_at if self._inputs else math.inf

    def _record(self, name: str) -> None:
        if name in self._unrecorded:
            self.adviser.record(self._unrecorded.pop(name), name)

    def _others_afford(self, name: str, now: float) -> float:
        """When the other budgets that a run draws on allow it."""
        return max(
            math.inf if payer.locks.closed_by(now) else payer.budget.affords_at(cost, now)
            for payer, cost in self.also_charged[name]
        )

    def _choose(self, now: float) -> Choice | None:
        requests = {
            name: self._activity.get(name, 1.0)
            for name in self._inputs
            if self._can_run(name, now) and name not in self._overrides
        }
        if not requests:
            return None
        untried = self._dearest_known()
        costs = {name: self._likely_cost(name, untried) for name in requests}
        situation = self.adviser.situation(requests, self.hints or None, self.context(now), costs)
        choice = self.adviser.suggest(situation) if len(requests) > 1 else next(iter(requests))

        def turn_of(name: str | None) -> float:
            return turn_seconds(costs.get(name or "", math.inf), self.budget.rate)

        if urgent := self.waits.most_urgent(requests, choice, turn_of, starts_turn=False):
            return Choice(urgent, BY_MAX_WAIT, situation)
        return Choice(choice, BY_LEARNER, situation) if choice in requests else None

    def _dearest_known(self) -> float:
        return max((runs.known_cost or 0.0 for runs in self.runs.values()), default=0.0)

    def _likely_cost(self, name: str, untried: float) -> float:
        """A first run counts as `untried`, since its timeout could take a whole window."""
        runs = self.runs[name]
        if runs.known_cost or runs.silent:
            return runs.cost
        return untried or 1e-3

    def _start(self, name: str, reason: str, now: float) -> None:
        message, stamp, _ = self._inputs.pop(name)
        self.relay(name, message)
        runs = self.runs[name]
        runs.start(stamp, now)
        if runs.current:
            self._deadlines[name] = now + runs.current.patience
        payers = self.also_charged.get(name, [])
        for payer, cost in payers:
            payer.budget.charge(cost, now)
        if reason == BY_OVERRIDE:
            for budget in (self.budget, *(payer.budget for payer, _ in payers)):
                budget.forgive(now)
            self._overridden_until = now + self.budget.window
        self.waits.stop(name)
        self.holder, self.reason = name, reason
        self.grants[name] += 1
        self.on_decision()
