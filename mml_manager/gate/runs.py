"""Measures one module's runs, from input to `done`, and charges them to a budget."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass

from mml_manager.gate.budget import Budget, Charge
from mml_manager.gate.config import Worker

RUNS_REMEMBERED = 8
LEAST_COST = 1e-5


@dataclass(slots=True)
class Run:
    stamp: Hashable
    started: float
    patience: float
    charge: Charge


class Runs:
    """A run that stays silent costs what the module usually does, or else its whole timeout."""

    def __init__(self, worker: Worker, budget: Budget) -> None:
        self.known_cost = worker.cost  # stated, or the upper quartile of the latest runs
        self.current: Run | None = None
        self.silent = 0  # runs in a row
        self._worker, self._budget = worker, budget
        self._durations: deque[float] = deque(maxlen=RUNS_REMEMBERED)
        self._unanswered: deque[Run] = deque(maxlen=RUNS_REMEMBERED)
        self._answered_at = float("-inf")

    @property
    def cost(self) -> float:
        return self.known_cost or self._worker.timeout

    def start(self, stamp: Hashable, now: float) -> None:
        charge = self._budget.charge(self.cost, now)
        if self._worker.done:
            patience = max(self._worker.timeout, 2 * max(self._durations, default=0.0))
            self.current = Run(stamp, now, patience, charge)
            self._unanswered.append(self.current)

    def give_up(self, now: float) -> None:
        if self.current and not self._worker.cost:
            self.current.charge = self._budget.correct(self.current.charge, self.cost, now)
        self.current = None
        self.silent += 1

    def answer(self, stamp: Hashable, now: float) -> bool:
        """Ends the run whose input had this stamp, or else the latest. False if there is none."""
        if not self._unanswered:
            return False
        run = next(
            (r for r in reversed(self._unanswered) if r.stamp == stamp), self._unanswered[-1]
        )
        while self._unanswered.popleft() is not run:
            pass
        # A module that hung was not busy all that time. If it is just slow, patience grows.
        seconds = min(now - max(run.started, self._answered_at), 2 * run.patience)
        self._durations.append(max(seconds, LEAST_COST))
        self._answered_at, self.silent = now, 0
        if not self._worker.cost:
            self.known_cost = sorted(self._durations)[(len(self._durations) - 1) * 3 // 4]
            self._budget.correct(run.charge, self._durations[-1], now)
        if run is self.current:
            self.current = None
        return True
