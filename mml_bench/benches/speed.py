"""What each feature costs through each interface, on small and on large inputs."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from mml_bench.benches import _timed_commands, _timed_library
from mml_bench.experiment import Experiment, Measured, private_folder, rows_of
from mml_bringup.worlds import ros_problem

BENCH = "speed"
GROUPS: dict[str, Callable[[int, Path], Iterator[_timed_library.Case]]] = {
    "library": _timed_library.cases,
    "runners": partial(_timed_commands.runners, ["6 modules", "1280x960"]),
    "many-modules": partial(_timed_commands.runners, ["20 modules", "200 modules"]),
    "commands": _timed_commands.commands,
    "long": partial(_timed_commands.run_and_its_bag, 10 * _timed_commands.USUAL_EPOCHS),
}


def run(method: str, seed: int) -> Measured:
    with private_folder() as folder:
        cases = list(GROUPS[method](seed, folder))
    return Measured([row for case, found in cases for row in rows_of(BENCH, case, seed, found)])


EXPERIMENT = Experiment(
    about="Every case has a fresh process. Times are for one step, or for one whole command; "
    "peer_ratio is CPU time over that of the peer in brackets, and peak_mb is of the largest "
    "process. The runners' steps are reaching's under round-robin, rendering and vision included.",
    run=run,
    methods=tuple(GROUPS),
    seeds=range(1),
    timed=True,
    problem=ros_problem,
)
