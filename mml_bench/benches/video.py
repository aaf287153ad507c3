"""A real detector on sites of several real cameras, under one CPU budget."""

import math
import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mml_analysis.results import Row
from mml_bench.benches._video_detectors import detector_from
from mml_bench.benches._video_methods import DELAY, arbitrated, peer
from mml_bench.benches._video_scenes import RATE, SUFFIXES, Scene, clips_in, scenes_of
from mml_bench.benches._video_scores import Judge, Tally, total
from mml_bench.experiment import Experiment, Measured, Trials, rows_of
from mml_core.errors import MmlError
from mml_core.sampling import stream

if TYPE_CHECKING:
    from mml_analysis.page import Section

OPENCV_CLIPS = "/usr/share/doc/opencv-doc/examples/data"
SITES = {
    "fixed": ("fixed",),
    "moving": ("moving",),
    "mixed": ("fixed", "moving"),
    "panned": ("panned",),
    "quiet": ("quiet",),
    "empty": ("empty",),
}
COST = 0.015  # seconds of CPU for one run
COSTS = {"": COST, "_5ms": 0.005, "_35ms": DELAY}
QUALITY = 0.9  # of the F1 that running on every frame gives
INTERVALS = [2 ** (half / 2) for half in range(15)]  # frames between runs, from 1 to 128
THRESHOLDS = (0.0005, 0.002, 0.008, 0.03, 0.1)
PHASES = 8  # over which a throttle is averaged, since it is the yardstick
LEAST_PRESENT = 10  # detections, for a camera to have an F1 of its own
GATED = ("default", "default-untracked", "round-robin")
PEERS = ("throttle", "motion-gate", "throttle-flow", "motion-gate-flow")

Cameras = list[Tally]
Crossing = tuple[Cameras, Cameras]  # at the settings just under the quality, and just over it


def clips_folder() -> Path:
    return Path(os.getenv("MML_CLIPS", OPENCV_CLIPS))


@cache
def _scenes() -> dict[str, Scene]:
    model = os.getenv("MML_DETECTOR")
    detect, scenes = detector_from(Path(model) if model else None), dict[str, Scene]()
    print(f"Running {model or 'HOG'} once on each frame of the clips in {clips_folder()}")
    for clip in clips_in(clips_folder()):
        found = scenes_of(clip, detect)
        kinds = ", ".join(dict.fromkeys(scene.kind for scene in found))
        print(f"  {clip.name}: {kinds or 'left out, as unreadable, tiny or under 1 s'}", flush=True)
        scenes |= {scene.name: scene for scene in found}
    return scenes


@cache
def _judge(scene: str) -> Judge:
    return Judge(_scenes()[scene])


def site_of(kind: str, seed: int) -> list[str]:
    """4 to 6 scenes. One clip serves again only when every other has served."""
    rng, pools = stream(seed, kind), []
    for wanted in SITES[kind]:
        by_clip = defaultdict(list)
        scenes = [scene for scene in _scenes().values() if scene.kind == wanted]
        for number in rng.permutation(len(scenes)):
            by_clip[scenes[number].clip].append(scenes[number].name)
        if not by_clip:
            return []
        pools.append(map(next, cycle([cycle(names) for names in by_clip.values()])))
    return list(islice(map(next, cycle(pools)), int(rng.integers(4, 7))))


@cache
def _peer(scene: str, interval: float, threshold: float = 0.0, flow: bool = False) -> Tally:
    """A peer's cameras do not affect each other, so a scene gives the same on every site."""
    count = 1 if threshold or flow else PHASES
    phases = (stream(0, scene).random() + np.arange(count)) / count
    plays = (peer(_scenes()[scene], interval, phase, threshold, flow) for phase in phases)
    return Tally(*np.mean([_judge(scene).tally(*played) for played in plays], axis=0).tolist())


def crossing(play: Callable[[float], Cameras], wanted: float) -> Crossing | None:
    """Bisects `INTERVALS` for where the F1 reaches `wanted`. None if it never does."""
    played: dict[int, Cameras] = {}
    good, bad = -1, len(INTERVALS)
    while bad - good > 1:
        middle = (good + bad) // 2
        played[middle] = play(INTERVALS[middle])
        good, bad = (middle, bad) if total(played[middle]).f1 >= wanted else (good, middle)
    return (played.get(bad, played[good]), played[good]) if good >= 0 else None


def cores_at(wanted: float, between: Crossing, cost: float) -> float:
    """Read off between the two settings, linearly in the logarithm of CPU."""
    under, over = map(total, between)
    logarithms = [math.log(each.cores(cost)) for each in (under, over)]
    return math.exp(np.interp(wanted, [under.f1, over.f1], logarithms))


