"""What recording and replay cost, and what a strategy learned offline is worth."""

import io
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2

from mml_bench.benches._timed_commands import cost_of
from mml_bench.benches._transfer import run_unseen
from mml_bench.benches.video import OPENCV_CLIPS
from mml_bench.experiment import Experiment, Measured, leads_over, private_folder, rows_of
from mml_bringup import runners
from mml_bringup.direct import open_loop, run_direct
from mml_bringup.recording import recorded_settings
from mml_bringup.runs import prepare
from mml_bringup.scenarios import describe, graph_of
from mml_bringup.settings import Settings
from mml_bringup.worlds import ros_problem
from mml_core.records import STEP_SECONDS
from mml_core.supervisor import MML
from mml_replay.budgeted_run import FootageRun
from mml_replay.footage import Footage
from mml_replay.offline import OfflineFit
from mml_replay.plans import plan_for
from mml_replay.recorded_run import RecordedRun, steps_in
from mml_replay.replay import Replay
from mml_replay.session import analyse, write_report
from world_bridges.bag.reader import Bag

VIDEO = Path(OPENCV_CLIPS, "vtest.avi")
BENCH = "bags"
RECORDED_EPOCHS, LIVE_EPOCHS, TIMED_EPOCHS = 200, 50, 500
HOUR = round(3600 / STEP_SECONDS)

Metrics = dict[str, float]
Way = Callable[[int, Path], Metrics]


def _live(seed: int, folder: Path, **how: object) -> Metrics:
    """On the layouts that follow the recorded ones, with a policy that starts afresh."""
    recorded = Settings(scenario="crowded", seed=seed, epochs=RECORDED_EPOCHS)
    return {"success": run_unseen(recorded, "embedded", LIVE_EPOCHS, **how).percent()}


def _offline(seed: int, folder: Path) -> Metrics:
    run_direct(
        prepare(
            "crowded",
            seed=seed,
            out=folder,
            learner="round-robin",
            epochs=RECORDED_EPOCHS,
            record=True,
        )
    )
    fit = OfflineFit()
    with Bag(folder) as bag:
        fit.learn_from(bag)
    fit.arbiter.save(folder / "offline.json")
    return _live(seed, folder, strategy=folder / "offline.json")


def _run_cost(settings: Settings, runner: str) -> tuple[float, float]:
    before = os.times()
    runners.run(settings, runner)
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[:4]) - sum(before[:4])


def _recording(runner: str, seed: int, folder: Path) -> Metrics:
    """Off, on, on, off, so that a drift of the machine cancels. Starting and closing count."""
    wall, cpu = [0.0, 0.0], [0.0, 0.0]
    for number, record in enumerate((False, True, True, False)):
        out = folder / str(number)
        settings = prepare("reaching", seed=seed, epochs=TIMED_EPOCHS, out=out, record=record)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, cpu_seconds = fresh.submit(_run_cost, settings, runner).result()
        wall[record] += seconds
        cpu[record] += cpu_seconds
    return {
        "slowdown_percent": 100 * (wall[1] / wall[0] - 1),
        "extra_cpu_percent": 100 * (cpu[1] / cpu[0] - 1),
    }


def _cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _replay_cost(replay: Replay, folder: Path, alone: Callable[[], float]) -> Metrics:
    import mml_analysis.attention_report  # noqa: F401 - loading Matplotlib is no part of drawing

    began = time.process_time()
    log = analyse(replay, replay.moments(), folder)
    replayed = time.process_time() - began
    drawn = _cpu_seconds(lambda: write_report(folder, "", [], log))
    least = alone()
    return {
        "times_real_time": log.seconds / replayed,
        "cost_ratio": replayed / least,
        "cost_ratio_with_report": (replayed + drawn) / least,
        "report_mb": (folder / "report.html").stat().st_size / 1e6,
    }


def _recorded(scenario: str, seed: int, steps: int, folder: Path) -> Path:
    with open_loop(prepare(scenario, seed=seed, epochs=10**9, out=folder, record=True)) as loop:
        for _ in range(steps):
            loop.step()
    return folder


def _replay_run(scenario: str, seed: int, folder: Path) -> Metrics:
    path = _recorded(scenario, seed, HOUR, folder / "run")
    with Bag(path) as bag, recorded_settings(bag) as settings:
        assert settings
        modules = Replay(steps_in(bag), graph_of(settings), describe(settings).module_names)
        alone = _cpu_seconds(lambda: sum(modules.play()))
        metrics = _replay_cost(RecordedRun(bag, settings), folder, lambda: alone)
        plain = RecordedRun(bag, settings.model_copy(update={"learner": "round-robin"}))
        unlearned = _cpu_seconds(lambda: analyse(plain, plain.moments(), folder))
    return {**metrics, "cost_ratio_round_robin": unlearned / alone}


def _replay_video(seed: int, folder: Path) -> Metrics:
    cv2.setNumThreads(0)
    with Bag(VIDEO) as bag:
        footage = Footage(bag)
        plan = plan_for(footage, None, None, None)
        run = FootageRun(footage.steps(plan.sources.values()), plan.sources, footage.radius, plan)
        reading = _cpu_seconds(lambda: sum(step.frame.pixels.size for step in footage.steps([])))
        return _replay_cost(run, folder, lambda: reading + run.modules.busy_seconds)


def _peak_mb(bag: Path) -> float:
    return cost_of(*MML, "replay", bag, "--out", bag / "replay").peak_bytes / 1e6


def _memory(seed: int, folder: Path) -> Metrics:
    short, long = (
        _peak_mb(_recorded("reaching", seed, steps, folder / str(steps)))
        for steps in (HOUR // 2, 5 * HOUR)
    )
    return {"peak_mb": short, "peak_mb_ten_times_as_long": long}


WAYS: dict[str, Way] = {
    "offline": _offline,
    "round-robin": partial(_live, learner="round-robin"),
    "default": _live,
    "record": partial(_recording, "ros"),
    "replay-reaching": partial(_replay_run, "reaching"),
    "replay-navigation": partial(_replay_run, "navigation"),
    **({"replay-video": _replay_video} if VIDEO.is_file() else {}),
    "memory": _memory,
}
OTHER_WAYS: dict[str, Way] = {
    "record-direct": partial(_recording, "direct"),
    "record-processes": partial(_recording, "processes"),
}


def run(method: str, seed: int) -> Measured:
    with private_folder() as folder, redirect_stdout(io.StringIO()):
        metrics = {**WAYS, **OTHER_WAYS}[method](seed, folder)
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about=f"Success is over {LIVE_EPOCHS} live epochs of crowded: offline starts from "
    f"{RECORDED_EPOCHS} recorded round-robin epochs, and default from nothing. A cost ratio is "
    "replay with its CSV files over reading, decoding and the modules alone, for an hour of a "
    "scenario or for Debian's opencv-doc video where that is installed.",
    run=run,
    methods=tuple(WAYS),
    other_methods=tuple(OTHER_WAYS),
    seeds=range(5),
    compare=partial(leads_over, "round-robin", metric="lead_over_round_robin"),
    timed=True,
    problem=ros_problem,
)
