"""Which modules ask for a budget, what they cost, and how long they have waited."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from mml_manager.gate.budget import TOLERANCE, Budget
from mml_manager.gate.config import Budgeted
from mml_manager.gate.debts import Debts
from mml_manager.gate.floors import Floors
from mml_manager.gate.resource import (
    LATENESS,
    NEVER_HEARD,
    Adviser,
    Resource,
)
from mml_manager.gate.runs import Runs
from scene_memory.detections import Doubt

RESTING = "(resting)"


class Input(NamedTuple):
    message: Any
    stamp: Hashable
    expires: float


class Choice(NamedTuple):
    name: str
    reason: str
    situation: Any


class Contenders(Resource):
    """The state of a budgeted resource's modules. `BudgetedResource` decides on it.

    A module asks while it has an input that it has not been sent, and is not running.
    """

    def __init__(self, config: Budgeted, adviser: Adviser) -> None:
        super().__init__(config, config.modules, adviser, own_turn=True)
        self.config = config
        self.budget = Budget(config.budget, config.window)
        self.runs = {name: Runs(worker, self.budget) for name, worker in config.modules.items()}
        self.absent: set[str] = set()  # nobody listens to their outputs
        self.debts = Debts(config.modules, self.budget)
        self._inputs: dict[str, Input] = {}
        self._heard: dict[str, float] = {}  # when each module's latest input came
        self._able_since: dict[str, float] = {}
        self._deadlines: dict[str, float] = {}  # of the modules that are running
        self._choice: Choice | None = None
        self._lock: str | None = None
        self._overridden_until = -math.inf
        self._stated: Mapping[str, float] = {}
        self._promised: dict[str, float] = {}
        self._costs: dict[str, float] = {}  # of the modules that compete for the budget
        self._floors = Floors({}, {}, self.budget)
        self.configure(config.in_task(None), None, 0.0)

    def configure(self, keys: Budgeted, task: str | None, now: float) -> None:
        super().configure(keys, task, now)
        # Under its ceiling, the rate is `keep_free`'s to raise.
        is_held_down = self.budget.rate < self.config.budget
        rate = min(self.budget.rate, keys.budget) if is_held_down else keys.budget
        if rate != self.budget.rate:
            self.budget.set_rate(rate, now)
        self.config, self._stated, self._choice = keys, self.waits.limits, None
        self._promised = {n: wait for n, m in self.modules.items() if (wait := m.promised_wait)}
        self.debts.promised, self._floors = self._promised, Floors({}, {}, self.budget)
        for name, runs in self.runs.items():
            runs.max_wait = keys.modules[name].max_wait

    def offer(self, name: str, message: Any, now: float, stamp: Hashable = None) -> None:
        if not self._has_input(name, now):
            self._able_since[name] = now
        self._inputs[name] = Input(message, stamp, now + self.config.window)
        self._heard[name] = now
        self.debts.offered(name, now)
        self._join(name, now)

    def withdraw(self, name: str) -> None:
        """Drops the module's input, which is too old to be sent."""
        self._inputs.pop(name, None)

    def notice(self, name: str, doubt: Doubt, now: float) -> None:
        self.debts.notice(name, doubt, now)
        if name in self._heard:
            self._join(name, now)

    def state_of(self, name: str, now: float) -> str:
        if name in self._deadlines:
            return "running"
        if name in self.absent:
            outputs = [each.output for each in self.config.modules[name].ends]
            return f"nobody listens to {'all of ' * (len(outputs) > 1)}{', '.join(outputs)}"
        if name not in self._heard:
            return f"input {NEVER_HEARD}"
        if not self._has_input(name, now):
            return "has no new input"
        if now < self.runs[name].rests_until:
            return "may still be busy with earlier inputs"
        if self.debts.is_resting(name, now):
            return "rests, since its view has not changed"
        behind = self._choice.name if self._choice else name
        waiting = "for the budget" if behind == name else f"for the budget, behind {behind}"
        return self._lock or self._excuse(name) or f"waits {waiting}"

    def warnings(self, now: float) -> list[str]:
        found = []
        # Costs may have grown since a wait began, and a first run may take longer than a round.
        bound = self.waits.factor * sum(self.debts.everyone.values()) / self.budget.rate
        first_run = max((runs.cost for runs in self.runs.values()), default=0.0) / self.budget.rate
        for name, runs in self.runs.items():
            late = min(self.waits.lateness(name), now - self._able_since.get(name, now))
            if name not in self.waits.limits:
                late = min(late, self.waits.waited(name) - bound) - first_run
            waits = self._has_input(name, now) and not self.debts.is_resting(name, now)
            waits &= name in self.waits.limits or not runs.current  # its own run holds it up
            if late > LATENESS and waits and not self.waits.paused:
                subject = "" if name in self.absent else "it is " if runs.current else "it "
                found.append(f"{self._kept_waiting(name)}: {subject}{self.state_of(name, now)}")
            if name in self._promised and name in self._costs.keys() - self._floors.carried.keys():
                found.append(
                    f"the budget cannot carry the max_wait of {name}, whose runs cost "
                    f"{self._costs[name]:.3g}. Raise one of the two"
                )
            if runs.is_unknown and name not in self.absent:
                found.append(
                    f"{name} has never answered, so its cost is unknown and it is seldom tried. "
                    "If it is silent when it finds nothing, state its `cost`"
                )
            elif runs.cost > self.budget.allowance and runs.known_cost:
                found.append(f"one run of {name} is over the budget of a window")
        used = self.budget.used(
            now, [r.current.charge for r in self.runs.values() if r.current], as_paid=False
        )
        # A little more is the scatter of measured runs. An override may spend without limit.
        if used > self.budget.allowance * (1 + TOLERANCE) and now >= self._overridden_until:
            found.append(
                f"the last window is over the budget, at {used / self.budget.window:.3g} a second: "
                "runs took longer than before, or a max_wait left no room for a dear one"
            )
        return found

    def _join(self, name: str, now: float) -> None:
        if name in self._costs or self.debts.is_resting(name, now):
            return
        if self._competes(name, now):
            self._follow(now)

    def _has_input(self, name: str, now: float) -> bool:
        return name in self._inputs and now < self._inputs[name].expires

    def _asks(self, name: str, now: float) -> bool:
        return (
            self._has_input(name, now)
            and name not in self._deadlines
            and name not in self.absent
            and now >= self.runs[name].rests_until
            and not self._excuse(name)
            and not self.debts.is_resting(name, now)
        )

    def _competes(self, name: str, now: float) -> bool:
        """Whether round robin would give it a turn, though it may be running just now."""
        is_fed = now < self._heard[name] + self.config.window
        return is_fed and not (
            name in self.absent
            or name in self._overrides
            or self._excuse(name)
            or self._is_on_trial(name)
        )

    def _is_on_trial(self, name: str) -> bool:
        """It has never answered, so it gets only the tries that its rests allow."""
        is_owed_runs = name in self._promised or name in self._overrides
        return self.runs[name].is_unknown and not is_owed_runs

    def _follow(self, now: float) -> None:
        """Sets the waiting clocks going. A module waits from the start of its last run."""
        untried = self._dearest_known()
        rivals = (name for name in self._heard if self._competes(name, now))
        everyone = self.debts.everyone = {name: self._likely_cost(name, untried) for name in rivals}
        costs = {n: cost for n, cost in everyone.items() if not self.debts.is_resting(n, now)}
        has_changed = (costs, self.budget.rate) != (self._costs, self._floors.rate)
        if self._promised and (has_changed or self._has_new_settings):
            durations = {name: self.runs[name].charged_seconds for name in costs}
            self._floors = Floors(self._promised, costs, self.budget, durations)
            too_dear = (self._promised.keys() & costs.keys()) - self._floors.carried.keys()
            self.waits.limits = {n: wait for n, wait in self._stated.items() if n not in too_dear}
        self._costs, self._has_new_settings = costs, False
        self.waits.advance(now)
        # Resting modules do not wait, but round robin would serve them too.
        round_of = {**costs, RESTING: sum(everyone[n] for n in everyone.keys() - costs.keys())}
        self.waits.follow({n: cost / self.budget.rate for n, cost in round_of.items()}, RESTING)

    def _dearest_known(self) -> float:
        return max((runs.known_cost or 0.0 for runs in self.runs.values()), default=0.0)

    def _likely_cost(self, name: str, untried: float) -> float:
        """A first run or a try counts as `untried`, since its timeout could take a whole window."""
        runs = self.runs[name]
        if runs.known_cost or (runs.silent and not self._is_on_trial(name)):
            return runs.cost
        return untried or 1e-3
