"""Where all modules share a cost or a gain, gives each of them a curve of its own.

Each module gets a non-negative mix of the family's curves, and the heights of the mixes are alike
a priori. A source that was still fresh when it was granted is then taken for one that goes stale
slowly, rather than for one that does not matter.
"""

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.terms import AGE_UNIT, FAMILIES, SMOOTH, Effects, Term

ITERATIONS = 100
Heights = dict[tuple[str, int], float]  # by family and parameter


def heights(found: Effects, modules: int) -> Heights:
    """The curves of the family with the surest shared term, if there is one."""
    shared = {
        effect.mean / effect.deviation: term.family
        for term, effect in found.items()
        if not term.modules and term.family in SMOOTH
    }
    if not shared or modules > hyper.SHORTLIST:
        return {}
    family = shared[max(shared)]
    # A line counts as the slowest curve that starts as steeply, and a plain grant as the fastest.
    line = max(hyper.TIME_CONSTANTS) / AGE_UNIT
    curves = {(family, c.parameter): 1.0 if c.parameter else line for c in FAMILIES[family]}
    return curves | {("grant", 0): 1.0}


def weights(curves: Heights, terms: list[Term], sparse: Floats, gram: Floats) -> Floats:
    """The most probable weights of all terms.

    `gram` holds the products of the terms and of the reward, in units of the noise, and `sparse`
    the weights that `Selection` chose. The optimum is found by the alternating direction method
    of multipliers (Boyd and others 2011).
    """
    height = np.array([curves.get(term[:2], 0.0) for term in terms])
    owner = np.array([term.modules[0] if term.modules else -1 for term in terms])
    own = (height > 0) & (owner >= 0)
    used = own | ((height == 0) & (sparse != 0))
    mixes = height * own * (owner == np.arange(owner.max() + 1)[:, None])
    totals = mixes @ sparse + height[~own] @ sparse[~own]
    totals += 1e-6
    unlike = (mixes - mixes.mean(axis=0)) / np.hypot(totals.std(), hyper.LIKENESS * totals.mean())
    ridge = own * height**2 / np.mean(totals**2) + 1e-6
    precision = (gram[:-1, :-1] + unlike.T @ unlike + np.diag(ridge))[np.ix_(used, used)]
    targets = gram[-1, :-1][used]
    penalty, floor = precision.diagonal() / 30 * own[used], np.where(own[used], 0, -np.inf)
    inverse = np.linalg.inv(precision + np.diag(penalty))
    free, pull, point = targets @ inverse, penalty[:, None] * inverse, np.zeros_like(targets)
    for _ in range(ITERATIONS):
        allowed = np.maximum(point, floor)
        point += free + (2 * allowed - point) @ pull - allowed
    best = np.zeros_like(sparse)
    best[used] = np.maximum(point, floor)
    return best
