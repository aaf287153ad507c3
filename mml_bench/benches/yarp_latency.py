"""How long a camera's frame takes through YARP and the bridge, with the stand-in iCub running."""

import time
from contextlib import closing
from threading import Thread
from typing import Any

import numpy as np

from mml_bench.benches._stand_ins import icub_problem
from mml_bench.experiment import Experiment, Measured, rows_of
from mml_bench.stand_ins.hosting import stand_in
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.yaml_files import load_yaml
from world_bridges.yarp.settings import ICubSettings

BENCH = "yarp-latency"
PORT, RATE, FRAMES, WARM_UP = "/bench/camera", 30, 600, 90


def _send_frames() -> None:
    import yarp

    from world_bridges.yarp.streams import yarp_image

    rgb = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    with closing(yarp.BufferedPortImageRgb()) as port:
        port.open(PORT)
        start = time.monotonic()
        for number in range(WARM_UP + FRAMES):
            time.sleep(max(0.0, start + number / RATE - time.monotonic()))
            port.prepare().copy(yarp_image(rgb))
            port.setEnvelope(yarp.Stamp(number, time.time()))
            port.write()


def run(method: str, seed: int) -> Measured:
    import rclpy
    from sensor_msgs.msg import Image

    from mml_ros.codecs import from_stamp

    times: list[tuple[float, float]] = []  # when each frame was sent, and when published

    def note(image: Any, info: Any) -> None:
        times.append((from_stamp(image.header.stamp), info["source_timestamp"] / 1e9))

    settings = ICubSettings(**load_yaml(shared_file("config/icub.yaml")), camera=PORT)
    with stand_in("yarp", seed) as (node, _):
        from world_bridges.yarp.icub import YarpICub

        node.create_subscription(Image, "left_camera/image_raw", note, RATE)
        with closing(YarpICub(node, settings, may_move=False)):
            sender = Thread(target=_send_frames, daemon=True)
            sender.start()
            while sender.is_alive():  # the events executor does not give a message's info
                rclpy.spin_once(node, timeout_sec=0.1)
    if len(times) < FRAMES:
        raise MmlError(f"Only {len(times)} of {WARM_UP + FRAMES} frames came through")
    sent, published = np.transpose(times[-FRAMES:])
    p50, p99 = np.percentile(1000 * (published - sent), (50, 99))
    metrics = {"p50_ms": p50, "p99_ms": p99, "rate_hz": (FRAMES - 1) / (sent[-1] - sent[0])}
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about="From the camera's write of a 320x240 frame to its publication on ROS, so with YARP's "
    f"own transport. {FRAMES} frames at {RATE} Hz.",
    run=run,
    methods=("bridge",),
    seeds=range(3),
    timed=True,
    problem=lambda: icub_problem(BENCH),
)
