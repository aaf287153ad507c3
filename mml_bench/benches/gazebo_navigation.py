"""The Gazebo rover, with what it learned in the embedded world, against random driving."""

from contextlib import nullcontext
from functools import partial

from mml_bench.benches._methods import settings_for
from mml_bench.benches._navigation import EPOCHS, OUTCOMES
from mml_bench.benches._transfer import in_both_worlds, learned_in_embedded
from mml_bench.experiment import Experiment, Measured, leads_over, rows_of
from world_bridges.gazebo.availability import problem

BENCH = "gazebo-navigation"
TRANSFER_EPOCHS = 50
SETTINGS = {  # each method's learner, policy and memory
    "default": ("default", "default", "default"),
    "mml": ("mml", "thesis", "thesis"),
    "random": ("round-robin", "random", "thesis"),
    "round-robin": ("round-robin", "default", "default"),
}


def run(method: str, seed: int) -> Measured:
    learner, policy, memory = SETTINGS[method]
    training = settings_for(learner, "navigation", policy, seed, epochs=EPOCHS, memory=memory)
    with (nullcontext if method == "random" else learned_in_embedded)(training) as learned:
        metrics = in_both_worlds(learned, TRANSFER_EPOCHS, OUTCOMES)
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about=f"Outcomes in % of {TRANSFER_EPOCHS} new epochs in Gazebo, after {EPOCHS} in the "
    "embedded world. mml has the thesis's policy and memory, and random drives at random.",
    run=run,
    methods=("default", "mml", "random"),
    other_methods=("round-robin",),
    seeds=range(2),
    compare=partial(leads_over, "random"),
    problem=problem,
)
