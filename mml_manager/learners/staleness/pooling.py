"""Gives every module a weight of its own, once reward is known to depend on the grants.

The sparse model takes an unproven weight for 0. A pool takes it for like those of the others:

    gain ~ N(0, v)     curve ~ frequencies, or none     height ~ N(mean, scatter), and positive

These are estimated from all modules (empirical Bayes). A module's curve gets its exact posterior
while the other modules' priors are taken for normal, which is one step of expectation propagation
(Minka 2001). Weights are in units of half the range of the reward.
"""

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.terms import AGE_UNIT, FAMILIES, Curve, Term

ITERATIONS = 3
NEGLIGIBLE = 0.05  # the chance of a pool, over that of the likeliest
_normal_cdf = np.vectorize(lambda z: math.erfc(-z / math.sqrt(2)) / 2, otypes=[float])


class Model(NamedTuple):
    chance: float  # over that of the likeliest
    terms: list[Term]
    weights: Floats
    log_odds: Floats  # of its last terms. The others are certain


def pooled_terms(families: list[str], modules: int) -> list[Term]:
    each = range(modules)
    return [Term(f, c.parameter, (m,)) for f in families for m in each for c in FAMILIES[f]]


def likely_pools(
    gram: Floats, pooled: list[Term], others: list[Term], costs: Floats
) -> Generator[None, None, list[Model]]:
    """Weighs gains alone, and each family of curves with and without them. The likeliest is first.

    `gram` has the products, in units of the noise, of the `pooled` terms, the `others` and the
    reward, with the priors of the others added. One of the others stays while it is worth its
    cost in nats, since it may only have stood in for the pool.
    """
    modules, families = pooled[-1].modules[0] + 1, np.array([term.family for term in pooled])

    def solved(family: str, has_gains: bool, kept: Any) -> tuple[Pool, list[Term]]:
        own = np.isin(families, [family, "grant" * has_gains]).nonzero()[0].tolist()
        used = np.array([*own, *(len(pooled) + kept), -1])
        pool = Pool(gram[used][:, used], FAMILIES.get(family, []), modules, has_gains)
        return pool, [pooled[n] for n in own] + [others[n] for n in kept]

    curved = [family for family in dict.fromkeys(families.tolist()) if family != "grant"]
    pools, models = {}, []
    for kind in [("", True), *((family, gains) for family in curved for gains in (False, True))]:
        yield
        pools[kind] = solved(*kind, np.arange(len(others)))
    evidence = {
        kind: pool.evidence - 2 * bool(kind[0]) - kind[1] for kind, (pool, _) in pools.items()
    }
    for kind in sorted(pools, key=lambda kind: -evidence[kind]):
        chance = math.exp(evidence[kind] - max(evidence.values()))
        (pool, terms), kept = pools[kind], np.arange(len(others))
        while chance > NEGLIGIBLE:
            log_odds = pool.z_squared[-len(kept) :] / 2 - costs[kept]
            if log_odds.min() > 0:
                models.append(Model(chance, terms, pool.weights, log_odds))
                break
            yield
            kept = np.delete(kept, log_odds.argmin())
            pool, terms = solved(*kind, kept)
    return models


class Pool:
    """The posterior if each module has one of these curves, and with `has_gains` a gain too.

    `gram` is as for `likely_pools`. `evidence` is the log of the marginal likelihood.
    """

    def __init__(self, gram: Floats, curves: list[Curve], modules: int, has_gains: bool) -> None:
        count, size = len(curves), modules * len(curves)
        own, gains = np.arange(size).reshape(modules, count), size + np.arange(modules * has_gains)
        blocks = own[..., None], own[:, None]
        scale = np.ones(len(gram) - 1)  # the height of a line is its rise in two rounds
        scale[own] = [1 if curve.parameter else AGE_UNIT / (2 * modules) for curve in curves]
        products, targets = gram[:-1, :-1] * np.outer(scale, scale), gram[-1, :-1] * scale
        typical = mean = hyper.TYPICAL_EFFECT
        scatter, spread, often = typical**2, typical**2 / 2, np.full(count, 1 / (count + 1))
        for _ in range(ITERATIONS):
            moments = np.diag(often * (mean**2 + scatter)) - mean**2 * np.outer(often, often)
            prior, precision, shift = np.linalg.inv(moments), products.copy(), targets.copy()
            pull = prior @ often * mean
            precision[blocks] += prior
            precision[gains, gains] += 1 / spread
            shift[own] += pull
            covariance = np.linalg.inv(precision)
            best = covariance @ shift
            self.z_squared, fit = best**2 / covariance.diagonal(), shift @ best
            fit += modules * (np.linalg.slogdet(prior)[1] - pull @ often * mean)
            fit -= len(gains) * math.log(spread)
            # MacKay's update (1992), with one imagined module of the typical size.
            determined = len(gains) - covariance[gains, gains].sum() / spread
            spread = (best[gains] @ best[gains] + typical**2 / 2) / (determined + 1)
            if count:
                inverse = np.linalg.inv(covariance[blocks])
                sharpness = (inverse - prior).diagonal(0, 1, 2).clip(0)
                likeliest = np.einsum("mcd,md->mc", inverse, best[own]) - pull
                chances, heights, variances = _curves(sharpness, likeliest, mean, scatter, often)
                best[own], total = chances * heights, chances.sum() + 0.5
                mean = (best[own].sum() + typical / 2) / total
                scatter = (
                    (chances * ((heights - mean) ** 2 + variances)).sum() + mean**2 / 2
                ) / total
                often = (chances.sum(axis=0) + 1) / (modules + count + 1)
        self.evidence = float(fit - np.linalg.slogdet(precision)[1]) / 2
        rest = shift[size:] - precision[size:, :size] @ best[:size]
        best[size:] = np.linalg.solve(precision[size:, size:], rest)
        self.weights = best * scale


def _curves(
    precision: Floats, shift: Floats, mean: float, scatter: float, often: Floats
) -> tuple[Floats, Floats, Floats]:
    """By module and curve: its chance, and the mean and variance of its truncated normal height.

    The likelihood of a height h is exp(shift h − precision h² / 2).
    """
    precision = precision + 1 / scatter
    z = ((shift + mean / scatter) / np.sqrt(precision)).clip(-30)
    positive = _normal_cdf(z)
    odds = z**2 / 2 + np.log(positive * often / np.sqrt(precision * scatter))
    none = np.log((1 - often.sum()) * _normal_cdf(mean / scatter**0.5)) + mean**2 / scatter / 2
    chances = np.exp(odds - np.logaddexp.reduce(odds, 1, initial=none, keepdims=True))
    mills = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) / positive
    return chances, (z + mills) / np.sqrt(precision), (1 - mills * (z + mills)) / precision
