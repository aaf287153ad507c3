"""How far what-if on a probed recording is from what-if on one that has every answer."""

import time
from array import array
from collections.abc import Collection
from contextlib import closing
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import cv2
import numpy as np

from mml_analysis.comparison import ModuleRow
from mml_analysis.moments import Claim
from mml_bench.benches._video_detectors import detector_from
from mml_bench.benches.bags import VIDEO
from mml_bench.experiment import Experiment, Measured, private_folder, rows_of
from mml_bringup.worlds import ros_problem
from mml_manager.gate.config import Config
from mml_manager.gate.probes import Probes
from mml_manager.recordings import COST, NOTES, PREFIX, SENT, written_notes
from mml_replay.budgeted_run import FootageRun
from mml_replay.footage import Footage
from mml_replay.plans import BASELINES, plan_for
from mml_replay.played_gate import ROUND_ROBIN, PlayedGate
from mml_replay.recorded_nodes import Look
from mml_ros.bags.writer import BagWriter
from scene_memory.flow import Pixels
from world_bridges.bag.reader import Bag

BENCH = "whatif"
FRAMES, PERIOD, SHRINK = 400, 0.1, 2
BANDS = {"far": (0.0, 0.42), "mid": (0.25, 0.72), "near": (0.58, 1.0)}
SHARES_OF_RUNS = (0.04, 0.06, 0.08, 0.11, 0.15)  # that the budget pays for, one for each seed
NUDGE = 1.03  # of the budget, so that other frames are granted
VARIANTS = ("default", *BASELINES)

Run = tuple[int, str]  # frame and module


@cache
def _video() -> tuple[list[Pixels], dict[Run, Look]]:
    """Small grey frames, and what a people detector finds in each band of each."""
    video, detect = cv2.VideoCapture(str(VIDEO)), detector_from(None)
    frames, looks = list[Any](), {}
    for number in range(FRAMES):
        pixels = video.read()[1]
        grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
        frames.append(cv2.resize(grey, None, None, 1 / SHRINK, 1 / SHRINK, cv2.INTER_AREA))
        for name, band in BANDS.items():
            top, bottom = (int(share * len(pixels)) for share in band)
            began, found = time.process_time(), detect(pixels[top:bottom])
            cost = time.process_time() - began
            boxes = (np.add(each.box or (), [0, top, 0, top]) / SHRINK for each in found)
            moved = [each._replace(box=tuple(box)) for each, box in zip(found, boxes, strict=True)]
            looks[number, name] = Look([], min(cost, PERIOD / 2), cost, moved)
    return frames, looks


def _config(budget: float) -> Config:
    modules = {
        name: {
            "input": "/image",
            "output": f"/{name}/in",
            "done": f"/{name}",
            "tracked": f"/{name}/t",
        }
        for name in BANDS
    }
    return Config.model_validate({"resources": {"cpu": {"budget": budget, "modules": modules}}})


def _probed(budget: float) -> set[Run]:
    """The runs that an arbiter which records would make with this much room."""
    gate: PlayedGate = PlayedGate(_config(budget), {"cpu": Probes(lambda: gate.time)}, ROUND_ROBIN)
    looks, runs = _video()[1], set[Run]()
    for number in range(FRAMES):
        gate.show({}, number * PERIOD)
        offers = {Claim("cpu", n): (lambda look=looks[number, n]: look) for n in BANDS}
        runs |= {(number, claim.module) for claim in gate.play(offers, (number + 1) * PERIOD)[0]}
    return runs


