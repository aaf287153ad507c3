"""What the reaching loop costs through each interface."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import psutil

from mml_analysis.results import Row
from mml_bringup.direct import run_direct
from mml_bringup.experiment import Experiment, Measured, Trials, rows_of
from mml_bringup.processes import run_processes
from mml_bringup.runs import prepare
from mml_bringup.scenarios import graph_of
from mml_bringup.settings import Settings
from mml_bringup.worlds import ros_problem
from mml_ros.network import private_environment, private_namespace

BENCH = "speed"
EPOCHS = 100
WARM_UP_CYCLES, TIMED_CYCLES = 100, 1000


def _direct(settings: Settings) -> dict[str, float]:
    started = time.perf_counter()
    epochs = run_direct(settings.model_copy(update={"out": None, "epochs": EPOCHS})).epochs
    seconds = time.perf_counter() - started
    cycles = sum(result.steps + 1 for result in epochs)
    return {"ms_per_epoch": 1000 * seconds / EPOCHS, "cycles_per_second": cycles / seconds}


def _one_process(settings: Settings, empty: bool) -> dict[str, float]:
    from mml_bringup.ros_graph import run_nodes
    from mml_ros.lockstep import LockStepNode

    cycle_times: list[float] = []

    class Timed(LockStepNode):
        """With `empty`, it works once and from then on sends those same messages again."""

        has_answered = False

        def answer(self, arrived: list[list[Any]]) -> None:
            if self.get_name() == "world":
                cycle_times.append(time.perf_counter())
            if empty and self.has_answered:
                for codec, publishers in self.outputs:
                    for publisher, message in zip(publishers, codec.messages, strict=True):
                        publisher.publish(message)
            else:
                super().answer(arrived)
                self.has_answered = True

    last = WARM_UP_CYCLES + TIMED_CYCLES
    run_nodes(graph_of(settings), private_namespace(), lambda: len(cycle_times) > last, shell=Timed)
    return {"cycles_per_second": TIMED_CYCLES / (cycle_times[last] - cycle_times[WARM_UP_CYCLES])}


def _processes(settings: Settings) -> dict[str, float]:
    from mml_analysis.tables import read_epochs

    epochs_file = Path(str(settings.output("epochs.csv")))
    stop, largest = Event(), 0
    progress: list[tuple[float, int]] = []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_processes, settings, private_namespace(), stop)
        try:
            while not running.done() and not (progress and progress[-1][1] > TIMED_CYCLES):
                time.sleep(0.25)
                if epochs_file.is_file() and (epochs := read_epochs(epochs_file)):
                    progress.append((time.perf_counter(), sum(e.steps + 1 for e in epochs)))
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if str(settings.out) in child.cmdline():
                        largest = max(largest, child.memory_info().rss)
        finally:
            stop.set()
        running.result()
    (start, first), (end, last) = progress[0], progress[-1]
    return {"cycles_per_second": (last - first) / (end - start), "largest_node_mb": largest / 1e6}


WAYS: dict[str, Any] = {
    "direct": _direct,
    "one-process": partial(_one_process, empty=False),
    "empty-callbacks": partial(_one_process, empty=True),
    "processes": _processes,
}


def run(method: str, seed: int) -> Measured:
    os.environ.update(private_environment())
    with TemporaryDirectory() as folder:
        metrics = WAYS[method](prepare("reaching", seed=seed, epochs=10**9, out=Path(folder)))
    return Measured(rows_of(BENCH, method, seed, metrics), metrics["cycles_per_second"])


def compare(trials: Trials) -> list[Row]:
    return [
        Row(BENCH, method, seed, "share_of_empty_rate", trial.details / empty.details)
        for (method, seed), trial in trials.items()
        if method == "one-process" and (empty := trials.get(("empty-callbacks", seed)))
    ]


EXPERIMENT = Experiment(
    about="Reaching with its defaults, rendering and vision included. A cycle is one step through "
    "every node. empty-callbacks is the same ROS graph, passing the same messages with no work.",
    run=run,
    methods=tuple(WAYS),
    seeds=range(3),
    compare=compare,
    timed=True,
    problem=ros_problem,
)
