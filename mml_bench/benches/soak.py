"""Half an hour of each stack of separate processes, while its nodes are killed."""

import os
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from mml_bench.experiment import Experiment, Measured, rows_of
from mml_bringup.worlds import ros_problem
from mml_ros.network import keep_off_shared_memory, private_environment

BENCH = "soak"
SECONDS = 30 * 60
EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "pan_tilt"
LINES_OF_LOG = 20


def run(method: str, seed: int, seconds: float = SECONDS) -> Measured:
    import rclpy

    from mml_bench.benches._soaked_stacks import STACKS
    from mml_bench.benches._soaking import Witness, soak
    from mml_ros.spinning import ros_context

    os.environ.update(private_environment())
    if method == "supervised":
        keep_off_shared_memory()  # the witness is the robot's driver
    with (
        TemporaryDirectory() as folder,
        ros_context(),
        closing(Witness(rclpy.create_node("witness"))) as witness,
    ):
        metrics = soak(STACKS[method](witness, Path(folder), seed), witness, seconds)
        for log in sorted(Path(folder).glob("*.log")) if metrics["hangs"] else ():
            print(
                log.name, *log.read_text().splitlines()[-LINES_OF_LOG:], sep="\n", file=sys.stderr
            )
    return Measured(rows_of(BENCH, method, seed, metrics))


def problem() -> str | None:
    return ros_problem() if EXAMPLE.is_dir() else "The soak needs the examples of a checkout"


EXPERIMENT = Experiment(
    about=f"Each stack runs for {SECONDS // 60} minutes while its nodes get SIGKILL in turn. A "
    "hang is a stack that does not do its job again, or does not end, in 5 minutes. "
    "Growth is of the processes that live through a half of that time, after its first fifth.",
    run=run,
    methods=("arbitrate", "supervised", "lock-step"),
    seeds=range(1),
    problem=problem,
)
