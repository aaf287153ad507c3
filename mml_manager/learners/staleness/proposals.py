"""Quick scans of a history, which propose the few terms and timings that a fit looks at."""

from collections.abc import Generator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.history import NOBODY, History
from mml_manager.learners.staleness.observations import TINY, Noise, Observations, Timing
from mml_manager.learners.staleness.terms import FAMILIES, LEVELS, ORDER, Term

CELLS_PER_SLICE = 100_000  # about a millisecond of work
WIDTHS = (4, 6, 8, 12, 16, 24, 32)  # steps, over which a reward may be spread
VALUES = {family: np.array([c.values for c in curves]).T for family, curves in FAMILIES.items()}


def _histograms(
    history: History, input: int, when: str, residuals: Floats
) -> Generator[None, None, Floats]:
    """The count of steps and their sum of residuals, by module and level. The last row is all."""
    modules, granted = history.modules, history.steps["granted"].astype(np.intp)
    sums = np.zeros((2, modules + 1, LEVELS))
    if when == "granted":
        steps = (granted != NOBODY).nonzero()[0]
        cells = granted[steps] * LEVELS + history.levels[input, granted[steps], steps]
        for row, weights in enumerate((None, residuals[steps])):
            sums[row] = np.bincount(cells, weights, sums[row].size).reshape(-1, LEVELS)
    else:
        for module in range(modules):
            levels = history.levels_for(input, when, slice(module, module + 1))[0].astype(np.intp)
            sums[:, module] = [np.bincount(levels, w, LEVELS) for w in (None, residuals)]
            if not (module + 1) % (CELLS_PER_SLICE // history.length + 1):
                yield
    sums[:, -1] = sums.sum(axis=1)
    return sums


def curve_terms(
    history: History, residuals: Floats, rng: np.random.Generator
) -> Generator[None, None, list[Term]]:
    """The terms that go best with the residuals, with some luck, since the scores are rough."""
    scored: list[tuple[float, Term]] = []
    histograms: dict[tuple[int, str], Floats] = {}
    varies = [levels.min() < levels.max() for levels in history.levels]
    shared: list[Term] = []
    for family, curves in FAMILIES.items():
        key = curves[0].input, curves[0].when
        if not varies[key[0]]:
            continue
        if key not in histograms:
            histograms[key] = yield from _histograms(history, *key, residuals)
        (counts, sums), values = histograms[key], VALUES[family]
        means = counts @ values / history.length
        means[-1] /= 1 if key[1] == "granted" else np.sqrt(len(counts))
        spreads = (counts @ values**2 - history.length * means**2).clip(min=0)
        z = sums @ values / np.sqrt(spreads * residuals.var() + TINY)
        z = z if len(curves) > 8 else abs(z) + rng.random(z.shape)
        z[spreads < TINY] = -np.inf
        best = z.argmax(axis=1)
        if z[-1].max() > 0:
            shared.append(Term(family, curves[best[-1]].parameter, ()))
        for module in z[:-1].max(axis=1).argsort()[-hyper.SHORTLIST // 2 :].tolist():
            picks = z[module].argsort()[-1 if len(curves) > 8 else -2 :]
            scored += [(z[module, n], Term(family, curves[n].parameter, (module,))) for n in picks]
    return shared + [term for z, term in sorted(scored)[-hyper.SHORTLIST :] if z > 0]


def order_terms(history: History, residuals: Floats) -> list[Term]:
    """For each length, the order and the run whose completions go best with the residuals."""
    granted = history.steps["granted"].astype(np.int64)
    terms, codes, runs = [], granted + 1, granted != NOBODY
    for length in range(2, min(hyper.LONGEST_ORDER, len(granted)) + 1):
        earlier = np.append(np.full(length - 1, NOBODY), granted[: 1 - length])
        codes, runs = (codes * 1009 + earlier + 1) % 4093, runs & (earlier == granted)
        z = (np.bincount(codes, residuals) / np.sqrt(np.bincount(codes) + 1))[codes]
        for among in (z, z * runs):
            if among.max() > 0:
                last = int(among.argmax())
                order = tuple(granted[max(last + 1 - length, 0) : last + 1].tolist())
                if len(order) == length and NOBODY not in order:
                    terms.append(Term(ORDER, 0, order))
    return terms


def likeliest_timing(log: History, own: Any) -> Timing:
    """The delay, or the spread of delays, at which some grant or request best foretells reward."""
    seen = Observations(log, own, Timing())
    counts = np.bincount(seen.history.steps["granted"] + 1, minlength=2)[1:]
    modules = counts.argsort()[: -hyper.SHORTLIST // 2 - 1 : -1].tolist()
    terms = [Term(family, 0, (m,)) for m in modules for family in ("grant", "activity sign")]
    rewards = log.steps["reward"][own[0] : own[-1] + hyper.LONGEST_DELAY] - seen.range.median
    rewards = rewards.clip(-seen.unit, seen.unit) / seen.unit
    rewards -= rewards.mean()
    noise = Noise.fitted(rewards)[0]
    rewards, columns = noise.whiten(rewards), noise.whiten(seen.columns(terms))
    padded = np.append(rewards, np.zeros(hyper.LONGEST_DELAY))
    z = columns @ sliding_window_view(padded, hyper.LONGEST_DELAY + 1)[own - own[0]]
    z /= np.sqrt((columns**2).sum(axis=1, keepdims=True) * rewards.var() + TINY)
    # Each kind of timing is marked down for the luck of being one of many.
    delays = (z[:, : len(own) // 2] ** 2).max(axis=0)
    delays[1:] -= 2 * np.log(hyper.LONGEST_DELAY)
    scores = {Timing(delay): score for delay, score in enumerate(delays.tolist())}
    spreads = (z.cumsum(axis=1) ** 2).max(axis=0)
    scores |= {Timing(0, width): spreads[width - 1] / width for width in WIDTHS}
    return max(scores, key=lambda timing: scores[timing])
