"""Four detector processes behind the arbiter on a live graph: CPU, latency and real cores."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
import psutil
from scipy.optimize import linear_sum_assignment

from mml_analysis.results import Row
from mml_bench.benches import video
from mml_bench.benches._video_detectors import detector_from
from mml_bench.benches._video_scenes import clips_in, frames_of
from mml_bench.benches._video_scores import HIT, overlaps
from mml_bench.experiment import Experiment, Measured, Trials, private_folder, rows_of
from mml_core.errors import MmlError
from mml_core.records import Pixels
from scene_memory.detections import Detection

if TYPE_CHECKING:
    from mml_bench.benches._live_site import Heard, Site

CAMERAS, SIZE, RATE = 4, (640, 480), 10
FRAMES, FRAMES_TO_SETTLE = 12 * RATE, 3 * RATE
SECONDS_TO_BE_READ = 0.01  # after a frame, when a consumer takes what it holds
DETECTOR_SECONDS = 0.015, 0.035  # a faster detector is run several times on each frame
STRIDES = (1, 2, 4, 8)  # a throttled detector gets one frame of this many
BUDGETS = (1 / 24, 1 / 12, 1 / 8, 1 / 4)  # as parts of the CPU for every frame
LOADED_BUDGET, KEEP_FREE = 0.3, 0.3
LOADED_RATE, LOADED_SECONDS_TO_SETTLE, LOADED_SECONDS = 15, 4, 8

Curve = Sequence[Sequence[float]]  # all cores, the arbiter's part of them, and F1


class Footage(NamedTuple):
    frames: list[list[bytes]]  # by camera
    truth: list[list[list[Detection]]]  # the detector's answer to each
    detector_seconds: float  # with the repeats
    repeats: int


def model() -> Path | None:
    return Path(os.environ["MML_DETECTOR"]) if os.getenv("MML_DETECTOR") else None


@cache
def _footage(seed: int) -> Footage:
    from mml_bench.benches._live_site import serialised

    detect, frames, truth, seconds = detector_from(model()), [], [], []
    for pictures in _draw_scenes(seed):
        began = time.thread_time()
        truth.append([detect(pixels) for pixels in pictures])
        seconds.append((time.thread_time() - began) / len(pictures))
        frames.append([serialised(pixels) for pixels in pictures])
    repeats = math.ceil(DETECTOR_SECONDS[0] / np.mean(seconds))
    return Footage(frames, truth, repeats * float(np.mean(seconds)), repeats)


def _draw_scenes(seed: int) -> Iterator[list[Pixels]]:
    """A stretch of another clip for each camera, as far as there are clips, played to and fro."""
    random, paths = np.random.default_rng(seed), clips_in(video.clips_folder())
    paths = [paths[n] for n in random.permutation(len(paths))]
    beginnings = (list(islice(frames_of(path), 2 * FRAMES)) for path in paths)
    usable = list(islice((frames for frames in beginnings if len(frames) >= 2 * RATE), CAMERAS))
    if not usable:
        raise MmlError(f"{video.clips_folder()} has no clip of 2 s that can be read")
    for frames in islice(cycle(usable), CAMERAS):
        first = random.integers(max(1, len(frames) - FRAMES))
        yield [cv2.resize(pixels, SIZE) for pixels in frames[first : first + FRAMES]]


@contextmanager
def _site(footage: Footage) -> Iterator["Site"]:
    """On two cores, whatever the machine has."""
    from mml_bench.benches._live_site import Site
    from mml_bench.benches._rig import Rig

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        with private_folder() as folder, Rig(folder) as rig:
            site = Site(rig, CAMERAS)
            site.start_detectors(model(), footage.repeats)
            yield site
    finally:
        os.sched_setaffinity(0, cores)


def _held_f1(heard: Sequence[Sequence["Heard"]], times: np.ndarray, footage: Footage) -> float:
    """Of what a consumer holds just after each frame, against the detector on that frame."""
    from mml_bench.benches._live_site import to_and_fro

    hits = boxes = 0
    for own, truth, frame_times in zip(heard, footage.truth, times, strict=True):
        latest = np.searchsorted([each.sent_at for each in own], frame_times + SECONDS_TO_BE_READ)
        for number, count in enumerate(latest):
            both = (
                own[count - 1].detections() if count else [],
                truth[to_and_fro(number, len(truth))],
            )
            near = overlaps(*([(d.box, d.label) for d in each if d.box] for each in both)) >= HIT
            hits += near[linear_sum_assignment(near, maximize=True)].sum()
            boxes += sum(near.shape)
    if not boxes:
        raise MmlError(f"The detector finds nothing in the clips of {video.clips_folder()}")
    return 2 * hits / boxes


def _measured(
    site: "Site", footage: Footage, ends: Any, paid: list[Any], is_sent: Callable[[int, int], bool]
) -> tuple[dict[str, float], np.ndarray]:
    from mml_bench.benches._live_site import cpu_seconds

    cameras, heard = ends
    site.play(cameras, footage.frames, range(-FRAMES_TO_SETTLE, 0), RATE, is_sent)
    groups = {"cores": [*site.detectors, *paid], "arbiter_cores": paid}
    before = {name: cpu_seconds(group) for name, group in groups.items()}
    times = site.play(cameras, footage.frames, range(FRAMES), RATE, is_sent)
    cores = {n: (cpu_seconds(g) - before[n]) * RATE / FRAMES for n, g in groups.items() if g}
    return {**cores, "f1": _held_f1(heard, times, footage)}, times


def _throttle(seed: int) -> dict[str, dict[str, float]]:
    """The throttle itself is free: the cameras send only the frames that it would pass."""
    footage, results = _footage(seed), {}
    with _site(footage) as site:
        ends = site.connect("detector{}/image", "detector{}/detections")
        for stride in STRIDES:
            is_sent = lambda camera, n, stride=stride: (n + camera) % stride == 0  # noqa: E731
            results[f"1/{stride}"], _ = _measured(site, footage, ends, [], is_sent)
    return results


def _default(seed: int) -> dict[str, dict[str, float]]:
    from mml_bench.benches._live_site import latencies_ms

    footage, results = _footage(seed), {}
    with _site(footage) as site:
        for part in BUDGETS:
            budget = part * footage.detector_seconds * RATE * CAMERAS
            arbiter = site.start_arbiter({"budget": budget}, tracked=True)
            ends = site.connect("camera{}/image", "detector{}/tracked")
            metrics, times = _measured(site, footage, ends, [arbiter], lambda *_: True)
            latencies = latencies_ms(ends[1], times.min())
            results[f"1/{1 / part:g}"] = metrics | {
                "latency_p50_ms": float(np.median(latencies)),
                "latency_p99_ms": float(np.percentile(latencies, 99)),
            }
            site.stop_arbiter()
    return results


def _loaded(seed: int) -> dict[str, dict[str, float]]:
    """Another process takes one of the two cores."""
    from mml_bench.benches._live_site import cpu_seconds

    cases: dict[str, tuple[dict[str, float], dict[str, str]]] = {
        "budget": ({"budget": LOADED_BUDGET}, {}),
        "budget-by-delay": ({"budget": LOADED_BUDGET}, {"cost": "delay"}),
        "keep-free": ({"keep_free": KEEP_FREE}, {}),
    }
    footage, results = _footage(seed), {}
    frames = footage.frames
    with _site(footage) as site:
        site.rig.processes.start("load", [sys.executable, "-c", "while True: pass"])
        for name, (resource, keys) in cases.items():
            site.start_arbiter(resource, tracked=False, **keys)
            cameras, _ = site.connect("camera{}/image", "detector{}/detections")
            site.play(cameras, frames, range(LOADED_SECONDS_TO_SETTLE * LOADED_RATE), LOADED_RATE)
            began, cpu, idle = time.monotonic(), cpu_seconds(site.detectors), _idle_seconds()
            site.play(cameras, frames, range(LOADED_SECONDS * LOADED_RATE), LOADED_RATE)
            seconds = time.monotonic() - began
            results[name] = {
                "detector_cores": (cpu_seconds(site.detectors) - cpu) / seconds,
                "free_cores": (_idle_seconds() - idle) / seconds,
            }
            site.stop_arbiter()
    return results


def _idle_seconds() -> float:
    times = psutil.cpu_times(percpu=True)
    return sum(times[core].idle + times[core].iowait for core in os.sched_getaffinity(0))


def _scaling(seed: int) -> dict[str, dict[str, float]]:
    from mml_bench.benches._live_scaling import CASES, scaling_metrics

    picture = next(_draw_scenes(seed))[0]
    return {name: scaling_metrics(case, picture, seed) for name, case in CASES.items()}


def run(method: str, seed: int) -> Measured:
    parts = {"default": _default, "throttle": _throttle, "scaling": _scaling, "loaded": _loaded}
    results = parts[method](seed)
    if method in ("scaling", "loaded"):
        bench = f"video-live-{method}"
        return Measured([r for n, each in results.items() for r in rows_of(bench, n, seed, each)])
    rows = [r for n, m in results.items() for r in rows_of("video-live", f"{method} {n}", seed, m)]
    curve = sorted((m["cores"], m.get("arbiter_cores", 0.0), m["f1"]) for m in results.values())
    return Measured(rows, {"curve": curve, "detector_seconds": _footage(seed).detector_seconds})


def cores_for(f1: float, curve: Curve, slower: float = 1.0) -> float | None:
    """None if the curve never reaches this F1. If it starts above it, its first point's cores."""
    cores, own, scores = np.transpose(curve)
    cores = own + slower * (cores - own)
    if not (scores >= f1).any():
        return None
    reached = int(np.argmax(scores >= f1))
    span = slice(max(0, reached - 1), reached + 1)
    return float(np.exp(np.interp(f1, scores[span], np.log(cores[span]))))


