"""The default learner with one ingredient of its regression taken out, where that one matters."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from mml_analysis.results import Row
from mml_bench.benches import noise, published, synthetic
from mml_bench.benches._published_problems import PROBLEMS, Problem, Tasks
from mml_bench.experiment import Experiment, Measured, Trials, rows_of
from mml_core.sampling import stream
from mml_manager import Arbiter
from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import fitting, proposals, regression, terms
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.exploration import Exploration
from mml_manager.learners.staleness.history import History
from mml_manager.learners.staleness.observations import Noise, Timing
from mml_manager.learners.staleness.selection import Selection
from mml_manager.learners.staleness.task import Task

STEPS = 4000


class Returning(Problem):
    """Two hidden orders of three grants take turns, for 400 steps each."""

    modules = 6
    recent: tuple[int, ...] = ()

    def _goal(self) -> tuple[int, ...]:
        return tuple(self.order.reshape(2, 3)[self.steps // 400 % 2].tolist())

    def rewards(self, granted: int) -> tuple[float, float]:
        self.recent = (*self.recent[-2:], granted)
        return (float(self.recent == self._goal()),) * 2

    def reference(self) -> int:
        return self._goal()[self.steps % 3]


class ManyTasks(Tasks):
    """Forty tasks of 100 steps, in all of which the same arm is best."""

    def means(self) -> Floats:
        return np.where(self.order == 0, 0.8, 0.2)

    def move_on(self) -> None:
        self.task = str(self.steps // 100)


class Collision(Problem):
    """One module earns 1. While another has waited 5 steps, one step in fifty costs 200."""

    modules = 4

    def rewards(self, granted: int) -> tuple[float, float]:
        work, safety = self.order[:2].tolist()
        risk = 0.02 * (self.ages[safety] >= 5 and granted != safety)
        earned = float(granted == work)
        return earned - 200 * (self.rng.random() < risk), earned - 200 * risk

    def reference(self) -> int:
        return int(self.order[int(self.ages[self.order[1]] >= 5)])


def _false_findings(seed: int) -> float:
    """The % of the time with a finding, while one step in a hundred is rewarded by luck."""
    arbiter, counts = Arbiter(noise.MODULES, seed=seed), []
    for is_lucky in (stream(seed, "luck").random(STEPS) < 0.01).tolist():
        arbiter.grant(dict.fromkeys(noise.MODULES, 1.0))
        arbiter.reward(is_lucky)
        counts.append(bool(arbiter.learner.findings(noise.MODULES)))
    return 100 * float(np.mean(counts))


def _without_families(*families: str) -> AbstractContextManager[Any]:
    column = History.column
    return patch.object(History, "column", lambda h, t: column(h, t) * (t.family not in families))


def _returning(owner: Any, name: str, value: Any) -> AbstractContextManager[Any]:
    return patch.object(owner, name, lambda *arguments: value)


def _setting(name: str, value: float) -> AbstractContextManager[Any]:
    return patch.object(hyper, name, value)


def _without_bennett() -> AbstractContextManager[Any]:
    return patch.object(fitting, "Selection", lambda g, p, v, tail: Selection(g, p, v, 0.0))


def _without_pooling() -> AbstractContextManager[Any]:
    def sparse(fit: Any) -> Any:
        fit._seen.is_for_hazards = True
        return refine(fit)

    refine = fitting._Fit.refine
    return patch.object(fitting._Fit, "refine", sparse)


def _without_whitening() -> AbstractContextManager[Any]:
    return patch.object(Noise, "fitted", lambda noise: (Noise(), noise @ noise))


# What takes each ingredient out, and the problems on which it is measured.
INGREDIENTS: dict[str, tuple[Callable[[], AbstractContextManager[Any]], tuple[str, ...]]] = {
    "whitening": (_without_whitening, ("age-blind", "drift")),
    "bennett": (_without_bennett, ("luck",)),
    "pooling": (_without_pooling, ("crawl", "recharging")),
    "unequal-noise": (partial(_setting, "EQUAL_NOISE", 1e9), ("age-blind",)),
    "rare-events": (partial(_setting, "RARE", 1e9), ("collision",)),
    "optimism": (partial(_returning, Task, "optimism", 0.0), ("bernoulli",)),
    "delay": (partial(_returning, proposals, "likeliest_timing", Timing()), ("earners-late",)),
    "sampled-reward": (partial(_returning, fitting, "is_sampled", False), ("fading-sparse",)),
    "recharge": (partial(_without_families, "recharge"), ("ripening-dense",)),
    "staleness": (partial(_without_families, "staleness"), ("kalman",)),
    "observation": (partial(_without_families, "observation"), ("age",)),
    "deadline": (partial(_without_families, *terms.SHARP), ("deadlines-dense",)),
    "alarm": (partial(_without_families, "alarm"), ("alarms-dense",)),
    "activity": (partial(_without_families, "activity"), ("graded-dense",)),
    "sign": (partial(_without_families, "activity sign"), ("brief-dense",)),
    "order": (partial(_without_families, terms.ORDER), ("slow-dense",)),
    "change": (partial(_setting, "CHANGE_EVIDENCE", np.inf), ("switching",)),
    "surprise": (partial(_setting, "SURPRISE", np.inf), ("switching",)),
    "library": (partial(_returning, regression.Regression, "_shelve", None), ("returning",)),
    "sharing": (partial(_returning, regression.Regression, "_shared", {}), ("many-tasks",)),
    "doubt": (partial(_setting, "DOUBT", 0.0), ("crawl", "drift")),
    "jitter": (partial(_setting, "JITTER", 0.0), ("returning",)),
    "holds": (partial(_setting, "HOLDS", 0.0), ("slow-dense",)),
    "dear-holds": (partial(_returning, Exploration, "charge", None), ("kalman",)),
}
KINDS = PROBLEMS | {"returning": Returning, "many-tasks": ManyTasks, "collision": Collision}
PEERS = ("round-robin", published.REFERENCE)


def score(problem: str, method: str, seed: int) -> float:
    if problem == "drift":
        return noise.play(method, seed, 0.95, STEPS)["share_error"] if method == "default" else 0.0
    if problem == "luck":
        return _false_findings(seed) if method == "default" else 0.0
    if problem in KINDS:
        return published.play(KINDS[problem](stream(seed, problem), STEPS), method, seed).mean()
    return synthetic.play(problem, method.replace(published.REFERENCE, synthetic.EXPERT), seed)[0]


def run(method: str, seed: int) -> Measured:
    every = dict.fromkeys(problem for _, problems in INGREDIENTS.values() for problem in problems)
    removal, problems = INGREDIENTS.get(method.removeprefix("no-"), (nullcontext, tuple(every)))
    with removal():
        learner = method if method in PEERS else "default"
        scores = {problem: float(score(problem, learner, seed)) for problem in problems}
    return Measured(rows_of("regression-ablation-reward", method, seed, scores), scores)


def compare(trials: Trials) -> list[Row]:
    rows = []
    for (method, seed), trial in trials.items():
        plain, best = (trials.get((peer, seed)) for peer in PEERS)
        for problem, value in (
            trial.details.items() if plain and best and method not in PEERS else ()
        ):
            if plain and best and problem not in ("drift", "luck"):
                low, high = plain.details[problem], best.details[problem]
                value = 100 * (value - low) / (high - low)
            rows += rows_of("regression-ablation", method, seed, {problem: value})
    return rows


EXPERIMENT = Experiment(
    about=f"The % of the way from round-robin to the reference in {STEPS} steps from the start, "
    "with no wait bound. drift is the share_error of the bench noise, and luck the % of the time "
    "with a false finding. In those two, less is better.",
    run=run,
    methods=(*PEERS, "default", *(f"no-{name}" for name in INGREDIENTS)),
    seeds=range(100, 106),
    compare=compare,
)
