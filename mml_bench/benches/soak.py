"""Half an hour of each stack of separate processes, while its nodes are killed."""

import sys
from pathlib import Path

from mml_bench.benches.video import OPENCV_CLIPS
from mml_bench.experiment import Experiment, Measured, private_folder, rows_of
from mml_bringup.worlds import ros_problem
from mml_ros.network import keep_off_shared_memory

BENCH = "soak"
SECONDS = 30 * 60
LINES_OF_LOG = 60
HAS_VIDEO = Path(OPENCV_CLIPS, "vtest.avi").is_file()


def run(method: str, seed: int, seconds: float = SECONDS) -> Measured:
    from mml_bench.benches._soaked_stacks import STACKS
    from mml_bench.benches._soaking import Witness, soak

    with private_folder() as folder:
        if method == "supervised":
            keep_off_shared_memory()  # the witness is the robot's driver
        with Witness(folder) as witness:
            metrics = soak(STACKS[method](witness, seed), witness, seconds)
        if metrics["hangs"]:
            print(*witness.log.read_text().splitlines()[-LINES_OF_LOG:], sep="\n", file=sys.stderr)
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about=f"Each stack runs for {SECONDS // 60} minutes while its nodes get SIGKILL in turn. A "
    "hang is a stack that does not do its job again, or does not end, in 5 minutes. "
    "Growth is of the processes that live through a half of that time, after its first fifth. "
    "The stack with tracking plays a video of Debian's opencv-doc, where that is installed.",
    run=run,
    methods=("arbitrate", "actions", *(["tracking"] * HAS_VIDEO), "supervised", "lock-step"),
    seeds=range(1),
    problem=ros_problem,
)
