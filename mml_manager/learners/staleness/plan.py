"""The index of each module, for one choice of the weights."""

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import terms
from mml_manager.learners.staleness.history import Levels


class Plan:
    """Tabulates the index. `paces` stretch each module's age, except where it has a deadline."""

    def __init__(self, weights: terms.Weights, paces: Floats) -> None:
        modules = len(paces)
        tables = np.zeros((len(terms.INPUTS), modules, terms.LEVELS))
        sharp, self._orders = np.zeros_like(tables[0]), []
        for term, weight in weights.items():
            if curve := terms.CURVES.get(term[:2]):
                table = sharp if term.family in terms.SHARP else tables[curve.input]
                table[term.modules] += weight * curve.gains
            elif weight > 0:
                self._orders.append((term.modules, weight))
        ages = (paces[:, None] * terms.AGES + 0.5).astype(int)
        levels = terms.LEVEL_OF_AGE[1:].take(ages - 1, mode="clip")
        tables[terms.AGE] = np.take_along_axis(tables[terms.AGE], levels, axis=1) + sharp
        # A module whose best moment has passed stays due.
        tables[: terms.ACTIVITY, :, 1:] = np.maximum.accumulate(tables[: terms.ACTIVITY, :, 1:], 2)
        self._tables = tables
        self._next_due = np.roll(np.maximum.accumulate(sharp, 1), -1, 1) if sharp.any() else None
        self._rows = np.arange(0, tables.size, terms.LEVELS).reshape(len(tables), modules)

    def index(self, levels: Levels, recent: tuple[int, ...] = (), run: int = 0) -> Floats:
        """In reward. `recent` has the latest grants, of which the last `run` went to one module."""
        alone = self._tables.take(self._rows + levels).sum(axis=0)
        if self._next_due is not None:
            # Of two deadlines in the next step, one must be met now.
            due = self._next_due.take(self._rows[terms.AGE] + levels[terms.AGE])
            alone += np.minimum(due, due.sum() - due.max()) / 2
        index = alone.copy()
        for order, weight in self._orders:
            if len(set(order)) == 1:
                done = run % len(order) if recent[-1:] == order[:1] else 0
            else:
                done = max(n for n in range(len(order)) if not n or recent[-n:] == order[:n])
            # Gittins's index: the reward of the rest of the order, for each of its steps.
            rest = order[done:]
            index[rest[0]] = max(index[rest[0]], (weight + sum(alone[m] for m in rest)) / len(rest))
        return index
