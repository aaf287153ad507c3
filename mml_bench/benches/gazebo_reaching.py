"""Reaching on the Gazebo iCub, with what the embedded world taught and from scratch."""

from functools import partial

from mml_bench.benches._methods import outcome_metrics, settings_for, success_curve
from mml_bench.benches._transfer import in_both_worlds, learned_in_embedded
from mml_bench.benches.reaching import EPOCHS, OUTCOMES
from mml_bench.experiment import Experiment, Measured, leads_over, rows_of
from mml_bringup.direct import run_direct
from world_bridges.gazebo.availability import problem

BENCH = "gazebo-reaching"
TRANSFER_EPOCHS = 40
SCRATCH_EPOCHS, SCRATCH_EARLY, SCRATCH_FIRST_LATE = 200, 25, 100


def _carried_over(method: str, seed: int) -> dict[str, float]:
    teacher = "mml" if method == "random" else method
    changes = {"learner": "random", "strategy": None} if method == "random" else {}
    training = settings_for(teacher, "reaching", "thesis", seed, epochs=EPOCHS)
    with learned_in_embedded(training) as learned:
        return in_both_worlds(learned, TRANSFER_EPOCHS, OUTCOMES, **changes)


def _from_scratch(seed: int) -> dict[str, float]:
    result = run_direct(
        settings_for("mml", "reaching", "thesis", seed, world="gazebo", epochs=SCRATCH_EPOCHS)
    )
    metrics = outcome_metrics(result, OUTCOMES, SCRATCH_FIRST_LATE, SCRATCH_EARLY)
    metrics["improvement"] = metrics["success"] - metrics["early_success"]
    return metrics | success_curve(result, SCRATCH_EARLY)


def run(method: str, seed: int) -> Measured:
    metrics = _from_scratch(seed) if method == "mml-scratch" else _carried_over(method, seed)
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about=f"Outcomes in % in Gazebo. mml learns for {EPOCHS} epochs in the embedded world, "
    f"and is then run for {TRANSFER_EPOCHS} new ones; random has mml's policy and the same epochs. "
    f"mml-scratch learns in Gazebo alone: epochs {SCRATCH_FIRST_LATE}-{SCRATCH_EPOCHS}, and as "
    f"early_… the first {SCRATCH_EARLY}.",
    run=run,
    methods=("mml", "random", "mml-scratch"),
    other_methods=("default",),
    seeds=range(12),
    compare=partial(leads_over, "random"),
    problem=problem,
)