def _crossings(method: str, site: list[str], wanted: float) -> list[Crossing]:
    """One for each threshold that a motion gate may be tuned to."""

    def play(threshold: float, interval: float) -> Cameras:
        if method in PEERS:
            return [_peer(scene, interval, threshold, method.endswith("flow")) for scene in site]
        plays = arbitrated([_scenes()[scene] for scene in site], interval, method)
        return [_judge(scene).tally(*played) for scene, played in zip(site, plays, strict=True)]

    thresholds = (0.0, *THRESHOLDS) if method.startswith("motion") else (0.0,)
    return [found for each in thresholds if (found := crossing(partial(play, each), wanted))]


def _measure(method: str, site: list[str]) -> tuple[dict[str, float], list[list[object]]]:
    """The metrics, and each camera's F1 beside that of a throttle with the same CPU."""
    full_rate = total(_peer(scene, 1.0, 0.0, False) for scene in site)
    if not (wanted := QUALITY * full_rate.f1):
        return {}, []
    (yardstick,) = _crossings("throttle", site, wanted)
    if not (crossings := _crossings(method, site, wanted)):
        return {"reaches_90": 0.0}, []
    metrics = {
        f"cpu_at_90{suffix}": min(cores_at(wanted, each, cost) for each in crossings)
        / cores_at(wanted, yardstick, cost)
        for suffix, cost in COSTS.items()
    }
    best = min(crossings, key=lambda each: cores_at(wanted, each, COST))
    ours = total(best[1])
    metrics["cores_a_camera"] = cores_at(wanted, best, COST)
    metrics["own_ms_a_frame"] = 1000 * ours.own_cpu / (ours.seconds * RATE)
    metrics["reaches_90"] = 1.0
    if not method.startswith("default"):
        return metrics, []
    throttles = [_peer(scene, max(1.0, COST * RATE / ours.cores(COST))) for scene in site]
    cameras = zip(site, best[1], throttles, strict=True)
    f1s = [(name, own.f1, other.f1) for name, own, other in cameras if own.present >= LEAST_PRESENT]
    if f1s:
        metrics["least_f1_lead"] = min(own - other for _, own, other in f1s)
    for prefix, tally in {"": ours, "throttle_": total(throttles)}.items():
        if tally.new_things:
            metrics[f"{prefix}delay_s"] = tally.delays / tally.new_things
            metrics[f"{prefix}unreported"] = tally.unreported / tally.new_things
    return metrics, [list(each) for each in f1s]


def run(method: str, seed: int) -> Measured:
    rows, cameras = [], []
    for kind in SITES:
        if site := site_of(kind, seed):
            metrics, f1s = _measure(method, site)
            rows += rows_of(f"video-{kind}", method, seed, metrics)
            cameras += f1s
    if not rows:
        raise MmlError(f"The detector finds nothing in the clips of {clips_folder()}")
    source = [os.getenv("MML_DETECTOR"), *_scenes()]
    return Measured(rows, {"cameras": cameras, "source": source})


def compare(trials: Trials) -> list[Row]:
    """The CPU of `default` over that of the motion gates, on the same site."""
    if len({str(trial.details["source"]) for trial in trials.values()}) > 1:
        raise MmlError("These trials are of different clips or detectors. Use a folder for each")
    rows = [row for trial in trials.values() for row in trial.rows]
    values = {(r.bench, r.method, r.seed, r.metric): r.value for r in rows}
    return [
        row._replace(metric=f"over_{other}{suffix}", value=row.value / theirs)
        for other in ("motion-gate", "motion-gate-flow")
        for suffix in ("", "_35ms")
        for row in rows
        if (row.method, row.metric) == ("default", f"cpu_at_90{suffix}")
        and (theirs := values.get((row.bench, other, row.seed, row.metric)))
    ]


def sections(trials: Trials) -> list["Section"]:
    from mml_analysis.page import Section

    f1s: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for (method, _), trial in trials.items():
        for scene, *pair in trial.details["cameras"] if method.startswith("default") else ():
            f1s[method, scene].append(pair)
    table: list[list[object]] = [["method", "camera", "sites", "F1", "throttle's at equal CPU"]]
    for key, pairs in sorted(f1s.items()):
        table.append([*key, len(pairs), *(f"{f1:.2f}" for f1 in np.mean(pairs, axis=0))])
    return [Section("F1 for each camera", table=table)] if f1s else []


def problem() -> str | None:
    if clips_in(clips_folder()):
        return None
    return (
        f"{clips_folder()} holds no video ({', '.join(SUFFIXES)}). "
        "Give --clips a folder of videos, or install opencv-doc."
    )


EXPERIMENT = Experiment(
    about="Sites of 4 to 6 cameras at 10 Hz, with a detector each. cpu_at_90 is the CPU for 90% "
    "of the F1 of running on every frame, over throttle's, with each method's own CPU and a "
    "detector of 15 ms unless named. Peers are tuned on each site in hindsight, and those with "
    "flow use our memory. least_f1_lead, of the worst camera, and the metrics named throttle_ are "
    "against a throttle with the same CPU.",
    run=run,
    methods=(*GATED, *PEERS),
    seeds=range(10),
    compare=compare,
    sections=sections,
    timed=True,
    problem=problem,
)
