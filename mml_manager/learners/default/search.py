"""Finds, by histograms, the few terms that may explain what the rules leave unexplained."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mml_manager.learners.base import Floats
from mml_manager.learners.default.history import ACTIVITY, HINT, LAST
from mml_manager.learners.default.terms import (
    ANY,
    CLOCKS,
    FACTORS,
    FLAT,
    LEVELS,
    LONGEST_ORDER,
    LONGEST_RUN,
    LUMP,
    NOBODY,
    NOW,
    PAYOFFS,
    SHAPES,
    START,
    Clock,
    Delay,
    Factor,
    Term,
    by_level,
    completes,
    is_deadline,
)
from mml_manager.learners.default.window import MOST_SUMMED, Window

BASIS = np.array([by_level(shape) for shape in SHAPES]).T
SQUARED_BASIS = BASIS**2
FORM_PRICES = {"step": 2.0, "pulse": 2.5, "fade": 1.0, "ramp": 1.0, "square": 1.0}
SHAPE_PRICES = np.array([0.0 if shape == FLAT else FORM_PRICES[shape.form] for shape in SHAPES])
IS_GRANT_SHAPE = np.array([shape.form != "pulse" for shape in SHAPES])
RUNS = [(kind, length) for kind in ("runs", "run") for length in range(2, LONGEST_RUN + 1)]
COUNTED_RUN = 120  # longer runs are folded onto this many, which most lengths divide
RUN_BASIS = np.array([completes(*run, np.arange(1, 2 * COUNTED_RUN + 1)) for run in RUNS]).T * 1.0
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
MOST_CELLS = 30_000  # rows times modules in one histogram, which bounds the time of a search
WIDE = 8  # decisions; from this width on, a delay blurs what happens within it
ORDER_SLOTS = 8191

Found = Iterator[tuple[float, Term]]  # with a rough guess at the evidence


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


def candidates(
    window: Window, residual: Floats, usual_delay: Delay, rng: np.random.Generator
) -> list[Term]:
    """Searches effects with the usual delay, and with one other that differs between calls."""
    channels = _channels(window)
    found = []
    for delay in dict.fromkeys([usual_delay, _other_delay(window, residual, usual_delay, rng)]):
        credit = window.credited(residual, delay)
        affordable = max(1, 2 * MOST_CELLS // (window.rows * window.modules))
        searched = rng.permutation(len(channels))[
            : affordable if delay == usual_delay else rng.integers(2)
        ]
        families = [
            _grants(window, credit, FACTORS if delay == NOW else FACTORS[:LAST]),
            _wishes(window, credit),
            chain(_orders(window, credit), _runs(window, credit)),
            chain(*(_neglects(window, credit, delay, *channels[n], rng) for n in searched)),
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
    found = [*_grants(recent, credit, ["one"]), *_neglects(recent, credit, NOW, clock, "one", rng)]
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
            if term.kind == "neglect" or IS_GRANT_SHAPE[next_to]:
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


def _some_modules(window: Window, most: int, rng: np.random.Generator) -> Any:
    return (
        np.arange(window.modules)
        if window.modules <= most
        else rng.choice(window.modules, most, replace=False)
    )


def _other_delay(
    window: Window, residual: Floats, usual_delay: Delay, rng: np.random.Generator
) -> Delay:
    if usual_delay != NOW and rng.random() < 0.3:
        return NOW
    if usual_delay != LUMP and 1 < window.paydays.sum() < window.rows / 3 and rng.random() < 0.6:
        return LUMP
    modules = _some_modules(window, 16, rng)
    grants = (window.granted == modules[:, None]).astype(np.float32)
    grants -= grants.mean(axis=1, keepdims=True)
    padded = np.append(window.credited(residual, NOW), np.zeros(LONGEST_DELAY)).astype(np.float32)
    lagged = np.ascontiguousarray(sliding_window_view(padded, LONGEST_DELAY + 1))
    spreads = (grants**2).sum(axis=1, keepdims=True) + 1
    scores = ((grants @ lagged @ DELAY_BASIS) ** 2 / spreads).sum(axis=0)
    among = LONGEST_DELAY if rng.random() < 0.5 else len(DELAYS)
    return DELAYS[int(scores[:among].argmax())]


def _shape_sums(slots: Any, sizes: Any, credit: Floats, modules: int) -> Floats:
    """Σ x·credit, Σ x and Σ x² for each module and shape."""
    weights = (credit, None) if sizes is None else (credit * sizes, sizes, sizes * sizes)
    counts = [np.bincount(slots, w, modules * LEVELS).reshape(modules, LEVELS) for w in weights]
    return np.array([counts[0] @ BASIS, counts[1] @ BASIS, counts[-1] @ SQUARED_BASIS])


def _scores(agreement: Floats, spread: Floats) -> Floats:
    """Half the squared z-score, less what a shape costs."""
    return agreement**2 / (2 * np.maximum(spread, 1e-300)) * (spread > 0) - SHAPE_PRICES


def _spread(sums: Floats, rows: int) -> Floats:
    return sums[2] * (1 - 1e-9) - sums[1] ** 2 / rows


def _best(scores: Floats, count: int) -> Iterator[tuple[float, int, int]]:
    """The best shape of each of the best modules."""
    tops = scores.max(axis=1)
    for place in np.argsort(-tops)[:count].tolist():
        if tops[place] > 0:
            shape = int(scores[place].argmax())
            yield float(tops[place] + SHAPE_PRICES[shape]), place, shape


def _grants(window: Window, credit: Floats, factors: Sequence[Factor]) -> Found:
    slots = np.maximum(window.granted, 0) * LEVELS + window.gap
    for number, factor in enumerate(factors):
        sizes = window.factors[:, number] if number else None
        if sizes is not None and sizes.min() == sizes.max():
            continue
        if number <= ACTIVITY:
            sums = _shape_sums(slots, sizes, credit, window.modules)
            for score, module, shape in _best(
                _scores(sums[0] * IS_GRANT_SHAPE, _spread(sums, window.rows)), 3
            ):
                yield score, Term("grant", module, factor, SHAPES[shape])
        sums = _shape_sums(window.gap, sizes, credit, 1)
        for score, _, shape in _best(
            _scores(sums[0] * IS_GRANT_SHAPE, _spread(sums, window.rows)), 1
        ):
            yield score, Term("grant", ANY, factor, SHAPES[shape])


def _neglects(
    window: Window,
    credit: Floats,
    delay: Delay,
    clock: Clock,
    factor: Factor,
    rng: np.random.Generator,
) -> Found:
    cells = MOST_CELLS if window.width(delay) >= WIDE else 2 * MOST_CELLS
    modules = _some_modules(window, cells // window.rows, rng)
    levels = window.levels[:, CLOCKS.index(clock)].T[modules]
    slots = (levels + LEVELS * np.arange(len(modules))[:, None]).ravel()
    sizes = None
    if factor != "one":
        sizes = window.wishes[:, FACTORS.index(factor) - ACTIVITY].T[modules].ravel()
    sums = _shape_sums(slots, sizes, np.tile(credit, len(modules)), len(modules))
    sums[0, :, SHAPES.index(FLAT)] *= clock == "pending" or sizes is not None  # else a plain grant
    harm, spread = np.minimum(sums[0], 0), _spread(sums, window.rows)
    if window.width(delay) >= WIDE:
        stretches = window.stretch_numbers(delay)
        lengths, cells = np.bincount(stretches), len(modules) * LEVELS
        slots += np.tile(stretches * cells, len(modules))
        totals = np.bincount(slots, sizes, len(lengths) * cells).reshape(-1, LEVELS) @ BASIS
        totals = totals.reshape(len(lengths), len(modules), -1)
        totals -= lengths[:, None, None] * sums[1] / window.rows
        spread = np.maximum(np.einsum("ijk,ijk->jk", totals, totals), spread)
    for score, place, shape in _best(_scores(harm, spread), 3):
        yield score, Term("neglect", int(modules[place]), factor, SHAPES[shape], clock)
    if window.modules <= MOST_SUMMED:
        shared = _scores(np.minimum(sums[0].sum(axis=0), 0), spread.sum(axis=0))
        for score, _, shape in _best(shared[None], 1):
            yield score, Term("neglect", ANY, factor, SHAPES[shape], clock)


def _wishes(window: Window, credit: Floats) -> Found:
    wishes = window.wishes[-MOST_CELLS * 2 // window.modules :]
    credit = credit[-len(wishes) :].astype(np.float32)
    for place, factor in enumerate(FACTORS[ACTIVITY : HINT + 1]):
        if (wishes[-256:, place] != wishes[-1, place]).any():
            each = np.ascontiguousarray(wishes[:, place].T)
            sizes = np.vstack([each, each.sum(axis=0)])
            sizes -= sizes.mean(axis=1, keepdims=True)
            scores = (sizes @ credit) ** 2 / (2 * np.einsum("ij,ij->i", sizes, sizes) + 1e-3)
            best = int(scores[:-1].argmax())
            yield float(scores[best]), Term("wish", best, factor)
            yield float(scores[-1]), Term("wish", ANY, factor)


def _runs(window: Window, credit: Floats) -> Found:
    folded = np.minimum(window.run - 1, COUNTED_RUN + (window.run - 1) % COUNTED_RUN)
    slots = np.maximum(window.granted, 0) * len(RUN_BASIS) + folded * (window.granted >= 0)
    sums, counts = (
        np.bincount(slots, weights, window.modules * len(RUN_BASIS)).reshape(window.modules, -1)
        @ RUN_BASIS
        for weights in (credit, None)
    )
    scores = sums.clip(0) ** 2 / (2 * counts * (1 - counts / window.rows) + 1)
    for half in np.split(np.arange(len(RUNS)), 2):
        module, place = divmod(int(scores[:, half].argmax()), len(half))
        kind, length = RUNS[half[place]]
        yield float(scores[module, half[place]]), Term(kind, module, length=length)


def _orders(window: Window, credit: Floats) -> Found:
    symbols = window.earlier - START
    codes = symbols[0]
    for length in range(2, LONGEST_ORDER + 1):
        codes = (codes * (window.modules - START) + symbols[length - 1]) % ORDER_SLOTS
        sums, counts = np.bincount(codes, credit), np.bincount(codes)
        scores = sums**2 / (2 * (counts + 1)) * (counts > 1)
        code = int(scores.argmax())
        rows = (codes == code).nonzero()[0]
        if scores[code] > 0:
            row = rows[(credit[rows] * sums[code]).argmax()]
            order = tuple(window.earlier[length - 1 :: -1, row].tolist())
            if NOBODY not in order and order[1] != START:
                yield float(scores[code]), Term("order", order=order)