def compare(trials: Trials) -> list[Row]:
    """Our cores over the throttle's, for 90, 95 and 100% of the F1 that it has on every frame."""
    rows = []
    for seed in (seed for method, seed in trials if method == "default"):
        if ("throttle", seed) in trials:
            ours, peer = (trials[method, seed].details for method in ("default", "throttle"))
            best, seconds = max(f1 for *_, f1 in peer["curve"]), ours["detector_seconds"]
            cases = {f"cpu_at_{percent}": (percent / 100, 1.0) for percent in (90, 95, 100)}
            cases |= {f"cpu_at_90_{1000 * s:g}ms": (0.9, s / seconds) for s in DETECTOR_SECONDS}
            metrics = {"detector_ms": 1000 * seconds}
            for name, (part, slower) in cases.items():
                own, needed = (cores_for(part * best, e["curve"], slower) for e in (ours, peer))
                metrics |= {name: own / needed} if own and needed else {}
            rows += rows_of("video-live-over-throttle", "default", seed, metrics)
    return rows


def problem() -> str | None:
    if model() is None:
        return "Give --detector a neural network's file. Four of HOG need more than two cores."
    return video.problem()


EXPERIMENT = Experiment(
    about="Four detector processes, each with a camera of 640x480 at 10 Hz, on two cores. A "
    "throttle passes 1/N of the frames, and the arbiter has 1/N of the CPU for all frames as its "
    "budget. Cores are the detectors' and the arbiter's. cpu_at_90 is ours over the throttle's, "
    "for 90% of its F1 at the full rate. Under load, the budget and keep_free are 0.3.",
    run=run,
    methods=("default", "throttle", "scaling", "loaded"),
    seeds=range(3),
    compare=compare,
    timed=True,
    problem=problem,
)
