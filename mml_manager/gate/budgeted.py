"""A resource that modules spend, such as CPU time or energy."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

from mml_manager.gate.config import Budgeted
from mml_manager.gate.contenders import Choice, Contenders
from mml_manager.gate.resource import (
    BY_MAX_WAIT,
    BY_OVERRIDE,
    NOBODY_ASKS,
    Adviser,
    ignore,
)
from mml_manager.waits import ROUNDING

FIRST_RUN_MARGIN = 2.0
BY_DOUBT = "its view has changed most, for its cost"
TRIED_AGAIN = "it has never answered, and is tried again"


class BudgetedResource(Contenders):
    """Keeps each module's latest input, and relays it when the module's turn is affordable."""

    def __init__(self, config: Budgeted, adviser: Adviser) -> None:
        super().__init__(config, adviser)
        self.relay: Callable[[str, Any], None] = ignore
        self.on_run: Callable[[str, Hashable], None] = ignore
        self.on_silence: Callable[[str], None] = ignore
        self.also_charged: dict[str, list[tuple[BudgetedResource, float]]] = {}
        # If so, the learner hears of a run as it ends, with its reward, since runs may overlap.
        self.rewards_each_run = False
        self.after_memory: Callable[[Callable[[], None]], None] = lambda then: then()
        self.is_rewarded = False  # if so, or with hints, the learner's choice weighs on doubt
        self.throttle: Callable[[str, float], bool] | None = None  # a wait bound goes before it
        self._unrecorded: dict[str, Any] = {}

    def done(self, name: str, now: float, stamp: Hashable = None) -> bool:
        """Whether this answers an input that the module was sent."""
        answers = self.runs[name].answer(stamp, now)
        if self.runs[name].current is None:
            self._deadlines.pop(name, None)
            self._record(name, now)
        if name in self._promised:
            self._follow(now)  # its floor may have proved dearer or cheaper than was guessed
        return answers

    def update(self, now: float) -> float:
        self.waits.advance(now)
        for name in [name for name, deadline in self._deadlines.items() if now >= deadline]:
            self._give_up(name, now)
        barred, lock, self._lock = self._barred, self._lock, self._bar(now)
        if self._has_new_settings or barred != self._barred:
            self._follow(now)
        if lock != self._lock:
            self.holder, self.reason = None, self._lock or NOBODY_ASKS
            self.on_decision()
        self.suspended = self._lock is not None
        self._serve_overrides(now)
        due = math.inf if self._lock else self._spend(now)
        overridden = now < self._overridden_until
        self.waits.paused = self.suspended or overridden
        resumes = self._overridden_until if overridden else math.inf
        rests = (end for name in self._inputs if (end := self.runs[name].rests_until) > now)
        return min(due, resumes, self.locks.next_timeout(now), *self._deadlines.values(), *rests)

    def restart_clock(self) -> None:
        """The account runs on the wall clock, and stays. Inputs from before the jump go."""
        self._inputs.clear()
        self._unrecorded.clear()

    def _give_up(self, name: str, now: float) -> None:
        del self._deadlines[name]
        self.runs[name].give_up(now)
        self._record(name, now)
        self.on_silence(name)

    def _can_run(self, name: str, now: float) -> bool:
        """As far as all but this resource's own budget goes."""
        alone = name not in self.also_charged
        return self._asks(name, now) and (alone or self._others_afford(name, now) <= now)

    def _serve_overrides(self, now: float) -> None:
        for name in self._overrides:
            other_budgets = self.also_charged.get(name, [])
            if self._asks(name, now) and not any(
                p.locks.closed_by(now, name) for p, _ in other_budgets
            ):
                self._start(name, BY_OVERRIDE, now)

    def _spend(self, now: float) -> float:
        while True:
            due = {} if self.waits.paused else self._floors.due(self.waits.slack, now)
            first = next((name for name in due if self._can_run(name, now)), None)
            if first and due[first] <= now + ROUNDING:
                self._run(Choice(first, BY_MAX_WAIT, self._situation([first], now)), now)
            elif (next_turn := self._take_turn(due, now)) is not None:
                return min(next_turn, due[first]) if first else next_turn

    def _take_turn(self, due: Mapping[str, float], now: float) -> float | None:
        """Starts a run at the even pace, or else says when to try again."""
        if now < self.budget.ready_at:
            return self.budget.ready_at if self._inputs else math.inf
        choice = self._choice
        if not choice or not self._can_run(choice.name, now):
            choice = self._choice = self._choose(now)
        if choice is None:
            blocked = (name for name in self.also_charged if self._asks(name, now))
            times = (self._others_afford(name, now) for name in blocked)
            retries = (time for time in times if time > now)
            # A run that is under the price still has its wait bound, even if no more frames come.
            outbid = (n for n in self._costs if self.debts.has_changed(n) and self._asks(n, now))
            turns = (now + self._costs[name] / self.budget.rate for name in outbid)
            return min((*retries, *turns), default=math.inf)
        cost = self._likely_cost(choice.name, FIRST_RUN_MARGIN * self._dearest_known())
        if (affordable := self._floors.affords_at(choice.name, cost, due, now)) > now:
            return affordable
        self._choice = None
        self._run(choice, now)
        return None

    def _run(self, choice: Choice, now: float) -> None:
        self._start(choice.name, choice.reason, now)
        self._unrecorded[choice.name] = choice.situation
        if not (self.rewards_each_run and choice.name in self._deadlines):
            self._record(choice.name, now)

    def _record(self, name: str, now: float) -> None:
        if name in self._unrecorded:
            self.after_memory(partial(self.adviser.record, self._unrecorded.pop(name), name, now))

    def _others_afford(self, name: str, now: float) -> float:
        """When the other budgets that a run draws on allow it."""
        return max(
            math.inf if payer.locks.closed_by(now, name) else payer.budget.affords_at(cost, now)
            for payer, cost in self.also_charged[name]
        )

    def _choose(self, now: float) -> Choice | None:
        able = [n for n in self._inputs if self._can_run(n, now) and n not in self._overrides]
        if not (able := list(filter(self._floors.has_turns, able))):
            return None
        # A module that has stopped answering may be switched off. It gets what its wait bound
        # demands, and what nobody else uses.
        is_idle = self.budget.is_clear(now) or all(self.runs[n].is_quiet for n in self._costs)
        wanted = [n for n in able if not self.runs[n].is_quiet] or (able if is_idle else [])
        if self.throttle:
            wanted = [name for name in wanted if self.throttle(name, now)]
        if untried := next(filter(self._is_on_trial, wanted), None):  # it has no wait bound
            first = self._within_bound(able, untried, now) or untried
            reason = TRIED_AGAIN if first == untried else self._reason_for(first, untried)
            return Choice(first, reason, self._situation(able, now))
        if outbid := self._outbid([name for name in wanted if self.debts.ranks(name)], now):
            wanted = [name for name in wanted if name not in outbid]
        offered = [name for name in able if name not in outbid]
        situation = self._situation(offered, now) if len(wanted) > 1 else None
        choice = self.adviser.suggest(situation) if len(wanted) > 1 else next(iter(wanted), None)
        if choice not in wanted:
            choice = min(wanted, key=self.waits.slack) if choice in able and wanted else None
        winner = self._within_bound(able, choice, now) if self.waits.bounds_any else choice
        if winner is None:
            return None
        if outbid or situation is None:
            situation = self._situation(able, now)
        by_doubt = winner == choice and self.debts.orders and self.debts.ranks(winner)
        return Choice(winner, BY_DOUBT if by_doubt else self._reason_for(winner, choice), situation)

    def _outbid(self, viewers: list[str], now: float) -> set[str]:
        """Of modules that read images, all but the one that should run now, if any should."""
        if not viewers:
            return set()
        weights, untried = {n: self._activity.get(n, 1.0) for n in viewers}, self._dearest_known()
        favourite = None
        if len(viewers) > 1 and self.debts.orders and (self.is_rewarded or self.hints):
            favourite = self.adviser.suggest(self._situation(viewers, now))
        else:  # no learner weighs importance. Rates go with the root of the weights.
            weights = {
                n: weight * self.importance.get(n, 1.0) ** 2 for n, weight in weights.items()
            }
        costs = {name: self._likely_cost(name, untried) for name in viewers}
        return costs.keys() - self.debts.candidates(costs, weights, favourite, now)

    def _within_bound(self, able: list[str], choice: str | None, now: float) -> str | None:
        self._follow(now)
        # Where the window is tight, a run waits for room in it, and then keeps to the pace.
        seconds_per_cost = (2 if self._floors.go_ahead else 1) / self.budget.rate
        turns = {
            name: self._costs[name] * seconds_per_cost
            for name in able
            if name in self._costs and (self._floors.go_ahead or name not in self._floors.carried)
        }
        dearest = self._dearest_known()
        cost = dearest if choice is None else self._likely_cost(choice, dearest)
        out_of_turn = sum(self._costs[name] for name in self._floors.carried if name not in turns)
        at_pace = (cost + out_of_turn) * seconds_per_cost
        # After a burst the window is full, and holds the next run up for longer than the pace does.
        next_cost = max(turns.values(), default=0.0) / seconds_per_cost
        for_room = self.budget.fits_at(cost + out_of_turn + next_cost, now) - now
        # The last of those that wait is served within its own turn, which covers part of that.
        for_room -= min((turn for name, turn in turns.items() if name != choice), default=0.0)
        turn = at_pace if self._floors.go_ahead else max(at_pace, for_room)
        return self.waits.overrule(turns, choice, turn)

    def _situation(self, asking: list[str], now: float) -> Any:
        requests = {name: self._activity.get(name, 1.0) for name in asking}
        untried = self._dearest_known()
        costs = {name: self._likely_cost(name, untried) for name in requests}
        hints, context = self.hints or None, self.context(now)
        return self.adviser.situation(requests, hints, context, costs, self.task, self.importance)

    def _start(self, name: str, reason: str, now: float) -> None:
        message, stamp, _ = self._inputs.pop(name)
        self.relay(name, message)
        self.on_run(name, stamp)
        runs = self.runs[name]
        self.debts.ran(name, now)
        guess = self._likely_cost(name, self._dearest_known()) if self._is_on_trial(name) else None
        runs.start(stamp, now, guess)
        if runs.current:
            self._deadlines[name] = now + runs.current.patience
        other_budgets = self.also_charged.get(name, [])
        for payer, cost in other_budgets:
            payer.budget.charge(cost, now)
        if reason == BY_OVERRIDE:
            for budget in (self.budget, *(payer.budget for payer, _ in other_budgets)):
                budget.forgive(now)
            self._overridden_until = now + self.budget.window
        self.waits.serve(name)
        self._follow(now)
        self.holder, self.reason = name, reason
        self.grants[name] += 1
        self.on_decision()
