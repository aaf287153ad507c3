"""Deploys what was learned in a simulation on a stand-in robot, as a user would."""

from pathlib import Path
from typing import Any

import yaml

from mml_analysis.tables import read_epochs
from mml_bench.stand_ins.hosting import run_beside, stand_in
from mml_bench.stand_ins.isolation import is_isolated
from mml_bringup.robots import deployment_of
from mml_bringup.settings import Settings
from mml_bringup.worlds import PROBLEM_OF_WORLD
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.records import EpochResult
from mml_core.supervisor import MML
from mml_core.yaml_files import load_yaml


def deployed(
    learned: Settings, world: str, epochs: int, changes: dict[str, Any], **options: Any
) -> tuple[Any, list[EpochResult]]:
    """The stand-in, which knows the truth, and the epochs as the robot judged them."""
    robot_file, out = (Path(str(learned.strategy)).with_name(n) for n in ("robot.yaml", "out"))
    shipped = load_yaml(shared_file(f"config/{deployment_of(world).example}"))
    robot_file.write_text(yaml.dump(shipped | changes))
    command = [
        *(*MML, "run", learned.scenario, f"--world={world}"),
        *(f"--robot={robot_file}", f"--strategy={learned.strategy}", f"--out={out}"),
        *(f"--epochs={epochs}", f"--seed={learned.seed}", "--enable-motion"),
    ]
    with stand_in(world, learned.seed, first_epoch=learned.epochs, **options) as (node, robot):
        robot.rearms = True
        if exit_code := run_beside(node, command):
            raise MmlError(f"The run on the stand-in ended with exit code {exit_code}")
    return robot, read_epochs(out / "epochs.csv")


def icub_problem(bench: str) -> str | None:
    missing = PROBLEM_OF_WORLD["gazebo"]() or PROBLEM_OF_WORLD["yarp"]()
    how = f"Run it as: python -m mml_bench.stand_ins.isolation mml bench {bench}"
    return missing or (None if is_isolated() else how)
