"""Plans for rules about the order of grants, such as "three in a row" or "b after a"."""

from collections.abc import Mapping

import numpy as np

from mml_manager.learners.base import Floats

DISCOUNT = 0.95
SWEEPS = 40

Order = tuple[int, ...]


class Routines:
    """Value iteration on an automaton whose states are the beginnings of the orders.

    `steady` is what a grant to each module brings besides.
    """

    def __init__(self, orders: Mapping[Order, float], steady: Floats, ask_rates: Floats) -> None:
        beginnings = sorted({order[:length] for order in orders for length in range(len(order))})
        self._states = {beginning: state for state, beginning in enumerate(beginnings)}
        modules = sorted({module for order in orders for module in order if module >= 0})
        self._modules = np.array(modules)
        steps = [[(*beginning, module) for module in modules] for beginning in beginnings]
        following = np.array([[self._state(step) for step in row] for row in steps])
        gains = np.array(
            [[sum(orders.get(s[n:], 0.0) for n in range(len(s))) for s in row] for row in steps]
        )
        others = np.delete(steady, modules)
        leaving = others.max() if len(others) else steady.min() + min(0.0, gains.min())
        rates, values = ask_rates[modules], np.zeros(len(beginnings))
        for _ in range(SWEEPS):
            stay = gains + steady[modules] + DISCOUNT * values[following]
            leave = leaving + DISCOUNT * values[0]
            # Averaging with the old values keeps a cycle of grants from making them swing.
            values += 0.7 * (leave + (rates * (stay - leave)).max(axis=1).clip(0) - values)
        self._bonus = gains + DISCOUNT * (values[following] - values[0])

    def _state(self, latest: Order) -> int:
        for start in range(len(latest)):
            if (state := self._states.get(latest[start:])) is not None:
                return state
        return 0

    def add_to(self, indices: Floats, latest: Order) -> None:
        indices[self._modules] += self._bonus[self._state(latest)]
