"""A budget that follows the machine's load, so that some cores stay idle."""

from mml_manager.gate.budget import TOLERANCE
from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.config import LEAST_CORES

SECONDS_TO_FOLLOW = 1.0
SATURATED = 0.1  # the part of the cores to keep free
ACCURACY = 0.1  # cores


class KeepFree:
    """Moves the budget towards what the modules spend now, plus the idle cores to spare.

    It stays under the resource's `budget`, and over a floor that gives each module a run in each
    window, or within its `max_wait`.
    """

    def __init__(self, resource: BudgetedResource, cores: float, now: float) -> None:
        self.free = cores  # smoothed
        self.is_short = False  # at the floor, with too little free
        self._resource, self._cores = resource, cores
        self._at, self._total = now, resource.budget.total
        self._rate: float | None = None

    def follow(self, free: float, now: float) -> None:
        """`free` is the mean number of idle cores since the last call."""
        budget, seconds = self._resource.budget, max(now - self._at, 1e-6)
        spent = (budget.total - self._total) / seconds
        self._at, self._total = now, budget.total
        gain = 1.0 if self._rate is None else seconds / (seconds + SECONDS_TO_FOLLOW)
        rate, floor = self._rate or 0.0, self._floor()
        target = spent + free - self._cores
        if free < SATURATED * self._cores:  # then the idle time no longer says how much is lacking
            target = min(target, 0.0)
        rate += gain * (target - rate)
        self.free += gain * (free - self.free)
        self.is_short = rate <= floor and self.free < self._cores - ACCURACY
        self._rate = min(max(rate, floor), self._resource.config.budget)
        budget.set_rate(self._rate, now)

    def _floor(self) -> float:
        resource, rate = self._resource, 0.0
        for name, runs in resource.runs.items():
            if runs.known_cost and name not in resource.absent and resource.modules[name].enabled:
                promised = resource.modules[name].promised_wait or resource.config.window
                rate += runs.known_cost / min(promised, resource.config.window)
        return max(LEAST_CORES, rate / (1 - 2 * TOLERANCE))
