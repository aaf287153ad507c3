"""A model of a robot that is sent to goals, and earns one reward for each."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mml_analysis.results import Row
from mml_bench.experiment import Experiment, Measured, Trials, leads_over, rows_of
from mml_core.sampling import stream
from mml_manager import Arbiter

GOALS = 300
HAZARD_ANYWAY, HAZARD_OF_NEGLECT = 0.04, 0.09  # of a goal of mean length, under round robin
IMPORTANCE = 3.0
EXPERT, TOLD = "expert", "default-importance"


class Case(NamedTuple):
    """The hazard of a step grows with age ** `power`, summed over the modules that matter."""

    modules: int
    mattering: int
    power: int = 2
    steps: tuple[int, int] = (60, 240)  # of the shortest and the longest goal
    shows_at_once: bool = True  # or else a failure shows only when the goal's time is up


CASES = {
    "2-of-8": Case(8, 2),
    "4-of-4": Case(4, 4),
    "6-of-6-short": Case(6, 6, steps=(20, 60)),
    "2-of-6-late": Case(6, 2, power=1, shows_at_once=False),
}


def names_of(case: Case) -> list[str]:
    return [f"module {number}" for number in range(case.modules)]


def those_that_matter(case: Case, seed: int) -> list[int]:
    return stream(seed, "roles").permutation(case.modules)[: case.mattering].tolist()


def pursue(case: Case, arbiter: Arbiter, mattering: list[int], seed: int) -> Iterator[float]:
    """Runs one goal after another. Yields the chances of failure in each goal's steps, summed.

    That sum has the same mean as the count of failures, and far less variance.
    """
    rng, names = stream(seed, "goals"), names_of(case)
    everyone, watched = dict.fromkeys(arbiter.modules, 1.0), [names[m] for m in mattering]
    mean_steps = sum(case.steps) / 2
    under_round_robin = case.mattering * np.mean(np.arange(case.modules) ** case.power)
    anyway = HAZARD_ANYWAY / mean_steps
    by_neglect = HAZARD_OF_NEGLECT / mean_steps / float(under_round_robin)
    granted_at, now = dict.fromkeys(names, 0), 0
    while True:
        steps, luck = rng.integers(case.steps[0], case.steps[1] + 1), rng.exponential()
        risk = 0.0
        for _ in range(steps):
            now += 1
            granted_at[str(arbiter.grant(everyone))] = now
            if luck > 0:
                staleness = sum((now - granted_at[name]) ** case.power for name in watched)
                hazard = anyway + by_neglect * staleness
                risk -= math.expm1(-hazard)
                luck -= hazard
            if luck <= 0 and case.shows_at_once:
                break
        arbiter.reward(1.0 if luck > 0 else -1.0)
        arbiter.end_episode()
        yield risk


def success(case: Case, method: str, seed: int, goals: int = GOALS) -> float:
    """The expected % of goals that succeed."""
    names, mattering = names_of(case), those_that_matter(case, seed)
    if method == EXPERT:
        arbiter = Arbiter([names[module] for module in mattering], "round-robin")
    elif method == TOLD:
        arbiter = Arbiter(names, seed=seed, importance={names[m]: IMPORTANCE for m in mattering})
    else:
        arbiter = Arbiter(names, method, seed)
    risks = pursue(case, arbiter, mattering, seed)
    return 100 * (1 - sum(next(risks) for _ in range(goals)) / goals)


def run(method: str, seed: int) -> Measured:
    rows = []
    for name, case in CASES.items():
        rows += rows_of(f"goals-{name}", method, seed, {"success": success(case, method, seed)})
    return Measured(rows)


def compare(trials: Trials) -> list[Row]:
    rows = []
    for place in range(len(CASES)):
        of_case = {key: Measured([trial.rows[place]]) for key, trial in trials.items()}
        rows += leads_over("round-robin", of_case, "lead")
    return rows


EXPERIMENT = Experiment(
    about=f"{GOALS} goals of 30 to 120 s, or 10 to 30 s if short, at two steps a second. Each pays "
    "1 or -1. Round robin succeeds in 88%, and two thirds of its failures come from the staleness "
    "of the modules that matter: 2 of 8, and so on. A failure ends the goal, or shows only at its "
    "end if late. Success is the expected %, and lead is in points over round-robin. "
    f"{TOLD} is told an importance of {IMPORTANCE:g} for the modules that matter. "
    f"The {EXPERT} is round robin among those alone.",
    run=run,
    methods=("round-robin", "default", TOLD, EXPERT),
    seeds=range(20),
    compare=compare,
)
