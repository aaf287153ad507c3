"""How `max_wait` is kept on a budget: as a floor on one module's rate of runs."""

import math
from collections.abc import Callable, Mapping

from mml_manager.gate.budget import TOLERANCE, Budget

PUNCTUALITY = 0.02  # the part of its limit by which a run is early, since timers are late


class Floors:
    """Runs at the last moment, out of turn, for which the other runs leave room in the window.

    Such a run borrows from the even pace, so a dear run of another module does not delay it.
    Where one run fills most of a window there is no such room, and the modules with a limit must
    go ahead of dear runs instead. Limits that the budget cannot carry are in neither group.
    """

    def __init__(
        self, limits: Mapping[str, float], costs: Mapping[str, float], budget: Budget
    ) -> None:
        self._costs, self._budget = costs, budget
        self.carried: dict[str, float] = {}
        spare = budget.rate * (1 - TOLERANCE)
        for name in sorted(limits.keys() & costs.keys(), key=lambda n: (costs[n] / limits[n], n)):
            spare -= costs[name] / limits[name]
            if spare >= 0:
                self.carried[name] = limits[name]
        periods = {name: limit * (1 - PUNCTUALITY) for name, limit in self.carried.items()}
        self._reserve = sum(costs[n] * (budget.window // p + 1) for n, p in periods.items())
        dearest = max((costs[name] for name in costs if name not in periods), default=0.0)
        queue = 2 * (dearest + sum(costs[name] for name in periods)) / budget.rate
        self._is_tight = self._reserve + max(costs.values(), default=0.0) > budget.allowance
        self.go_ahead = self._is_tight and queue <= min(self.carried.values(), default=0.0) + 1e-9
        self._periods = {} if self.go_ahead else periods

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
        cost = min(cost, max(0.0, budget.allowance - self._reserve))  # or it would wait for ever
        if (when := budget.affords_at(cost, now)) > now:
            return when
        runs = []
        for other, period in self._periods.items():
            first = now + period if other == name else max(now, due.get(other, now))
            count = math.ceil((now + budget.window - min(first, now + budget.window)) / period)
            runs += [(first + number * period, self._costs[other]) for number in range(count)]
        return budget.has_room_at(cost, sorted(runs), now)
