"""Finds, by histograms, the few terms that may explain what the rules leave unexplained."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mml_manager.learners.base import Floats
from mml_manager.learners.default.history import ACTIVITY
from mml_manager.learners.default.terms import (
    ANY,
    CLOCKS,
    FACTORS,
    FLAT,
    LEVELS,
    LONGEST_ORDER,
    LUMP,
    NOBODY,
    NOW,
    SHAPES,
    START,
    Clock,
    Delay,
    Factor,
    Term,
    by_level,
)
from mml_manager.learners.default.window import MOST_SUMMED, Window

BASIS = np.array([by_level(shape) for shape in SHAPES]).T
SQUARED_BASIS = BASIS**2
SHAPE_PRICES = np.array([0.0 if shape == FLAT else 2.0 for shape in SHAPES])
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
MOST_CELLS = 40_000  # rows times modules in one histogram, which bounds the time of a search
MOST_CANDIDATES = 12
ORDER_SLOTS = 8191

Found = Iterator[tuple[float, Term]]  # with a rough guess at the evidence


def price(term: Term, modules: int) -> float:
    """The evidence that a term needs: about the logarithm of how many there are like it."""
    choices = math.log(max(modules, 2))
    late = 0.0 if term.delay == NOW else 1.0 if term.delay == LUMP else 3.5
    if term.kind == "order":
        return 2.5 + late + choices * len(set(term.order)) + 0.5 * len(term.order)
    detail = 1.5 * (term.shape != FLAT) + 1.0 * (term.factor != "one")
    return 2.0 + late + detail + (0.0 if term.module == ANY else choices)


def candidates(
    window: Window, residual: Floats, known: Sequence[Term], rng: np.random.Generator
) -> list[Term]:
    """Searches among prompt effects, and among those of one delay, which differs between calls."""
    channels = _channels(window)
    found: list[tuple[float, Term]] = []
    for delay in (NOW, _promising_delay(window, residual, known, rng)):
        credit = window.credited(residual, delay)
        affordable = max(2, 2 * MOST_CELLS // (window.rows * window.modules))
        searched = rng.permutation(len(channels))[: affordable if delay == NOW else 1]
        of_delay = [
            *_grants(window, credit),
            *_orders(window, credit),
            *(one for n in searched for one in _neglects(window, credit, *channels[n], rng)),
        ]
        terms = [(score, term._replace(delay=delay)) for score, term in of_delay]
        promise = [(score / price(term, window.modules), term) for score, term in terms]
        found += sorted(promise, reverse=True)[: MOST_CANDIDATES // 2]
    return [term for promise, term in found if promise > 0.4 and term not in known]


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


def _promising_delay(
    window: Window, residual: Floats, known: Sequence[Term], rng: np.random.Generator
) -> Delay:
    in_use = [term.delay for term in known if term.delay != NOW]
    if in_use and rng.random() < 0.5:
        return in_use[rng.integers(len(in_use))]
    if 1 < window.paydays.sum() < window.rows / 3 and rng.random() < 0.5:
        return LUMP
    modules = _some_modules(window, 16, rng)
    grants = (window.granted == modules[:, None]).astype(np.float32)
    grants -= grants.mean(axis=1, keepdims=True)
    padded = np.append(window.credited(residual, NOW), np.zeros(LONGEST_DELAY)).astype(np.float32)
    lagged = np.ascontiguousarray(sliding_window_view(padded, LONGEST_DELAY + 1))
    # Grants that come in runs or in a cycle agree with themselves at many lags, so a wide delay
    # is judged by how much its column really varies.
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


def _grants(window: Window, credit: Floats) -> Found:
    slots = np.maximum(window.granted, 0) * LEVELS + window.gap
    for number, factor in enumerate(FACTORS):
        sizes = window.factors[:, number] if number else None
        if sizes is not None and sizes.min() == sizes.max():
            continue
        if number <= ACTIVITY:
            sums = _shape_sums(slots, sizes, credit, window.modules)
            for score, module, shape in _best(_scores(sums[0], _spread(sums, window.rows)), 3):
                yield score, Term("grant", module, factor, SHAPES[shape])
        sums = _shape_sums(window.gap, sizes, credit, 1)
        for score, _, shape in _best(_scores(sums[0], _spread(sums, window.rows)), 1):
            yield score, Term("grant", ANY, factor, SHAPES[shape])


def _neglects(
    window: Window, credit: Floats, clock: Clock, factor: Factor, rng: np.random.Generator
) -> Found:
    modules = _some_modules(window, max(8, 2 * MOST_CELLS // window.rows), rng)
    levels = window.levels[:, CLOCKS.index(clock)].T[modules]
    slots = (levels + LEVELS * np.arange(len(modules))[:, None]).ravel()
    sizes = None
    if factor != "one":
        sizes = window.wishes[:, FACTORS.index(factor) - ACTIVITY].T[modules].ravel()
    sums = _shape_sums(slots, sizes, np.tile(credit, len(modules)), len(modules))
    harm, spread = np.minimum(sums[0], 0), _spread(sums, window.rows)
    for score, place, shape in _best(_scores(harm, spread), 3):
        yield score, Term("neglect", int(modules[place]), factor, SHAPES[shape], clock)
    if window.modules <= MOST_SUMMED:
        shared = _scores(np.minimum(sums[0].sum(axis=0), 0), spread.sum(axis=0))
        for score, _, shape in _best(shared[None], 1):
            yield score, Term("neglect", ANY, factor, SHAPES[shape], clock)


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
