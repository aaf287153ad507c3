"""Finds the few terms that may explain what the rules leave unexplained."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mml_manager.learners.base import Floats
from mml_manager.learners.default import scans
from mml_manager.learners.default.history import LAST
from mml_manager.learners.default.prices import price
from mml_manager.learners.default.terms import (
    FACTORS,
    FLAT,
    LUMP,
    NOW,
    PAYOFFS,
    SHAPES,
    Clock,
    Delay,
    Factor,
    Term,
)
from mml_manager.learners.default.window import Window

LONGEST_DELAY = 63
DELAYS = [
    *(Delay(lag, lag) for lag in range(1, LONGEST_DELAY + 1)),
    *(
        Delay(first, first + width - 1)
        for width in (2, 4, 8, 16, 32, 64)
        for first in range(0, LONGEST_DELAY + 2 - width, max(1, width // 4))
    ),
]
DELAY_BASIS = np.array(
    [
        [(first <= lag <= last) / math.sqrt(last - first + 1) for first, last in DELAYS]
        for lag in range(LONGEST_DELAY + 1)
    ]
)
SUSPECT = 6.0


def candidates(
    window: Window, residual: Floats, usual_delay: Delay, rng: np.random.Generator
) -> list[Term]:
    """Searches effects with the usual delay, and with one other that differs between calls."""
    channels = _channels(window)
    found = []
    for delay in dict.fromkeys([usual_delay, _other_delay(window, residual, usual_delay, rng)]):
        credit = window.credited(residual, delay)
        affordable = max(1, 2 * scans.MOST_CELLS // (window.rows * window.modules))
        count = affordable if delay == usual_delay else int(rng.integers(2))
        searched = [channels[n] for n in rng.permutation(len(channels))[:count]]
        families = [
            scans.grants(
                window,
                credit,
                FACTORS if delay == NOW and not window.paid_at_ends else FACTORS[:LAST],
            ),
            scans.wishes(window, credit),
            chain(scans.orders(window, credit), scans.runs(window, credit)),
            chain(
                *(
                    scans.neglects(window, credit, delay, clock, factor, rng)
                    for clock, factor in searched
                )
            ),
        ]
        for family in families:
            terms = [(score, term._replace(delay=delay)) for score, term in family]
            promise = [(score / price(term, window, usual_delay), term) for score, term in terms]
            found += sorted(promise, reverse=True)[: 4 if delay == usual_delay else 2]
    return [term for promise, term in found if promise > 0.4]


def suspects(recent: Window, residual: Floats, rng: np.random.Generator) -> list[Term]:
    """Terms that would explain the newest rows, whatever the older ones say."""
    credit = recent.credited(residual, NOW)
    clock: Clock = "wait" if recent.episodes else "age"
    found = [
        *scans.grants(recent, credit, ["one"]),
        *scans.neglects(recent, credit, NOW, clock, "one", rng),
    ]
    return [term for score, term in sorted(found, reverse=True)[:3] if score > SUSPECT]


def variants(
    terms: Sequence[Term], usual_delay: Delay, rng: np.random.Generator
) -> list[tuple[Term, Term]]:
    """A few known terms, each with one that differs a little and may replace it."""
    found = []
    for place in rng.permutation(len(terms))[:2]:
        term = terms[place]
        near = [] if term.delay == usual_delay else [term._replace(delay=usual_delay)]
        if term.delay not in (NOW, LUMP):
            first, last = term.delay
            reach = 1 + (last - first) // 4
            first, last = np.array([first, last]) + rng.integers(-reach, reach + 1, 2)
            if 0 <= first <= last <= LONGEST_DELAY:
                near.append(term._replace(delay=Delay(int(first), int(last))))
        if term.kind in ("grant", "neglect") and term.factor in ("activity", "hint"):
            near.append(Term("wish", term.module, term.factor, delay=term.delay))
        if term.clock == "pending":
            near.append(Term("wish", term.module, "activity", delay=term.delay))
        if term.shape != FLAT:
            next_to = (SHAPES.index(term.shape) + rng.choice([-2, -1, 1, 2])) % len(SHAPES)
            if term.kind == "neglect" or scans.IS_GRANT_SHAPE[next_to]:
                near.append(term._replace(shape=SHAPES[next_to]))
            if term.kind == "grant":
                near.append(term._replace(shape=FLAT))
        if term.order:
            shorter = term._replace(order=term.order[1:])
            alone = Term("grant", term.order[-1], delay=term.delay)
            near.append(shorter if len(term.order) > 2 else alone)
        found += [
            (term, other) for other in near if other.factor not in PAYOFFS or other.delay == NOW
        ]
    return found


def _channels(window: Window) -> list[tuple[Clock, Factor]]:
    """The clocks and factors that differ from plain age in this log."""
    activity, hints = window.wishes[-256:, 0], window.wishes[-256:, 1]
    differs: dict[tuple[Clock, Factor], Any] = {
        ("age", "one"): True,
        ("wait", "one"): window.episodes,
        ("pending", "one"): not activity.all(),
        ("age", "activity"): (activity != activity[0]).any(),
        ("age", "hint"): hints.any(),
    }
    return [channel for channel, needed in differs.items() if needed]


def _other_delay(
    window: Window, residual: Floats, usual_delay: Delay, rng: np.random.Generator
) -> Delay:
    if window.paid_at_ends:
        return LUMP if usual_delay == NOW else NOW
    if usual_delay != NOW and rng.random() < 0.3:
        return NOW
    if usual_delay != LUMP and 1 < window.paydays.sum() < window.rows / 3 and rng.random() < 0.6:
        return LUMP
    modules = scans.some_modules(window, 16, rng)
    grants = (window.granted == modules[:, None]).astype(np.float32)
    grants -= grants.mean(axis=1, keepdims=True)
    padded = np.append(window.credited(residual, NOW), np.zeros(LONGEST_DELAY)).astype(np.float32)
    lagged = np.ascontiguousarray(sliding_window_view(padded, LONGEST_DELAY + 1))
    spreads = (grants**2).sum(axis=1, keepdims=True) + 1
    scores = ((grants @ lagged @ DELAY_BASIS) ** 2 / spreads).sum(axis=0)
    among = LONGEST_DELAY if rng.random() < 0.5 else len(DELAYS)
    return DELAYS[int(scores[:among].argmax())]
