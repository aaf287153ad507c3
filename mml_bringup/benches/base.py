"""`--world base` on the free-running Gazebo rover, against the same epochs in lock-step."""

import sys
from pathlib import Path

import yaml

from mml_analysis.tables import read_epochs
from mml_bringup.benches._methods import settings_for
from mml_bringup.benches._navigation import EPOCHS, OUTCOMES
from mml_bringup.benches._transfer import learned_in_embedded, run_unseen
from mml_bringup.experiment import Experiment, Measured, rows_of
from mml_bringup.stand_ins.hosting import run_beside, stand_in
from mml_bringup.worlds import ros_problem
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.records import STEP_SECONDS, percent
from mml_core.yaml_files import load_yaml
from world_bridges.gazebo.availability import problem

BENCH = "base"
REAL_TIME_EPOCHS = 10
SIMULATED_PACE = {"step_seconds": STEP_SECONDS, "max_speed": 0.4, "max_turn_rate": 1.6}


def run(method: str, seed: int) -> Measured:
    training = settings_for(method, "navigation", "default", seed, epochs=EPOCHS)
    with learned_in_embedded(training) as learned:
        lock_step = run_unseen(learned, "gazebo", REAL_TIME_EPOCHS)
        robot_file, out = (Path(str(learned.strategy)).with_name(n) for n in ("base.yaml", "out"))
        robot_file.write_text(
            yaml.dump(load_yaml(shared_file("config/base.yaml")) | SIMULATED_PACE)
        )
        command = [
            *(sys.executable, "-m", "mml_bringup.cli", "run", "navigation", "--world=base"),
            *(f"--robot={robot_file}", f"--strategy={learned.strategy}", f"--out={out}"),
            *(f"--epochs={REAL_TIME_EPOCHS}", f"--seed={seed}", "--enable-motion"),
        ]
        with stand_in("base", seed, first_epoch=EPOCHS) as (node, base):
            base.rearms = True
            if exit_code := run_beside(node, command):
                raise MmlError(f"The run on the stand-in ended with exit code {exit_code}")
        judged = read_epochs(out / "epochs.csv")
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
