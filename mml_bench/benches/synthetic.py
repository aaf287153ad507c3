"""Generated problems, met through `grant`, `reward` and `end_episode` alone."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mml_analysis.results import Row
from mml_bench.benches import _problems as problems
from mml_bench.experiment import Experiment, Measured, Trials, rows_of
from mml_core.sampling import stream
from mml_manager import Arbiter

STEPS = 4000
EPISODE = 20
EXPERT = "expert"


class Case(NamedTuple):
    """A problem, and how its reward reaches the arbiter.

    dense: at once, with noise. sparse: in one step of ten. late: after a fixed delay.
    smeared: after random delays. lump: at the end of an episode. exact: at once.
    """

    problem: type[problems.Problem]
    delivery: str = "dense"
    modules: int = 8
    upset: str | None = None  # at a third of the run: "change", "death" or "arrival"


CASES = {
    **{
        f"{problem.__name__.lower()}-{delivery}": Case(problem, delivery)
        for problem, deliveries in {
            problems.Earners: ("dense", "sparse", "late", "smeared", "lump"),
            problems.Fading: ("dense", "sparse", "late", "lump"),
            problems.Ripening: ("dense", "sparse", "late"),
            problems.Deadlines: ("dense", "late", "lump"),
            problems.Alarms: ("dense",),
            problems.Slow: ("dense", "late", "lump"),
            problems.OnlySlow: ("exact",),
            problems.Chain: ("dense", "sparse", "lump"),
            problems.Graded: ("dense", "lump"),
            problems.Brief: ("dense", "late"),
            problems.Errand: ("exact",),
            problems.Haste: ("exact",),
            problems.Together: ("exact",),
            problems.Opener: ("dense",),
            problems.AllNeeded: ("exact",),
            problems.Equals: ("dense", "lump"),
            problems.Tight: ("exact",),
        }.items()
        for delivery in deliveries
    },
    "roaming-24": Case(problems.Roaming, modules=24),
    "fading-40": Case(problems.Fading, modules=40),
    "errand-20": Case(problems.Errand, "exact", 20),
    "earners-change": Case(problems.Earners, upset="change"),
    "deadlines-change": Case(problems.Deadlines, upset="change"),
    "slow-change": Case(problems.Slow, upset="change"),
    "ripening-death": Case(problems.Ripening, upset="death"),
    "earners-arrival": Case(problems.Earners, upset="arrival"),
}


class RewardDelivery:
    """Delivers rewards, in a unit that differs by seed."""

    def __init__(self, arbiter: Arbiter, delivery: str, rng: np.random.Generator) -> None:
        self._arbiter, self._delivery, self._rng = arbiter, delivery, rng
        self._unit = 10 ** rng.uniform(-3, 3)
        self._offset = rng.choice([-5, 0, 5]) if delivery == "dense" else 0
        self._lag = int(rng.integers(2, 13))
        self._due: dict[int, float] = defaultdict(float)

    def deliver(self, step: int, reward: float, over: bool) -> None:
        delivery, rng = self._delivery, self._rng
        if delivery in ("dense", "late", "smeared"):
            reward += self._offset + rng.normal(0, 0.3)
        if delivery == "sparse" and rng.random() > 0.1:
            reward = 0.0
        lags = {
            "late": self._lag,
            "smeared": int(rng.integers(2 * self._lag)),
            "lump": -(step + 1) % EPISODE,
        }
        self._due[step + lags.get(delivery, 0)] += reward
        if due := self._due.pop(step, 0.0):
            self._arbiter.reward(self._unit * due)
        if over or (delivery == "lump" and not lags["lump"]):
            self._arbiter.end_episode()


def play(name: str, method: str, seed: int, steps: int = STEPS) -> tuple[float, float, Arbiter]:
    """The mean reward of the whole run and of its second half, before noise and units."""
    case, rng = CASES[name], stream(seed, name)
    problem = case.problem(case.modules, rng)
    names = [f"module {number}" for number in range(case.modules)]
    absent = names[problem.roles[0]] if case.upset == "arrival" else None
    learner = "round-robin" if method == EXPERT else method
    arbiter = Arbiter(
        [name for name in names if name != absent], learner, seed, max_wait_factor=None
    )
    rewarder = RewardDelivery(arbiter, case.delivery, stream(seed, "delivery"))
    rewards, ends = np.zeros(steps), np.zeros(steps)
    for step in range(steps):
        if step == steps // 3 and case.upset == "change":
            problem = case.problem(case.modules, rng)
        elif step == steps // 3 and case.upset:
            if absent:
                arbiter.add_module(absent)
            absent = None if absent else names[problem.roles[0]]
        requests = dict(zip(names, problem.activity.tolist(), strict=True))
        requests.pop(absent or "", None)
        if method == EXPERT:
            if absent:
                problem.ages[problem.roles[0]] = 0
            granted = problem.expert()
            granted = problem.roles[1] if names[granted] == absent else granted
        else:
            granted = names.index(str(arbiter.grant(requests)))
        rewards[step], ends[step] = problem.step(granted), problem.over
        rewarder.deliver(step, rewards[step], problem.over)
    half = steps // 2
    per = ends if ends.any() else np.ones(steps)
    return rewards.sum() / per.sum(), rewards[half:].sum() / per[half:].sum(), arbiter


def run(method: str, seed: int) -> Measured:
    rewards = {name: play(name, method, seed)[1] for name in CASES}
    return Measured(rows_of("synthetic-reward", method, seed, rewards), rewards)


def compare(trials: Trials) -> list[Row]:
    rows = []
    for (method, seed), trial in trials.items():
        plain, expert = trials.get(("round-robin", seed)), trials.get((EXPERT, seed))
        if plain and expert and method not in ("round-robin", EXPERT):
            gains = {
                name: 100
                * (reward - plain.details[name])
                / (expert.details[name] - plain.details[name])
                for name, reward in trial.details.items()
                if CASES[name].problem not in (problems.Equals, problems.Tight, problems.AllNeeded)
            }
            gains["mean"] = float(np.mean(list(gains.values())))
            rows += rows_of("synthetic", method, seed, gains)
    return rows


EXPERIMENT = Experiment(
    about=f"Each problem runs for {STEPS} steps with no wait bound, and its second half is scored. "
    "synthetic-reward is the mean reward of a step, or of an episode. synthetic is the % of the "
    "way from round-robin to the problem's expert, but for equals, tight and allneeded, "
    "where round-robin is best.",
    run=run,
    methods=("round-robin", "mml", "default", EXPERT),
    seeds=range(10),
    compare=compare,
)