def _write(folder: Path, budget: float, runs: Collection[Run]) -> Path:
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import Image
    from std_msgs.msg import Float64, Header
    from visualization_msgs.msg import Marker, MarkerArray

    from mml_ros.codecs import to_stamp

    (frames, looks), messages = _video(), list[tuple[float, str, Any]]()
    for number, grey in enumerate(frames):
        now, (height, width) = number * PERIOD, grey.shape
        header = Header(stamp=to_stamp(now))
        image = Image(header=header, height=height, width=width, step=width, encoding="mono8")
        image.data = array("B", grey.tobytes())
        messages.append((now, "/image", image))
        for name in (name for name in BANDS if (number, name) in runs):
            look, answer = looks[number, name], MarkerArray()
            for left, top, right, bottom in (each.box for each in look.detections if each.box):
                marker = Marker(header=header, type=Marker.CUBE)
                marker.pose.position.x, marker.pose.position.y = (
                    (left + right) / 2,
                    (top + bottom) / 2,
                )
                marker.scale.x, marker.scale.y = right - left, bottom - top
                answer.markers.append(marker)
            messages += [
                (now, f"/{name}{SENT}", header),
                (now + look.seconds, f"/{name}", answer),
                (now + look.seconds, f"/{name}{COST}", Float64(data=look.cost)),
            ]
    with closing(BagWriter(folder, {NOTES: written_notes(_config(budget), "/arbiter")})) as bag:
        channel = cache(bag.add_topic)
        for now, topic, message in sorted(messages, key=lambda each: each[0]):
            kind = f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
            bag.write(channel(PREFIX + topic, kind), round(now * 1e9), serialize_message(message))
    return folder


def _what_if(path: Path, variant: str) -> tuple[list[ModuleRow], bool]:
    """Each module's figures, and whether what-if would refuse to give them."""
    with Bag(path) as bag:
        footage = Footage(bag)
        plan = plan_for(footage, None, variant, None)
        run = FootageRun(footage.steps(plan.sources.values()), plan.sources, footage.radius, plan)
        rows = run.score_modules()
        sum(run.play())
        return rows(), run.too_sparse() is not None


def _recall(rows: list[ModuleRow]) -> float:
    return 100 * sum(row.found for row in rows) / sum(row.things for row in rows)


def _budget(seed: int) -> float:
    every_run = sum(look.cost for look in _video()[1].values()) / (FRAMES * PERIOD)
    return SHARES_OF_RUNS[seed % len(SHARES_OF_RUNS)] * every_run


@cache
def _true_recalls(budget: float) -> list[float]:
    with private_folder() as folder:
        whole = _write(folder / "bag", budget, _video()[1])
        return [_recall(_what_if(whole, variant)[0]) for variant in VARIANTS]


def run(method: str, seed: int) -> Measured:
    budget = _budget(seed)
    with private_folder() as folder:
        if method == "every-run":
            bag = _write(folder / "bag", budget * NUDGE, _video()[1])
        else:
            bag = _write(folder / "bag", budget, _probed(budget * float(method.split("-")[1])))
        found, refused = zip(*(_what_if(bag, variant) for variant in VARIANTS), strict=True)
    refused = tuple(own or refused[VARIANTS.index(ROUND_ROBIN)] for own in refused)
    truths = _true_recalls(budget)
    errors = [_recall(rows) - truth for rows, truth in zip(found, truths, strict=True)]
    metrics = {
        "true_recall": fmean(truths),
        "error": fmean(errors),
        "largest_error": max(map(abs, errors)),
        "error_of_lead": abs(errors[0] - errors[1]),
        "refused": 100 * fmean(refused),
    }
    return Measured(rows_of(BENCH, method, seed, metrics))


def _problem() -> str | None:
    return ros_problem() or (None if VIDEO.is_file() else f"{VIDEO} is missing: install opencv-doc")


EXPERIMENT = Experiment(
    about="Three people detectors share a budget on 40 s of video. An error is in points of "
    "recall: what-if on a bag with the runs that --probe would make, less what-if on a bag with "
    "every run. The lead is the default learner's over round robin. The method every-run shows "
    "the noise: it has every run too, and a budget that is 3% higher.",
    run=run,
    methods=("probe-1", "probe-2", "probe-4", "every-run"),
    seeds=range(len(SHARES_OF_RUNS)),
    problem=_problem,
)
