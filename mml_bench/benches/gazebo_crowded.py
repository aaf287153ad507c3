"""Reaching with 20 useless modules, learned from scratch on the Gazebo iCub."""

from functools import partial

from mml_bench.benches._methods import outcome_metrics, settings_for, success_curve
from mml_bench.benches.reaching import OUTCOMES
from mml_bench.experiment import Experiment, Measured, leads_over, rows_of
from mml_bringup.direct import run_direct
from world_bridges.gazebo.availability import problem

BENCH = "gazebo-crowded"
EPOCHS, EARLY, FIRST_LATE = 80, 20, 40


def run(method: str, seed: int) -> Measured:
    settings = settings_for(method, "crowded", "default", seed, world="gazebo", epochs=EPOCHS)
    result = run_direct(settings)
    metrics = outcome_metrics(result, OUTCOMES, FIRST_LATE, EARLY) | success_curve(result, EARLY)
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about=f"Outcomes in % of epochs {FIRST_LATE}-{EPOCHS} of `crowded` in Gazebo, and as early_… "
    f"of the first {EARLY}, with the default policy and memory.",
    run=run,
    methods=("default", "round-robin"),
    seeds=range(8),
    compare=partial(leads_over, "round-robin"),
    problem=problem,
)
