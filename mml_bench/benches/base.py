"""`--world base` on the free-running Gazebo rover, against the same epochs in lock-step."""

from mml_bench.benches._methods import settings_for
from mml_bench.benches._navigation import EPOCHS, OUTCOMES
from mml_bench.benches._stand_ins import deployed
from mml_bench.benches._transfer import learned_in_embedded, run_unseen
from mml_bench.experiment import Experiment, Measured, rows_of
from mml_bringup.worlds import ros_problem
from mml_core.records import STEP_SECONDS, percent
from world_bridges.gazebo.availability import problem

BENCH = "base"
REAL_TIME_EPOCHS = 10
SIMULATED_PACE = {"step_seconds": STEP_SECONDS, "max_speed": 0.4, "max_turn_rate": 1.6}


def run(method: str, seed: int) -> Measured:
    training = settings_for(method, "navigation", "default", seed, epochs=EPOCHS)
    with learned_in_embedded(training) as learned:
        lock_step = run_unseen(learned, "gazebo", REAL_TIME_EPOCHS)
        base, judged = deployed(learned, "base", REAL_TIME_EPOCHS, SIMULATED_PACE)
    metrics = {
        **{
            outcome: 100 * base.outcomes.count(outcome) / len(base.outcomes) for outcome in OUTCOMES
        },
        "judged_success": percent(judged),
        "lock_step_success": lock_step.percent(),
        "safety_stops": base.faults,
    }
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about=f"True outcomes in % of {REAL_TIME_EPOCHS} new epochs in real time, after {EPOCHS} in "
    "the embedded world. judged_success is what the robot's own monitor said.",
    run=run,
    methods=("default", "round-robin"),
    seeds=range(2),
    timed=True,
    problem=lambda: problem() or ros_problem(),
)
