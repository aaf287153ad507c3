"""The arbiter's own cost for each frame, by cameras, boxes and the size of frames."""

from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from mml_bench.benches._live_site import Site, latencies_ms, markers_of, serialised
from mml_bench.benches._rig import Rig
from mml_bench.experiment import private_folder
from mml_core.records import Pixels
from scene_memory.detections import Detection

SECONDS_TO_SETTLE, SECONDS = 1, 4
COST, RUNS_A_SECOND = 0.025, 2
PAN_FRAMES, PAN_PIXELS = 20, 2


class Case(NamedTuple):
    cameras: int
    boxes: int  # for each camera
    size: tuple[int, int] = (640, 480)
    rate: int = 10
    jpeg: bool = False


CASES = {
    "1-camera": Case(1, 10),
    "4-cameras": Case(4, 10),
    "16-cameras": Case(16, 10),
    "50-boxes": Case(1, 50),
    "200-boxes": Case(1, 200),
    "720p-30hz": Case(1, 10, (1280, 720), 30),
    "720p-30hz-jpeg": Case(1, 10, (1280, 720), 30, jpeg=True),
}


def scaling_metrics(case: Case, picture: Pixels, seed: int) -> dict[str, float]:
    """The camera pans over a picture, so that every box moves in every frame."""
    width, height = case.size
    wide = cv2.resize(picture, (width + PAN_FRAMES * PAN_PIXELS, height))
    crops = (wide[:, left : left + width] for left in range(0, PAN_FRAMES * PAN_PIXELS, PAN_PIXELS))
    frames = [[serialised(crop, case.jpeg) for crop in crops]] * case.cameras
    corners = np.random.default_rng(seed).uniform(0.1, 0.8, (case.boxes, 2)) * case.size
    boxes = (Detection((x, y, x + 0.06 * width, y + 0.1 * height)) for x, y in corners)
    answer = serialize_message(markers_of(boxes, Header()))

    def reply(publisher: Any, frame: bytes) -> None:
        publisher.publish(answer[:8] + frame[4:12] + answer[16:])

    with private_folder() as folder, Rig(folder) as rig:
        site = Site(rig, case.cameras, CompressedImage if case.jpeg else Image)
        for name in site.names:
            replies = partial(
                reply, rig.node.create_publisher(MarkerArray, f"{name}/detections", 10)
            )
            rig.node.create_subscription(site.kind, f"{name}/image", replies, 10, raw=True)
        budget = {"budget": COST * RUNS_A_SECOND * case.cameras}
        arbiter = site.start_arbiter(budget, tracked=True, cost=COST)
        cameras, heard = site.connect("camera{}/image", "detector{}/tracked")
        site.play(cameras, frames, range(-SECONDS_TO_SETTLE * case.rate, 0), case.rate)
        before = arbiter.cpu_seconds()
        times = site.play(cameras, frames, range(SECONDS * case.rate), case.rate)
        cpu = arbiter.cpu_seconds() - before
        rig.wait(0.2)
    latencies = latencies_ms(heard, times.min())
    return {
        "cpu_ms_a_frame": 1000 * cpu / times.size,
        "latency_p50_ms": float(np.median(latencies)),
        "latency_p99_ms": float(np.percentile(latencies, 99)),
        "frames_tracked": len(latencies) / times.size,
        "boxes_tracked": float(np.mean([len(each.detections()) for each in heard[0][-10:]])),
    }
