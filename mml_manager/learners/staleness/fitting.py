"""The posterior of the regression, from a log. A fit yields often, so that it can be paused."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import proposals
from mml_manager.learners.staleness.change import change_point
from mml_manager.learners.staleness.history import History, is_sampled, is_terminal
from mml_manager.learners.staleness.observations import TINY, Noise, Observations, Range, Timing
from mml_manager.learners.staleness.pooling import Model, likely_pools, pooled_terms
from mml_manager.learners.staleness.selection import Selection, prior_of
from mml_manager.learners.staleness.terms import (
    FAMILIES,
    ORDER,
    SMOOTH,
    Effect,
    Effects,
    Term,
    Weights,
)

FEWEST_OBSERVATIONS = 6
OFFSET = Term("grant", 0, ())  # what every grant earns. It matters only when costs differ


@dataclass
class Posterior:
    """In reward a step."""

    effects: Effects = field(default_factory=dict)  # of the most probable sparse model
    weights: Weights = field(default_factory=dict)  # the best guess to act on
    timing: Timing = field(default_factory=Timing)
    noise: Noise = field(default_factory=Noise)
    error: float = 0.0  # the standard error of the mean reward
    unexplained: float = 1.0  # the part of the reward's standard deviation that is noise
    range: Range = field(default_factory=Range)
    # The rest is not stored, since the next fit renews it.
    hunches: Effects = field(default_factory=dict)  # unproven, and tried with their chances
    rivals: list[tuple[float, Weights]] = field(default_factory=list)  # with their chances
    spread: float = 0.0  # the standard deviation of the whitened reward
    evidence: float = 0.0  # nats, against a reward that owes nothing to the grants
    change: int = 0  # the step of the history at which the world changed, if it did


def fit(
    log: History, own: Any, last: Posterior, known: Effects, rng: np.random.Generator
) -> Generator[None, None, Posterior]:
    """Fits the steps `own` under the last timing and its rivals. `known` has the priors."""
    steps = log.steps[own]
    rewards, terminal = steps["rewarded"].sum(), is_terminal(steps)
    if (rewards if terminal else len(own)) < FEWEST_OBSERVATIONS:
        return last
    timings = [Timing(), Timing(0, 0, True)] if terminal else []
    if not terminal:
        if rewards >= FEWEST_OBSERVATIONS and is_sampled(steps):
            timings += [Timing(0, 1, True), Timing(0, 0, True)]
        is_unfit = last.timing.rewarded_only or 2 * last.timing.delay > len(own)
        timings.append(Timing() if is_unfit else last.timing)
        if last.evidence < 30 or rng.random() < 0.3:
            timings += [Timing(), proposals.likeliest_timing(log, own)]
    # An order may have a step that it does not need.
    for (family, _, order), effect in last.effects.items():
        for step in range(len(order)) if family == ORDER and len(order) > 2 else ():
            shorter = Term(ORDER, 0, order[:step] + order[step + 1 :])
            known = {shorter: effect._replace(chance=hyper.RETURN_CHANCE)} | known
    fits = []
    for timing in dict.fromkeys(timings):
        yield
        fits.append(_Fit(Observations(log, own, timing), last, known))
        yield from fits[-1].select(rng)
    scores = [
        f.posterior.evidence
        + 3 * (f.posterior.timing == last.timing)
        + 8 * (f.posterior.timing == Timing())
        for f in fits
    ]
    best = fits[int(np.argmax(scores))]
    yield from best.refine()
    return best.posterior


def _least_squares(columns: Floats, rewards: Floats) -> Floats:
    gram = columns @ columns.T + 1e-6 * np.eye(len(columns))
    return np.linalg.solve(gram, columns @ rewards).astype(np.float64)


def _residuals(columns: Floats, rewards: Floats) -> Floats:
    return rewards - _least_squares(columns, rewards) @ columns


class _Fit:
    """The regression under one timing. Its rows are scaled so that their noise is white."""

    def __init__(self, seen: Observations, last: Posterior, known: Effects) -> None:
        self._seen, self._last, self._known = seen, last, known
        raw, rows = np.vstack([seen.fixed, seen.columns(list(last.effects))]), len(seen.rewards)
        weights = _least_squares(last.noise.whiten(raw), last.noise.whiten(seen.rewards))
        # The latest rows are left out, or the noise would explain a change away as drift.
        noise = Noise.fitted((seen.rewards - weights @ raw)[: rows - rows // 4])[0]
        columns, rewards = noise.whiten(raw), noise.whiten(seen.rewards)
        self._trust = seen.trust(_residuals(columns, rewards))
        self._columns, self._rewards = columns * self._trust, rewards * self._trust
        self._size = float(np.ptp(rewards)) / 2 or 1.0
        self.posterior = Posterior(timing=seen.timing, noise=noise, range=seen.range)

    def _whitened(self, terms: list[Term]) -> Generator[None, None, list[Floats]]:
        blocks, size = [], proposals.CELLS_PER_SLICE // self._seen.history.length + 1
        for first in range(0, len(terms), size):
            yield
            block = self.posterior.noise.whiten(self._seen.columns(terms[first : first + size]))
            blocks.append(block * self._trust)
        yield
        return blocks

    def select(self, rng: np.random.Generator) -> Generator[None, None, None]:
        """Finds the most probable sparse model, and tests for a change."""
        seen, last, known, result = self._seen, self._last, self._known, self.posterior
        history, rewards, noise = seen.history, self._rewards, result.noise
        fixed, rows = len(seen.fixed), len(rewards)
        residuals = before = _residuals(self._columns, rewards)
        by_step = seen.by_step(noise.whiten(residuals * self._trust, transposed=True))
        proposed = [*known, *proposals.order_terms(history, by_step)]
        if not seen.is_for_hazards:
            proposed += yield from proposals.curve_terms(history, by_step, rng)
            some = rng.permutation(history.modules)[: hyper.SHORTLIST // 2].tolist()
            proposed += [Term("grant", 0, (module,)) for module in some]
        new = [term for term in dict.fromkeys(proposed) if term not in last.effects]
        terms = self._terms = [Term("", 0, ())] * fixed + [*last.effects, *new]
        columns = np.vstack([self._columns, *(yield from self._whitened(new)), rewards])
        gram, columns = columns @ columns.T, columns[:-1]

        prior = prior_of(terms, last.effects, known, seen, self._size)
        for _ in range(2):  # the second pass knows the noise better
            yield
            variance = float(residuals @ residuals) / max(rows - len(self._columns), 1)
            variance += rewards.var() * (1e-3 + 2 / rows) + TINY
            tail = np.sqrt(max(np.mean((residuals**2 / variance) ** 2) - 3, 0) / variance)
            selection = Selection(gram, prior, variance, tail)
            chosen = selection.chosen
            residuals = rewards - selection.weights[chosen] @ columns[chosen]
            if residuals.var() > 0.7 * variance:
                break
        self._selection, self._variance, self._columns = selection, variance, columns
        yield

        found = chosen.nonzero()[0][fixed:].tolist()
        chances = (1 + np.tanh(selection.log_odds / 2)) / 2
        table = np.column_stack(
            [chances, seen.unit * selection.mean, seen.unit * selection.deviation]
        )
        result.effects = {terms[n]: Effect(*table[n].tolist()) for n in found}
        for term, effect in result.effects.items() if seen.excess.any() else ():
            (column,) = seen.columns([term])
            if effect.mean * column @ (effect.mean * column + seen.excess) < 0:
                result.effects[term] = effect._replace(chance=0.5)  # rare rewards reverse its sign
        hunches = {t: table[n] for n, t in enumerate(terms) if t in known and not chosen[n]}
        lucky = np.where([term.family == ORDER for term in terms], selection.normal_log_odds, 0)
        if (lucky := lucky * ~chosen).max() > 0:
            hunches[terms[lucky.argmax()]] = [hyper.RETURN_CHANCE, *table[lucky.argmax(), 1:]]
        result.hunches = {term: Effect(*map(float, row)) for term, row in hunches.items()}

        baseline = _residuals(seen.fixed, seen.rewards)
        baseline = Noise.fitted(baseline)[0].whiten(baseline) * self._trust
        total, left = float(baseline @ baseline) + TINY, float(residuals @ residuals)
        counted = history.steps["ended"].sum() if is_terminal(history.steps) else rows
        evidence = counted / 2 * np.log(total / (left + 1e-3 * total)) - selection.cost[found].sum()
        result.evidence = float(evidence) if found else 0.0
        error = seen.unit * np.sqrt(variance / rows) * min((1 - noise.ma) / (1 - noise.ar), 10)
        result.error = float(error * (1 if seen.timing.width else rows / history.length))
        result.spread = float(seen.unit * rewards.std())
        result.unexplained = float(np.sqrt(min(left / total, 1)))
        watched = [n for n, t in enumerate(terms) if t in last.effects or t.family == "grant"]
        watched += [0] * bool(last.effects)  # the offset
        if change := change_point(
            columns[watched], before, rewards.var(), float(before @ before) - left
        ):
            result.change = int(seen.steps[change - 1]) + 1

    def refine(self) -> Generator[None, None, None]:
        """Sets the weights to act on. They are pooled, if the modules are few enough."""
        seen, result, sparse = self._seen, self.posterior, self._selection
        kept, size = sparse.chosen.nonzero()[0], self._size
        terms = [self._terms[n] for n in kept]
        models = [Model(1.0, terms, sparse.weights[kept] / size, sparse.log_odds[kept])]
        if result.evidence < hyper.CONVINCING:  # it may be luck, so plain turns are a rival
            known = max(self._known[term].chance if term in self._known else 0 for term in terms)
            luck = (1 - known) * math.exp(-max(result.evidence, 0))
            models.append(Model(luck, [], *np.zeros((2, 0))))
        elif seen.history.modules <= hyper.SHORTLIST and not seen.is_for_hazards:
            families = [f for f in SMOOTH if seen.history.levels[FAMILIES[f][0].input].any()]
            pooled = pooled_terms([*families, "grant"], seen.history.modules)
            is_pooled = [term.family in SMOOTH or term in pooled for term in terms]
            kept = kept[~np.array(is_pooled) | [term in self._known for term in terms]]
            blocks = yield from self._whitened(pooled)
            columns = np.vstack([*blocks, self._columns[kept], self._rewards / size])
            gram = columns @ columns.T * (size**2 / self._variance)
            others = len(pooled) + np.arange(len(kept))
            precision = (size / sparse.prior.deviation[kept]) ** 2
            gram[others, others] += precision
            gram[-1, others] += precision * sparse.prior.mean[kept] / size
            terms = [self._terms[n] for n in kept]
            costs = (
                sparse.cost + sparse.normal_log_odds.clip(max=1e9) - sparse.log_odds.clip(max=1e9)
            )
            models = yield from likely_pools(gram, pooled, terms, costs[kept])
        result.rivals = [(model.chance, self._weights(model)) for model in models]
        result.weights, (_, terms, _, log_odds) = result.rivals[0][1], models[0]
        result.hunches = {term: e for term, e in result.hunches.items() if term not in terms}
        # A term that is acted on may never be tested again, unless it is left out now and then.
        for term, odds in zip(terms[::-1], log_odds[::-1].tolist(), strict=False):
            if odds < 20 and term.family != "grant" and term in result.weights:
                result.hunches[term] = Effect(1 - 2 / (4 + odds**2), result.weights[term], 0.0)

    def _weights(self, model: Model) -> Weights:
        seen, weights = self._seen, Weights()
        for term, weight in zip(model.terms, model.weights.tolist(), strict=True):
            if term.family and abs(weight) > 1e-4:
                weights[term] = weights.get(term, 0.0) + float(weight * self._size * seen.unit)
        # Only differences between gains show, so the modules with no effect of their own mark 0.
        gains = [term for term in weights if term.family == "grant" and term.modules]
        plain = [weights[term] for term in gains if term not in self.posterior.effects]
        if plain:
            for term in pooled_terms(["grant"], seen.history.modules):
                weights[term] = weights.get(term, 0.0) - sum(plain) / len(plain)
        # Where nothing goes stale, the reward that no term explains was earned by the grants.
        if weights and not seen.timing.rewarded_only and all(seen.means[t] >= 0 for t in weights):
            rest = seen.mean - sum(weight * seen.means[term] for term, weight in weights.items())
            weights[OFFSET] = weights.get(OFFSET, 0.0) + max(rest, 0.0)
        return weights
