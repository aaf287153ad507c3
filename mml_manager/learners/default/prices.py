"""How much evidence a term needs."""

import math

from mml_manager.learners.default.terms import (
    ANY,
    FLAT,
    LUMP,
    NOW,
    PAYOFFS,
    Delay,
    Term,
    is_deadline,
)
from mml_manager.learners.default.window import Window

FORM_PRICES = {"step": 2.0, "pulse": 2.5, "fade": 1.0, "ramp": 1.0, "square": 1.0}


def price(term: Term, window: Window, usual_delay: Delay) -> float:
    """The evidence that a term needs: about the logarithm of how many there are like it."""
    choices = math.log(max(window.modules, 2))
    cost = 2.0 + (0.0 if term.delay == usual_delay else 1.0 if term.delay in (NOW, LUMP) else 4.5)
    if term.kind == "order":
        return cost + choices * len(set(term.order)) + 0.5 * len(term.order) + 0.5
    if term.kind == "wish":
        return cost + (0.0 if term.module == ANY else choices)
    if term.length:
        return cost + choices + 1.5
    cost += 0.0 if term.shape == FLAT else FORM_PRICES[term.shape.form]
    cost += term.kind == "grant" and term.shape != FLAT and term.shape.form == "step"
    cost += (term.factor != "one") + (term.factor in PAYOFFS)
    # Modules seldom share a deadline, and to think so wrongly leaves none of them served in time.
    shared = choices + 1 if is_deadline(term) else 1.0
    return cost + (shared if term.module == ANY else choices)
