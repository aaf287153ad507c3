"""How budgets are spent while `mml arbitrate --record` runs, so that what-if has answers to use.

What-if can grant only the runs that are in the bag. So those must be several times as many as any
variant wants, and must not depend on what a learner or the memory's doubt preferred.
"""

import math
import os
from collections import Counter
from collections.abc import Callable
from typing import Any

from mml_manager.arbiter import ByModule
from mml_manager.gate.config import Budgeted, BudgetInTask, Config

DEFAULT_FACTOR = 4.0
SHARE_OF_THE_CORES = 0.75  # the most that probes raise a budget to, since the robot needs the rest


def with_room_for_probes(config: Config, factor: float) -> Config:
    """The modules' budgets times `factor`. `keep_free` and budgets of `also_costs` still hold."""

    def raised(keys: Budgeted, budget: float) -> float:
        is_in_cores = not all(worker.stated_cost for worker in keys.modules.values())
        most = SHARE_OF_THE_CORES * (os.cpu_count() or 1) if is_in_cores else math.inf
        return max(budget, min(budget * factor, most))

    resources = dict(config.resources)
    for name, keys in config.resources.items():
        if isinstance(keys, Budgeted) and keys.modules:
            tasks = {t: BudgetInTask(budget=raised(keys, k.budget)) for t, k in keys.tasks.items()}
            update = {"budget": raised(keys, keys.budget), "tasks": tasks}
            resources[name] = keys.model_copy(update=update)
    return config.model_copy(update={"resources": resources, "compare": None})


class Probes:
    """An `Adviser` that learns nothing, and serves the module that is most overdue.

    Round robin gives a module a turn every Σ cost / budget seconds, and a throttle with equal
    shares every n · cost / budget. A module's period here goes with the shorter of the two.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self.grants = Counter[str]()
        self._clock = clock
        self._ran: dict[str, float] = {}
        self._costs: dict[str, float] = {}

    def situation(
        self,
        requests: ByModule,
        hints: ByModule | None = None,
        context: ByModule | None = None,
        costs: ByModule | None = None,
        task: str | None = None,
        importance: ByModule | None = None,
    ) -> tuple[float, list[str]]:
        self._costs.update(costs or {})
        return self._clock(), list(requests)

    def suggest(self, situation: tuple[float, list[str]]) -> str | None:
        (now, asking), costs = situation, self._costs
        whole_round = sum(costs.values())

        def lateness(name: str) -> float:
            period = min(whole_round, len(costs) * costs[name])
            return (now - self._ran.get(name, -math.inf)) / period

        return max(asking, key=lateness, default=None)

    def record(self, situation: Any, granted: str | None, time: float) -> None:
        if granted:
            self.grants[granted] += 1
            self._ran[granted] = situation[0]

    def reward(self, value: float) -> None: ...
    def end_episode(self) -> None: ...
    def add_module(self, name: str) -> None: ...
