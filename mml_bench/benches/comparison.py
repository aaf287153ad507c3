"""How often the live comparison is wrong, and how soon it is right."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mml_analysis.results import Row
from mml_bench.benches._compared_robots import Robot, looks
from mml_bench.experiment import ALL_SEEDS, Experiment, Measured, Trials, rows_of

LATE = Robot(0.1, by_episode=False, length=14_400, carried=1.0, delay=4)
CASES = {
    "equal": Robot(),
    "equal-t-test": Robot(),
    "equal-heavy-tails": Robot(has_heavy_tails=True),
    "equal-by-time": Robot(by_episode=False, length=3600),
    "equal-rare-reward": Robot(by_episode=False, length=3600, chance=0.03),
    "equal-but-borrowing": Robot(chance=0.5, borrowed=0.3),
    "gain-independent": Robot(0.1, conditions=0.0),
    "gain-mild-conditions": Robot(0.1, conditions=0.1),
    "gain": Robot(0.1),
    "gain-carried-over": Robot(0.1, carried=1.0),
    "loss": Robot(-0.1),
    "gain-then-loss": Robot(0.1, turns_at=2000, length=12_000),
    "gain-by-time": Robot(0.1, by_episode=False, length=3600),
    "gain-late-reward": LATE._replace(carry_over=4.0),
    "gain-late-reward-unstated": LATE,
    "gain-rare-reward": Robot(0.03, by_episode=False, length=14_400, chance=0.03),
}
T_TEST = "equal-t-test"
MAIN_CASES = ("equal", "gain", "gain-independent", "gain-mild-conditions")
MAIN_ROBOTS, OTHER_ROBOTS = 50, 5  # for each seed
FEWEST_FOR_T_TEST = 30  # in each arm


class Ending(NamedTuple):
    first_right: float | None  # the episodes or seconds until the right verdict
    was_wrong: bool  # a verdict, at any look
    missed: bool  # the true difference was outside the interval, at any look up to the verdict


def claims(robot: Robot, method: str, seed: int) -> Iterator[tuple[int, float, float]]:
    """After each episode or second: the verdict's sign, and the ends of the interval."""
    sums = np.zeros((2, 3)).tolist()
    for is_learner, reward, standing in looks(robot, seed):
        if method == "default":
            sign = {"better": 1, "worse": -1, "too early": 0}[standing.verdict]
            yield sign, standing.reward.low, standing.reward.high
            continue
        sums[is_learner] = [total + reward**power for power, total in enumerate(sums[is_learner])]
        if min(sums[0][0], sums[1][0]) < FEWEST_FOR_T_TEST:
            yield 0, -math.inf, math.inf
            continue
        gap = sums[1][1] / sums[1][0] - sums[0][1] / sums[0][0]
        reach = 1.96 * math.sqrt(sum((sq - s * s / n) / (n - 1) / n for n, s, sq in sums))
        yield (gap > reach) - (gap < -reach), gap - reach, gap + reach


def ending(robot: Robot, method: str, seed: int) -> Ending:
    missed = was_wrong = False
    turns = math.isfinite(robot.turns_at)
    for count, (sign, low, high) in enumerate(claims(robot, method, seed), start=1):
        if count <= robot.turns_at:
            missed |= not low <= robot.gain <= high
            was_wrong |= sign not in (0, np.sign(robot.gain))
            if was_wrong or (sign and not turns):
                return Ending(None if was_wrong else count, was_wrong, missed)
        elif sign == -np.sign(robot.gain):
            return Ending(count - robot.turns_at, was_wrong, missed)
    return Ending(None, was_wrong, missed)


def figures(robot: Robot, endings: list[Ending]) -> dict[str, float]:
    times, wrong, missed = zip(*endings, strict=True)
    found = {"wrong_verdicts": 100 * np.mean(wrong), "interval_misses": 100 * np.mean(missed)}
    if robot.gain:
        found["right_verdicts"] = 100 * np.mean([time is not None for time in times])
        median = np.median([math.inf if time is None else time for time in times])
        if math.isfinite(median):
            found["median_episodes" if robot.by_episode else "median_seconds"] = median
    return {metric: float(value) for metric, value in found.items()}


def run(case: str, seed: int) -> Measured:
    count = MAIN_ROBOTS if case in MAIN_CASES else OTHER_ROBOTS
    seeds = range(seed * count, (seed + 1) * count)
    method = "t-test" if case == T_TEST else "default"
    endings = [ending(CASES[case], method, each) for each in seeds]
    return Measured(rows_of("comparison", case, seed, {"robots_for_each_seed": count}), endings)


def compare(trials: Trials) -> list[Row]:
    pooled: dict[str, list[Ending]] = {}
    for (case, _), trial in trials.items():
        pooled.setdefault(case, []).extend(Ending(*each) for each in trial.details)
    return [
        row
        for case, endings in pooled.items()
        for row in rows_of("comparison", case, ALL_SEEDS, figures(CASES[case], endings))
    ]


EXPERIMENT = Experiment(
    about=f"Each method is a kind of simulated robot, behind a real gate with `compare`. A seed is "
    f"{MAIN_ROBOTS} robots for {', '.join(MAIN_CASES)}, and {OTHER_ROBOTS} for the others. Success "
    "is 80% likely in an episode or a second, or 3% if rare. It drifts and is autocorrelated, and "
    "failed episodes are shorter. The verdict is read after every episode or second. "
    "wrong_verdicts and interval_misses are the % of robots in which that ever happened. "
    f"{T_TEST} reads Welch's 95% interval instead, just as often.",
    run=run,
    methods=tuple(CASES),
    seeds=range(20),
    compare=compare,
)
