"""The posterior of the regression, from a history. A fit yields often, so that it can be paused."""

from collections.abc import Generator
from dataclasses import dataclass, field

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import pooling, proposals
from mml_manager.learners.staleness.change import change_point
from mml_manager.learners.staleness.history import History
from mml_manager.learners.staleness.observations import TINY, Noise, Observations, Timing
from mml_manager.learners.staleness.selection import Prior, Selection
from mml_manager.learners.staleness.terms import (
    FAMILIES,
    ORDER,
    POSITIVE,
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

    effects: Effects = field(default_factory=dict)  # of the most probable model
    weights: Weights = field(default_factory=dict)  # the best guess to act on
    timing: Timing = field(default_factory=Timing)
    noise: Noise = field(default_factory=Noise)
    error: float = 0.0  # the standard error of the mean reward
    unexplained: float = 1.0  # the part of the reward's standard deviation that is noise
    # The rest is not stored, since the next fit renews it.
    hunches: Effects = field(default_factory=dict)  # known from elsewhere, or lucky once or twice
    spread: float = 0.0  # the standard deviation of the whitened reward
    evidence: float = 0.0  # nats, against a reward that owes nothing to the grants
    change: int = 0  # the step of the history at which the world changed, if it did


Fit = Generator[None, None, Posterior]


def fit(history: History, last: Posterior, known: Effects, rng: np.random.Generator) -> Fit:
    """Fits the last timing and its rivals. `known` has the priors that other evidence gives."""
    payments, terminal = history.steps["paid"].sum(), history.is_terminal()
    if (payments if terminal else history.length) < FEWEST_OBSERVATIONS:
        return last
    timings = [Timing(), Timing(0, 0, True)] if terminal else []
    if not terminal:
        if payments >= FEWEST_OBSERVATIONS and history.is_sampled():
            timings += [Timing(0, 1, True), Timing(0, 0, True)]
        timings.append(Timing() if last.timing.paid_only else last.timing)
        if last.evidence < 30 or rng.random() < 0.3:
            timings += [Timing(), *proposals.likeliest_delays(history)]
    posteriors = []
    for timing in dict.fromkeys(timings):
        yield
        posteriors.append((yield from _fit(Observations(history, timing), last, known, rng)))
    return max(
        posteriors,
        key=lambda p: p.evidence + 3 * (p.timing == last.timing) + 8 * (p.timing == Timing()),
    )


def _least_squares(columns: Floats, rewards: Floats) -> Floats:
    gram = columns @ columns.T + 1e-6 * np.eye(len(columns))
    return np.linalg.solve(gram, columns @ rewards).astype(np.float64)


def _fit(seen: Observations, last: Posterior, known: Effects, rng: np.random.Generator) -> Fit:
    history, fixed, rows = seen.history, len(seen.fixed), len(seen.rewards)
    raw = np.vstack([seen.fixed, seen.columns(list(last.effects))])
    weights = _least_squares(last.noise.whiten(raw), last.noise.whiten(seen.rewards))
    # The latest rows are left out, or the noise would explain a change away as drift.
    noise = Noise.fitted((seen.rewards - weights @ raw)[: rows - rows // 4])[0]
    columns, rewards = noise.whiten(raw), noise.whiten(seen.rewards)
    residuals = before = rewards - _least_squares(columns, rewards) @ columns
    yield

    by_step = seen.by_step(noise.whiten(residuals, transposed=True))
    proposed, pool = [*known, *proposals.order_terms(history, by_step)], {}
    if not (seen.timing.width and history.is_terminal()):  # the hazards explain how episodes end
        proposed += yield from proposals.curve_terms(history, by_step, rng)
        some = rng.permutation(history.modules)[: hyper.SHORTLIST // 2].tolist()
        proposed += [Term("grant", 0, (module,)) for module in some]
        pool = pooling.heights(last.effects, history.modules)
        proposed += [Term(*curve, (m,)) for curve in pool for m in range(history.modules)]
    new = [term for term in dict.fromkeys(proposed) if term not in last.effects]
    terms = [Term("", 0, ())] * fixed + [*last.effects, *new]
    blocks, size = [columns], proposals.CELLS_PER_SLICE // history.length + 1
    for first in range(0, len(new), size):
        yield
        blocks.append(noise.whiten(seen.columns(new[first : first + size])))
    yield
    columns = np.vstack([*blocks, rewards])
    gram, columns = columns @ columns.T, columns[:-1]

    prior = _prior(terms, last.effects, known, seen, np.ptp(rewards) / 2 or 1.0)
    for _ in range(2):  # the second pass knows the noise better
        yield
        variance = float(residuals @ residuals) / max(rows - len(raw), 1)
        variance += rewards.var() * (1e-3 + 2 / rows) + TINY
        tail = np.sqrt(max(np.mean((residuals**2 / variance) ** 2) - 3, 0) / variance)
        selection = Selection(gram, prior, variance, tail)
        chosen = selection.chosen
        residuals = rewards - selection.weights[chosen] @ columns[chosen]
        if residuals.var() > 0.7 * variance:
            break
    yield

    chances = (1 + np.tanh(selection.log_odds / 2)) / 2
    found = chosen.nonzero()[0][fixed:].tolist()
    table = np.column_stack([chances, seen.unit * selection.mean, seen.unit * selection.deviation])
    effects = {terms[n]: Effect(*table[n].tolist()) for n in found}
    weights = selection.weights
    if pool and pool == pooling.heights(effects, history.modules):
        weights = pooling.weights(pool, terms, weights, gram / variance)
    hunches = {term: Effect(*table[n].tolist()) for n, term in enumerate(terms) if term in known}
    lucky = np.where([term.family == ORDER for term in terms], selection.normal_log_odds, 0)
    if lucky.max() > 0:
        hunches[terms[lucky.argmax()]] = Effect(hyper.RETURN_CHANCE, *table[lucky.argmax(), 1:])
    yield

    baseline = seen.rewards - _least_squares(seen.fixed, seen.rewards) @ seen.fixed
    total, left = Noise.fitted(baseline)[1] + TINY, float(residuals @ residuals)
    counted = history.steps["ended"].sum() if history.is_terminal() else rows
    evidence = counted / 2 * np.log(total / (left + 1e-3 * total)) - selection.cost[found].sum()
    error = seen.unit * np.sqrt(variance / rows) * min((1 - noise.ma) / (1 - noise.ar), 10)
    error *= 1 if seen.timing.width else rows / history.length
    watched = [n for n, term in enumerate(terms) if term in last.effects or term.family == "grant"]
    watched += [0] * bool(last.effects)  # the offset
    change = change_point(columns[watched], before, rewards.var(), float(before @ before) - left)
    return Posterior(
        effects,
        _weights(terms[fixed:], seen.unit * weights[fixed:], seen),
        seen.timing,
        noise,
        float(error),
        hunches=hunches,
        spread=float(seen.unit * rewards.std()),
        unexplained=float(np.sqrt(min(left / total, 1))),
        evidence=float(evidence) if found else 0.0,
        change=int(seen.steps[change - 1]) + 1 if change else 0,
    )


def _weights(terms: list[Term], values: Floats, seen: Observations) -> Weights:
    weights = {terms[n]: float(values[n]) for n in values.nonzero()[0].tolist()}
    # Where nothing goes stale, the reward that no term explains was earned by the grants.
    if weights and not seen.timing.paid_only and all(seen.means[term] >= 0 for term in weights):
        rest = seen.mean - sum(weight * seen.means[term] for term, weight in weights.items())
        weights[OFFSET] = weights.get(OFFSET, 0.0) + max(rest, 0.0)
    return weights


def _prior(
    terms: list[Term], found: Effects, known: Effects, seen: Observations, size: float
) -> Prior:
    """A family in which effects were found is likely to have more, and of their size."""
    modules, rows = seen.history.modules, [(np.inf, 0.0, 100.0, False)] * len(seen.fixed)
    boldness = (hyper.BOLDNESS / (seen.history.length + 100)) ** 1.5
    for term in terms[len(rows) :]:
        kin = [other for other in found if other.family == term.family and other != term]
        if term.family == ORDER:
            is_run = len(set(term.modules)) == 1
            choices = hyper.LONGEST_ORDER * modules ** (1 if is_run else len(term.modules))
        else:
            choices = len(FAMILIES[term.family]) * (modules if term.modules else 1)
        log_odds = np.log(min(len(kin) + boldness, choices / 2) / choices)
        if effect := known.get(term):
            log_odds = max(log_odds, np.log(effect.chance / (1.1 - effect.chance) + TINY))
            spread = np.hypot(effect.deviation, effect.mean / 2)
            rows.append((log_odds, effect.mean / seen.unit, spread / seen.unit + TINY, False))
        else:
            spread = max((abs(found[other].mean) / seen.unit for other in kin), default=size)
            corrects = term.modules and any(not other.modules for other in kin)
            rows.append((log_odds, 0.0, spread + TINY, term.family in POSITIVE and not corrects))
    return Prior(*map(np.array, zip(*rows, strict=True)))
