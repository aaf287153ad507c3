"""Turns rules into an index for each module: what granting it now is worth, in reward."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.default.history import AGE, LAST, ONE, PENDING, Present
from mml_manager.learners.default.routines import Routines
from mml_manager.learners.default.terms import (
    ANY,
    CLOCKS,
    FACTORS,
    LEVEL_OF,
    LEVEL_STEPS,
    LEVELS,
    Rule,
    Shape,
    Term,
    curve,
    is_deadline,
)

PATIENCE = 0.7  # 0 takes the largest reward at once; 1 waits for as long as a reward still grows
NEXT_LEVEL = np.append(LEVEL_OF[1:], LEVEL_OF[-1]).astype(np.intp)


@lru_cache(maxsize=1024)
def _neglect_index(shape: Shape, horizon: int) -> Floats:
    """Whittle's index for a cost c(age) in each step: Σ c(age) − c(k), over k < age."""
    cost, steps = curve(shape), np.minimum(LEVEL_STEPS, horizon)
    return steps * cost[LEVEL_STEPS] - np.append(0, cost.cumsum())[steps]


def _grant_index(shape: Shape) -> Floats:
    """Whittle's index for a gain g(age) from a grant is g − age · g′."""
    gain = curve(shape)[LEVEL_STEPS]
    growth = curve(shape)[LEVEL_STEPS + 1] - gain
    return np.maximum(gain - PATIENCE * LEVEL_STEPS * growth, 0)


class Plan:
    """`horizon` is for how many steps a grant can matter. `rng` orders equal deadlines."""

    def __init__(
        self,
        rules: Sequence[Rule],
        ask_rates: Floats,
        horizon: int,
        rng: np.random.Generator | None,
    ) -> None:
        modules = len(ask_rates)
        tables: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros((modules, LEVELS)))
        deadlines: dict[int, tuple[float, int, int]] = {}
        orders: dict[tuple[int, ...], float] = defaultdict(float)
        self._runs: list[tuple[Term, float]] = []
        for term, weight, *_ in rules:
            if term.kind == "wish":
                continue
            if term.kind == "order":
                orders[term.order] += weight
                continue
            if term.length:
                self._runs.append((term, weight))
                continue
            clock, shape = CLOCKS.index(term.clock), term.shape
            if term.kind == "grant":
                index = weight * (_grant_index(shape) if weight > 0 else curve(shape)[LEVEL_STEPS])
            else:
                overdue = Shape("step", shape.steps) if shape.form == "pulse" else shape
                index = -weight * _neglect_index(overdue, horizon)
            whose = slice(None) if term.module == ANY else slice(term.module, term.module + 1)
            tables[clock, FACTORS.index(term.factor)][whose] += index
            if is_deadline(term):
                deadline = (float(index[-1]) / shape.steps**2, shape.steps, clock)
                for module in range(modules)[whose]:
                    deadlines[module] = max(deadline, deadlines.get(module, deadline))
        steady = tables[AGE, ONE][:, 1] if (AGE, ONE) in tables else np.zeros(modules)
        self._routines = Routines(orders, steady, ask_rates) if orders else None
        self._tables = [(*key, table.ravel()) for key, table in tables.items()]
        self._rows = LEVELS * np.arange(modules)
        self._deadlines = []
        for module, (stake, steps, clock) in deadlines.items():
            # A module that does not always ask is served a little early, in case it will not then.
            last_chance = steps - 1 - int(clock != PENDING and ask_rates[module] < 0.9)
            stake *= steps**2 * (1 + 0.01 * rng.random() if rng else 1)
            self._deadlines.append((module, clock, last_chance, stake))

    def indices(self, present: Present) -> Floats:
        indices = np.zeros(len(self._rows))
        if self._tables:
            cells = NEXT_LEVEL.take(present.clocks, mode="clip") + self._rows
            for clock, factor, table in self._tables:
                part = table.take(cells[clock])
                indices += part if factor == ONE else part * present.factors[factor]
        for term, weight in self._runs:
            done = present.run_of(term.module)
            if term.kind == "runs" or done < term.length:
                indices[term.module] += weight / (term.length - done % term.length)
        if self._routines:
            self._routines.add_to(indices, present.latest)
        return indices

    def worth(self, factors: Floats) -> Floats:
        """The indices after a wait of one round, or up to the deadline, with full activity."""
        waited = Present(len(self._rows))
        waited.clocks[:] = len(self._rows) - 1
        for module, clock, last_chance, _ in self._deadlines:
            waited.clocks[clock, module] = max(last_chance + 1, waited.clocks[clock, module])
        waited.factors[:LAST], waited.factors[LAST:] = 1, factors[LAST:]
        return self.indices(waited)

    def urgent(self, present: Present, activity: Floats) -> tuple[int, float] | None:
        """The earliest deadline and its stake, if all can be met only by starting now."""
        if not self._deadlines:
            return None
        clock_of = present.clocks.item
        due = sorted(
            (slack, -stake, module)
            for module, clock, last_chance, stake in self._deadlines
            if (slack := last_chance - clock_of(clock, module)) >= 0 and activity[module] > 0
        )
        if any(slack <= place for place, (slack, _, _) in enumerate(due)):
            return due[0][2], -due[0][1]
        return None
