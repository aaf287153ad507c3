"""Serves the modules that read images by their doubt, for its cost."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from mml_manager.gate.budget import Budget
from mml_manager.gate.config import Worker
from scene_memory.detections import Doubt

LONGEST_REST = 10.0  # seconds between the runs of a module whose view does not change
PUNCTUALITY = 0.2  # seconds by which such a run is early, since it waits for a frame
PRICE = 1.0  # things a second: see `Debts`
FAVOUR = 9.0  # the weight of the learner's choice. Rates go with the root of the weights.
WORTH_WAITING = 0.05  # seconds, for a fresher frame
UNSEEN_INPUTS, UNSEEN_SECONDS = 3, 1.0  # after both, a module's frames count as unreadable


@dataclass(slots=True)
class Account:
    doubt: Doubt | None = None
    noticed: float = -math.inf
    period: float = math.inf  # between the last two frames
    unseen: int = 0  # inputs since then
    is_readable: bool = False
    runs: int = 0
    ran: float = -math.inf
    overdue_at: float = -math.inf


class Debts:
    """Ranks modules by debt / cost, where debt is the memory's doubt summed since the last run.

    If doubt grows in proportion to time, debt grows with the square of time. Then
    each module's rate goes with √(growth / cost).

    Where the budget is a ceiling, a run must also be worth a price:

        debt / cost ≥ PRICE · round² / mean cost

    A round is the time in which the budget allows one run of each module. A usual busy view
    reaches that in about a round, and what calmer views leave is free for sudden changes.
    A larger budget buys smaller corrections, and a still scene buys none.
    """

    def __init__(self, workers: Mapping[str, Worker], budget: Budget) -> None:
        self.orders = True  # if not, the learner chooses among all the modules that reach the price
        self.heeded = True  # if not, no module is ranked or rests, as under a plain baseline
        self.everyone: Mapping[str, float] = {}  # the costs of all who share the budget
        self._budget = budget
        self._accounts = {name: Account() for name in workers}
        self._ceilings = {name for name, w in workers.items() if w.tracked or w.skip_unchanged}
        self.promised: Collection[str] = ()  # have a max_wait, and so never rest

    def notice(self, name: str, doubt: Doubt, now: float) -> None:
        account = self._accounts[name]
        account.period = now - account.noticed
        account.noticed, account.unseen, account.is_readable = now, 0, True
        if doubt.runs >= account.runs:  # otherwise a run has cleared it on its way
            account.doubt = doubt

    def offered(self, name: str, now: float) -> None:
        account = self._accounts[name]
        account.unseen += 1
        if account.unseen >= UNSEEN_INPUTS and now > account.noticed + UNSEEN_SECONDS:
            account.is_readable = False

    def ran(self, name: str, now: float) -> None:
        account = self._accounts[name]
        account.doubt, account.runs, account.ran = None, account.runs + 1, now
        self._plan_rests()

    def ranks(self, name: str) -> bool:
        """Whether the memory sees this module's inputs."""
        return self.heeded and self._accounts[name].is_readable

    def has_changed(self, name: str) -> bool:
        """Whether its view differs from that of its last run."""
        doubt = self._accounts[name].doubt
        return doubt is not None and doubt.changed

    def is_resting(self, name: str, now: float) -> bool:
        """Whether it has no need to run, and so does not wait."""
        if not (self.ranks(name) and name in self._ceilings) or name in self.promised:
            return False
        return not (self.has_changed(name) or self._is_overdue(name, now))

    def candidates(
        self,
        costs: Mapping[str, float],
        weights: Mapping[str, float],
        favourite: str | None,
        now: float,
    ) -> list[str]:
        """Of the modules in `costs`, the one with the highest index, if it should start now."""
        price = PRICE * len(self.everyone) * sum(self.everyone.values()) / self._budget.rate**2
        ranked = []
        for name, cost in costs.items():
            account, is_ceiling = self._accounts[name], name in self._ceilings
            index = weights[name] * (account.doubt.debt if account.doubt else 0.0) / cost
            index *= FAVOUR if name == favourite else 1
            if is_ceiling and self._is_overdue(name, now):
                index = math.inf
            if index >= price or not is_ceiling:
                ranked.append((-index, account.ran, name))
        best = sorted(ranked)[: 1 if self.orders else None]
        return [name for _, _, name in best if not self._awaits_frame(name, now)]

    def _awaits_frame(self, name: str, now: float) -> bool:
        """Whether a fresher frame is about to come, for a module that need not spend the budget."""
        account = self._accounts[name]
        due_in = account.noticed + account.period - now
        return name in self._ceilings and 0 < due_in < min(account.period / 2, WORTH_WAITING)

    def _is_overdue(self, name: str, now: float) -> bool:
        return now >= self._accounts[name].overdue_at

    def _plan_rests(self) -> None:
        """Ends each rest as late as leaves time for the runs that fall due after it."""
        turns = {name: cost / self._budget.rate for name, cost in self.everyone.items()}
        # A run may also wait for one that is under way, for a full window, and for other modules.
        may_rest = self._ceilings.difference(self.promised)
        others = sum(turn for name, turn in turns.items() if name not in may_rest)
        margin, start = 2 * max(turns.values(), default=0.0) + others, math.inf
        for name in sorted(self._ceilings, key=lambda name: -self._accounts[name].ran):
            account = self._accounts[name]
            due = account.ran + LONGEST_REST
            start = min(due, start - turns.get(name, 0.0))
            account.overdue_at = max(start - margin, due - LONGEST_REST / 3) - PUNCTUALITY
