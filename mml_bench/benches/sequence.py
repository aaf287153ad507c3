"""Section 3.2.4 of the thesis: learning to grant five modules in a hidden order."""

from collections import deque
from typing import Any

import numpy as np

from mml_analysis.results import CURVE_MARK
from mml_bench.experiment import Experiment, Measured, rows_of
from mml_core.sampling import stream
from mml_manager import Arbiter

MODULES = ("a", "b", "c", "d", "e")
EPOCHS_PER_GOAL = 1000
TIME_LIMIT = 25
CURVE_WIDTH = 50
# A goal counts as learned from the first of 20 epochs in a row of which 18 succeed.
STREAK, NEEDED = 20, 18

# The thesis keeps the weights at one. It does not give its fixed rate: `mml-unregulated` has the
# rate at which regulation starts, and `mml-tuned` the base rate throughout.
OPTIONS: dict[str, dict[str, Any]] = {
    "mml": {"learner": "mml", "alpha": 0.0},
    "mml-unregulated": {"learner": "mml", "alpha": 0.0, "regulation": 0.0, "beta": 0.0025},
    "mml-tuned": {"learner": "mml", "alpha": 0.0, "regulation": 0.0},
}


def _epoch_reward(arbiter: Arbiter, goal: list[str]) -> float:
    everyone = dict.fromkeys(MODULES, 1.0)
    recent: deque[str | None] = deque(maxlen=len(goal))
    for step in range(1, TIME_LIMIT + 1):
        granted = arbiter.grant(everyone)
        # In the thesis a module is selected once, and then stays active.
        if not recent or granted != recent[-1]:
            recent.append(granted)
        if list(recent) == goal:
            return 1 + (TIME_LIMIT - step) / TIME_LIMIT
    return -1.0


def epochs_to_learn(successes: Any) -> int:
    """All of the epochs, if the goal was never learned."""
    learned = np.convolve(successes, np.ones(STREAK), "valid") >= NEEDED
    return int(learned.argmax()) if learned.any() else len(successes)


def _rewards(method: str, seed: int, length: int) -> Any:
    """One row for each of the two goals."""
    rng = stream(seed, f"goals of {length}")
    goals = [rng.permutation(len(MODULES))[:length].tolist() for _ in range(2)]
    # An expert is told the first goal, and cannot follow its change.
    expert = {"best-fixed": {"learner": "fixed", "schedule": goals[0]}}
    options: dict[str, Any] = {**OPTIONS, **expert}.get(method, {"learner": method})
    arbiter = Arbiter(MODULES, seed=seed, **options)
    rewards = []
    for goal in goals:
        for _ in range(EPOCHS_PER_GOAL):
            rewards.append(_epoch_reward(arbiter, [MODULES[number] for number in goal]))
            arbiter.reward(rewards[-1])
            arbiter.end_episode()
    return np.reshape(rewards, (len(goals), EPOCHS_PER_GOAL))


def run(method: str, seed: int) -> Measured:
    rows = []
    for length in (3, 4):
        rewards = _rewards(method, seed, length)
        first, second = rewards > 0
        curve = rewards.reshape(-1, CURVE_WIDTH).mean(axis=1)
        metrics = {
            "success": 100 * first[-100:].mean(),
            "success_after_change": 100 * second[-100:].mean(),
            "epochs_to_learn": epochs_to_learn(first),
            "epochs_to_relearn": epochs_to_learn(second),
            **{f"reward{CURVE_MARK}{CURVE_WIDTH * n}": mean for n, mean in enumerate(curve, 1)},
        }
        rows += rows_of(f"sequence-{length}", method, seed, metrics)
    return Measured(rows)


EXPERIMENT = Experiment(
    about="An epoch succeeds when the hidden order of 3 or 4 modules is granted within 25 steps. "
    "A module may hold its grant for several steps. "
    "The order changes at epoch 1,000. An order that is never learned counts as 1,000 epochs.",
    run=run,
    methods=(*OPTIONS, "random", "round-robin", "best-fixed", "default"),
    seeds=range(100),
    published={
        **{(f"sequence-{n}", "mml", "epochs_to_learn"): 200 for n in (3, 4)},
        **{(f"sequence-{n}", "mml", "epochs_to_relearn"): 500 for n in (3, 4)},
        ("sequence-3", "mml-unregulated", "epochs_to_learn"): 500,
        ("sequence-4", "mml-unregulated", "epochs_to_learn"): 1000,
    },
)
