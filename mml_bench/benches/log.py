"""What the arbiter's log costs: CPU while it is written, disk over a week, and its report."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from mml_bench.experiment import Experiment, Measured, private_folder, rows_of
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.recorder import Recorder
from mml_ros.log.reader import Log

MODULES = ("people", "markers", "floor", "doors", "faces", "signs", "dock", "cables")
TASKS = ("navigate", "dock", "talk")
SECONDS_OF_A_GOAL = 40
WEEK = 7 * 24 * 3600
DECISIONS_A_SECOND = {"cpu": 100, "week": 2, "busy-week": 100}
LIVE_SECONDS = 120  # long enough for one file to be finished
SECONDS_BETWEEN_SUMMARIES = 0.5  # as in the node


class Robot:
    """Eight modules share a gaze. Their activities and hints are noise, which does not compress.

    It has a reward each second, and a goal every 40 s, which fails more often if `floor` is stale.
    """

    def __init__(self, rate: int, seed: int) -> None:
        modules: dict[str, dict] = {name: {"topic": f"/{name}"} for name in MODULES}
        modules["floor"]["max_wait"] = 12 / rate
        gaze = {"output": "/look_at", "period": 1 / rate, "modules": modules}
        keys = {"resources": {"gaze": gaze}, "learner": "random", "seed": seed}
        self.now, self._rate, self._rng = 0.0, rate, np.random.default_rng(seed)
        self.gate = Gate(Config.model_validate(keys), lambda: self.now)

    def steps(self, seconds: float) -> Iterator[int]:
        gate, rng, stale = self.gate, self._rng, 0
        for step in range(round(seconds * self._rate)):
            self.now = step / self._rate
            drawn = rng.random((2, len(MODULES))).tolist()
            requests, hints = (dict(zip(MODULES, each, strict=True)) for each in drawn)
            stale = 0 if gate.step("gaze", requests, hints, {}) == "floor" else stale + 1
            if step % self._rate == 0:
                gate.reward(0.01 * rng.random())
            if (step + 1) % (SECONDS_OF_A_GOAL * self._rate) == 0:
                gate.outcome(-1.0 if rng.random() < 0.04 * stale else 1.0)
                gate.set_task(TASKS[rng.integers(len(TASKS))])
            yield step


def cores_used(folder: Path | None, seed: int, seconds: float) -> float:
    """Of all threads, in real time, since code that runs seldom finds the caches cold."""
    rate = DECISIONS_A_SECOND["cpu"]
    robot = Robot(rate, seed)
    with Recorder(robot.gate, folder, live=True) if folder else nullcontext() as recorder:
        began, used = time.monotonic(), time.process_time()
        for step in robot.steps(seconds):
            if recorder and step % round(SECONDS_BETWEEN_SUMMARIES * rate) == 0:
                recorder.sum_up()
            time.sleep(max(0.0, began + robot.now - time.monotonic()))
        return (time.process_time() - used) / seconds


def megabytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.iterdir()) / 1e6


def week_metrics(folder: Path, rate: int, seed: int, seconds: float) -> dict[str, float]:
    from mml_analysis.log_report.digest import Digest
    from mml_analysis.log_report.report import write_report

    robot, log, report = Robot(rate, seed), folder / "log", folder / "report"
    with Recorder(robot.gate, log):
        sizes = [megabytes_in(log) for step in robot.steps(seconds) if step % 2000 == 0]
    report.mkdir()
    began, used = time.monotonic(), time.process_time()
    digest = Digest(Log(log))
    write_report(digest, report)
    return {
        "largest_mb": max(*sizes, megabytes_in(log)),
        "days_summed_up": digest.seconds / 86400,
        "days_in_detail": (digest.end - (digest.thinned_until or digest.start)) / 86400,
        "report_seconds": time.monotonic() - began,
        "report_cpu_seconds": time.process_time() - used,
        "report_mb": megabytes_in(report),
    }


def run(method: str, seed: int, seconds: float | None = None) -> Measured:
    with private_folder() as folder:
        if method == "cpu":
            without = cores_used(None, seed, seconds or LIVE_SECONDS)
            logged = cores_used(folder / "log", seed, seconds or LIVE_SECONDS)
            metrics = {"gate_percent": 100 * without, "log_percent": 100 * (logged - without)}
        else:
            metrics = week_metrics(folder, DECISIONS_A_SECOND[method], seed, seconds or WEEK)
    return Measured(rows_of("log-cpu" if method == "cpu" else "log-week", method, seed, metrics))


EXPERIMENT = Experiment(
    about="The share of a core that a gate takes at 100 decisions a second, and what its log adds. "
    "Then a simulated week at 2 decisions a second, or 100 in the busy one: the log's largest "
    "size, the days that it still covers, and the time and size of its report.",
    run=run,
    methods=("cpu", "week"),
    other_methods=("busy-week",),
    seeds=range(1),
    timed=True,
)
