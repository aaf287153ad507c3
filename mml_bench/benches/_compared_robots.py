"""Simulated robots whose true difference between the arms is known, behind a real `Gate`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from mml_core.sampling import stream
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.standing import Standing

MODULES = {name: {"topic": f"/{name}"} for name in ("a", "b")}
CORRELATION = 0.95  # of the conditions, from one episode or second to the next
DRIFT, DRIFT_PERIOD = 0.05, 1500  # of the chance of success; in episodes or seconds


class Robot(NamedTuple):
    """Each episode, or each second, succeeds with a chance, which the learner changes by `gain`."""

    gain: float = 0.0
    chance: float = 0.8
    length: int = 2000  # episodes or seconds
    by_episode: bool = True
    carried: float = 0.0  # the part of the gain that shows only `delay` episodes or seconds later
    delay: int = 1
    has_heavy_tails: bool = False  # a success pays a Pareto number, of infinite variance
    conditions: float = 0.3  # their share in the variance of an episode's luck
    borrowed: float = 0.0  # what the learner adds at once, and takes away `delay` later
    carry_over: float = 0.0  # as the file states it
    turns_at: float = math.inf  # from then on the gain is a loss


class Look(NamedTuple):
    is_learner: bool
    reward: float
    standing: Standing


def luck_of(length: int, share: float, rng: np.random.Generator) -> list[float]:
    """Uniform from 0 to 1, and correlated by conditions that change slowly."""
    start = [CORRELATION * rng.normal()]
    shocks = math.sqrt(1 - CORRELATION**2) * rng.normal(size=length)
    conditions, _ = lfilter([1], [1, -CORRELATION], shocks, zi=start)
    own = math.sqrt(1 - share) * rng.normal(size=length)
    return ndtr(math.sqrt(share) * conditions + own).tolist()


def looks(robot: Robot, seed: int) -> Iterator[Look]:
    """Where the comparison stands after each episode or second. A failed episode is shorter."""
    rng, now = stream(seed, "robot"), 0.0
    keys = {
        "resources": {"gaze": {"output": "/look_at", "modules": MODULES}},
        "reward": {"action": "/goal"} if robot.by_episode else {"topic": "/reward"},
        "compare": {"baseline": "round-robin", "carry_over": robot.carry_over},
        "learner": "round-robin",
        "seed": seed,
    }
    gate = Gate(Config.model_validate(keys), lambda: now)
    assert gate.comparison
    gate.update()
    phase, arms = rng.uniform(0, math.tau), [False] * robot.delay
    for number, luck in enumerate(luck_of(robot.length, robot.conditions, rng)):
        arms.append(gate.comparison.standing().arm == "learner")
        dose = (1 - robot.carried) * arms[-1] + robot.carried * arms[-1 - robot.delay]
        chance = robot.chance * (1 + DRIFT * math.sin(phase + math.tau * number / DRIFT_PERIOD))
        chance += dose * (robot.gain if number < robot.turns_at else -robot.gain)
        chance += robot.borrowed * (arms[-1] - arms[-1 - robot.delay])
        reward = float(luck < chance) * (1 + rng.pareto(1.5) if robot.has_heavy_tails else 1)
        if robot.by_episode:
            now += rng.uniform(30, 120) * (1 if reward else rng.random())
            gate.outcome(reward)
        else:
            now = number + 0.5
            gate.reward(reward)
            now = number + 1.0
            gate.update()
        yield Look(arms[-1], reward, gate.comparison.standing())
