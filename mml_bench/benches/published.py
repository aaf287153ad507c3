"""Problems from the literature on bandits and freshness, beside their standard algorithms."""

import numpy as np

from mml_analysis.results import Row
from mml_bench.benches._published_problems import PROBLEMS, Problem, Switching
from mml_bench.experiment import Experiment, Measured, Trials, rows_of
from mml_core.sampling import stream
from mml_manager import Arbiter
from mml_manager.learners.base import Floats

HORIZONS = (1000, 10_000)
REFERENCE, STANDARD = "reference", "standard"


def play(problem: Problem, method: str, seed: int) -> Floats:
    """The expected reward of each step."""
    names = [f"module {number}" for number in range(problem.modules)]
    learner = "round-robin" if method in (REFERENCE, STANDARD) else method
    arbiter = Arbiter(names, learner, seed, max_wait_factor=None)
    rng, scores = stream(seed, STANDARD), np.zeros(problem.horizon)
    for step in range(problem.horizon):
        if method in (REFERENCE, STANDARD):
            granted = problem.reference() if method == REFERENCE else problem.standard(rng)
        else:
            requests = dict(zip(names, problem.activity.tolist(), strict=True))
            sure = problem.context
            context = None if sure is None else dict(zip(names, sure.tolist(), strict=True))
            granted = names.index(str(arbiter.grant(requests, context=context, task=problem.task)))
        reward, scores[step] = problem.step(granted)
        arbiter.reward(reward)
    return scores


def mean_rewards(name: str, method: str, seed: int) -> list[float]:
    """From the first decision up to each horizon."""
    kind = PROBLEMS[name]
    if kind is Switching:  # its changes are spread over the horizon
        return [play(kind(stream(seed, name), n), method, seed).mean() for n in HORIZONS]
    scores = play(kind(stream(seed, name), max(HORIZONS)), method, seed)
    return [scores[:horizon].mean() for horizon in HORIZONS]


def run(method: str, seed: int) -> Measured:
    rewards = {name: mean_rewards(name, method, seed) for name in PROBLEMS}
    longest = {name: each[-1] for name, each in rewards.items()}
    return Measured(rows_of("published-reward", method, seed, longest), rewards)


def compare(trials: Trials) -> list[Row]:
    rows = []
    for (method, seed), trial in trials.items():
        plain, best = trials.get(("round-robin", seed)), trials.get((REFERENCE, seed))
        if plain and best and method not in ("round-robin", REFERENCE):
            ours, low, high = (np.array(list(t.details.values())) for t in (trial, plain, best))
            for horizon, gains in zip(HORIZONS, 100 * ((ours - low) / (high - low)).T, strict=True):
                metrics = dict(zip(PROBLEMS, gains, strict=True)) | {"mean": gains.mean()}
                rows += rows_of(f"published-{horizon}", method, seed, metrics)
    return rows


EXPERIMENT = Experiment(
    about="The % of the way from round-robin (0) to the reference (100), which is the optimum or "
    "an index that is told the true model. Reward is counted from the first decision to the "
    "1,000th and to the 10,000th, with no wait bound. published-reward is the mean of the latter.",
    run=run,
    methods=("round-robin", STANDARD, "default", REFERENCE),
    seeds=range(100, 120),
    compare=compare,
)
