"""Reward that owes nothing to the grants. A learner should find nothing, and stay fair."""

import numpy as np

from mml_bench.experiment import Experiment, Measured, rows_of
from mml_core.sampling import stream
from mml_manager import Arbiter

STEPS = 10_000
MODULES = [f"module {number}" for number in range(7)]
CORRELATIONS = {"white": 0.0, "drifting": 0.95}


def play(method: str, seed: int, correlation: float, steps: int = STEPS) -> dict[str, float]:
    arbiter = Arbiter(MODULES, method, seed, max_wait_factor=None)
    everyone, reward = dict.fromkeys(MODULES, 1.0), 0.0
    for shock in stream(seed, "noise").normal(size=steps).tolist():
        arbiter.grant(everyone)
        reward = correlation * reward + shock
        arbiter.reward(reward)
    shares = np.array(list(arbiter.grants.values())) * len(MODULES) / steps
    return {
        "runs_with_a_finding": 100 * bool(arbiter.learner.findings(MODULES)),
        "share_error": 100 * abs(shares - 1).max(),
    }


def run(method: str, seed: int) -> Measured:
    return Measured(
        [
            row
            for name, correlation in CORRELATIONS.items()
            for row in rows_of(f"noise-{name}", method, seed, play(method, seed, correlation))
        ]
    )


EXPERIMENT = Experiment(
    about=f"Seven modules always ask, for {STEPS} steps with no wait bound. The reward is white "
    "noise, or an AR(1) process with a correlation of 0.95. share_error is how far the most "
    "unequal share of the grants is from a seventh, in % of a seventh.",
    run=run,
    methods=("default",),
    seeds=range(100, 140),
)
