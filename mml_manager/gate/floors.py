"""How `max_wait` is kept on a budget: as a floor on one module's rate of runs."""

import math
from collections.abc import Callable, Mapping

from mml_manager.gate.budget import TOLERANCE, Budget, Planned, part_within

PUNCTUALITY = 0.02  # the part of its limit by which a run is early, since timers are late


class Floors:
    """Runs at the last moment, out of turn, for which the other runs leave room in the window.

    Such a run borrows from the even pace, so a dear run of another module does not delay it.
    Where one run fills most of a window there is no such room, and the modules with a limit must
    go ahead of dear runs instead. Limits that the budget cannot carry are in neither group.

    `durations` are the seconds over which each module's run spends its cost; by default 0.
    """

    def __init__(
        self,
        limits: Mapping[str, float],
        costs: Mapping[str, float],
        budget: Budget,
        durations: Mapping[str, float] | None = None,
    ) -> None:
        self._costs, self._budget, self.rate = costs, budget, budget.rate
        self.carried: dict[str, float] = {}
        spare = budget.rate * (1 - TOLERANCE)
        for name in sorted(limits.keys() & costs.keys(), key=lambda n: (costs[n] / limits[n], n)):
            spare -= costs[name] / limits[name]
            if spare >= 0:
                self.carried[name] = limits[name]
        periods = {name: limit * (1 - PUNCTUALITY) for name, limit in self.carried.items()}
        seconds, window = durations or dict.fromkeys(costs, 0.0), budget.window
        spare = budget.allowance - max(costs.values(), default=0.0)
        dearest = max((costs[name] for name in costs if name not in periods), default=0.0)
        queue = 2 * (dearest + sum(costs[name] for name in periods)) / budget.rate
        is_full = sum(costs[n] * (window // p + 1) for n, p in periods.items()) > spare
        self.go_ahead = is_full and queue <= min(self.carried.values(), default=0.0) + 1e-9
        self._periods = {} if self.go_ahead else periods
        # Counting whole runs leaves a margin for scatter, but in a tight window no room at all.
        whole = sum(costs[n] * ((window + seconds[n]) // p + 1) for n, p in periods.items())
        self._is_tight = whole > spare
        self._seconds = seconds if self._is_tight else dict.fromkeys(costs, 0.0)
        self._room = budget.allowance - sum(  # in the window that these runs fill most
            costs[n] * (window // p + part_within(window % p, self._seconds[n]))
            for n, p in periods.items()
        )

    def has_turns(self, name: str) -> bool:
        """False for a module whose floor leaves no room for a further run of its own."""
        return name not in self._periods or self._costs[name] <= self._room

    def due(self, slack: Callable[[str], float], now: float) -> dict[str, float]:
        """When each module's next run out of turn is, the first first."""
        times = {n: now + slack(n) - PUNCTUALITY * self.carried[n] for n in self._periods}
        # No room was left for a module that has just joined, or whose input came late.
        for name in () if self._is_tight else [name for name in times if times[name] <= now + 1e-9]:
            times[name] = max(times[name], self._budget.fits_at(self._costs[name], now))
        return dict(sorted(times.items(), key=lambda each: each[1]))

    def affords_at(self, name: str, cost: float, due: Mapping[str, float], now: float) -> float:
        """When a run in turn may start, or else when to ask again."""
        budget = self._budget
        if not self._periods:
            return budget.affords_at(cost, now)
        if budget.ready_at > now:
            return budget.ready_at
        runs, horizon = [], now + budget.window + self._seconds.get(name, 0.0)
        for other, period in self._periods.items():
            first = now + period if other == name else max(now, due.get(other, now))
            starts = (first + n * period for n in range(math.ceil((horizon - first) / period)))
            runs += [Planned(start, self._seconds[other], self._costs[other]) for start in starts]
        # A run that is dearer than the room would otherwise wait for ever.
        return budget.has_room_at(min(cost, self._room), runs, now, whole=not self._is_tight)
