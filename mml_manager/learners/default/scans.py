"""Histograms that score all the terms of one kind at once, roughly."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.default.history import ACTIVITY, HINT
from mml_manager.learners.default.prices import FORM_PRICES
from mml_manager.learners.default.terms import (
    ANY,
    CLOCKS,
    FACTORS,
    FLAT,
    LEVELS,
    LONGEST_ORDER,
    LONGEST_RUN,
    NOBODY,
    SHAPES,
    START,
    Clock,
    Delay,
    Factor,
    Term,
    by_level,
    completes,
)
from mml_manager.learners.default.window import MOST_SUMMED, Window

BASIS = np.array([by_level(shape) for shape in SHAPES]).T
SQUARED_BASIS = BASIS**2
SHAPE_PRICES = np.array([0.0 if shape == FLAT else FORM_PRICES[shape.form] for shape in SHAPES])
IS_GRANT_SHAPE = np.array([shape.form != "pulse" for shape in SHAPES])
RUNS = [(kind, length) for kind in ("runs", "run") for length in range(2, LONGEST_RUN + 1)]
COUNTED_RUN = 120  # longer runs are folded onto this many, which most lengths divide
RUN_BASIS = np.array([completes(*run, np.arange(1, 2 * COUNTED_RUN + 1)) for run in RUNS]).T * 1.0
MOST_CELLS = 30_000  # rows times modules in one histogram, which bounds the time of a search
WIDE = 8  # decisions; from this width on, a delay blurs what happens within it
ORDER_SLOTS = 8191

Found = Iterator[tuple[float, Term]]  # with a rough guess at the evidence


def some_modules(window: Window, most: int, rng: np.random.Generator) -> Any:
    return (
        np.arange(window.modules)
        if window.modules <= most
        else rng.choice(window.modules, most, replace=False)
    )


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


def grants(window: Window, credit: Floats, factors: Sequence[Factor]) -> Found:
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


def neglects(
    window: Window,
    credit: Floats,
    delay: Delay,
    clock: Clock,
    factor: Factor,
    rng: np.random.Generator,
) -> Found:
    cells = MOST_CELLS if window.width(delay) >= WIDE else 2 * MOST_CELLS
    modules = some_modules(window, cells // window.rows, rng)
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


def wishes(window: Window, credit: Floats) -> Found:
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


def runs(window: Window, credit: Floats) -> Found:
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


def orders(window: Window, credit: Floats) -> Found:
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
