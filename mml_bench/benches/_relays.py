"""Times the arbiter's node as a process: frames through it, and its cost at rest."""

import time
from array import array
from pathlib import Path

import numpy as np
import psutil
import yaml
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image

from mml_bench.benches._rig import Rig
from mml_bench.experiment import private_folder
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.interrupts import stop_requests
from mml_core.supervisor import MML, PYTHON
from mml_ros.spinning import ros_node, spin

FRAMES = 150
SECONDS_BETWEEN_FRAMES = 0.01
SECONDS_UNTIL_LOST = 1.0
SECONDS_TO_START = 60.0
SECONDS_AT_REST = 6.0
PATHS = ("relay", "exclusive", "budgeted")
RESOURCES = {
    "exclusive": {"output": "exclusive/out", "modules": {"camera": {"topic": "exclusive/in"}}},
    "budgeted": {
        "budget": 1.0,
        "modules": {"detector": {"input": "budgeted/in", "output": "budgeted/out", "cost": 0.001}},
    },
}


def start_arbiter(rig: Rig, name: str, file: Path, *ros_args: str) -> psutil.Process:
    command = [*MML, "arbitrate", file, "--", "--ros-args", *ros_args]
    return psutil.Process(rig.processes.start(name, command).pid)


def frame_metrics() -> dict[str, float]:
    """Frames of 640x480 take turns along each path, from this process and back to it."""
    frame = serialize_message(Image(height=480, width=640, data=array("B", bytes(640 * 480 * 3))))
    arrivals: dict[str, list[float]] = {path: [] for path in PATHS}
    with private_folder() as folder, Rig(folder) as rig:
        file = folder / "arbiter.yaml"
        file.write_text(yaml.safe_dump({"arbiter": {"ros__parameters": {"resources": RESOURCES}}}))
        start_arbiter(rig, "arbiter", file)
        rig.processes.start("relay", [*PYTHON, __name__])
        senders = {path: rig.node.create_publisher(Image, f"{path}/in", 10) for path in PATHS}
        for path, times in arrivals.items():
            note = lambda _, times=times: times.append(time.perf_counter())  # noqa: E731
            rig.node.create_subscription(Image, f"{path}/out", note, 10, raw=True)

        def trip(path: str) -> float:
            rig.wait(SECONDS_BETWEEN_FRAMES)
            arrivals[path].clear()
            sent = time.perf_counter()
            senders[path].publish(frame)
            arrived = rig.until(lambda: arrivals[path], SECONDS_UNTIL_LOST)
            return arrivals[path][0] - sent if arrived else np.nan

        deadline = time.monotonic() + SECONDS_TO_START
        while np.isnan([trip(path) for path in PATHS * 3]).any():
            if time.monotonic() > deadline:
                raise MmlError("The arbiter or the bare relay did not start")
        trips = 1000 * np.array([[trip(path) for path in PATHS] for _ in range(FRAMES)])
    medians = dict(zip(PATHS, np.nanmedian(trips, axis=0), strict=True))
    return {
        **{f"{path}_ms": median for path, median in medians.items()},
        **{f"{path}_over_relay": medians[path] / medians["relay"] for path in PATHS[1:]},
        "frames_lost": np.isnan(trips[:, 1:]).sum(),
    }


def start_metrics() -> dict[str, float]:
    """From the start of its process until the first command has passed, with no lock."""
    with private_folder() as folder, Rig(folder) as rig:
        file, relayed = folder / "arbiter.yaml", list[bytes]()
        file.write_text(yaml.safe_dump({"arbiter": {"ros__parameters": {"resources": RESOURCES}}}))
        sender = rig.node.create_publisher(Image, "exclusive/in", 10)
        rig.node.create_timer(SECONDS_BETWEEN_FRAMES, lambda: sender.publish(Image()))
        rig.node.create_subscription(Image, "exclusive/out", relayed.append, 10, raw=True)
        began, arbiter = time.perf_counter(), start_arbiter(rig, "arbiter", file)
        if not rig.until(lambda: relayed, SECONDS_TO_START):
            raise MmlError("The arbiter did not start")
        return {"start_s": time.perf_counter() - began, "start_cpu_s": sum(arbiter.cpu_times()[:2])}


def idle_metrics() -> dict[str, float]:
    """With config/arbiter.yaml, on the wall clock and on a /clock of 1 kHz."""
    file = shared_file("config/arbiter.yaml")
    with private_folder() as folder, Rig(folder) as rig:
        ticks, tick = rig.node.create_publisher(Clock, "/clock", qos_profile_sensor_data), Clock()

        def send_tick() -> None:
            tick.clock.sec, tick.clock.nanosec = divmod(time.monotonic_ns(), 10**9)
            ticks.publish(tick)

        simulated = ("-p", "use_sim_time:=true", "-r", "__ns:=/simulated")
        arbiters = {
            "idle_percent": start_arbiter(rig, "plain", file),
            "idle_percent_with_1khz_clock": start_arbiter(rig, "simulated", file, *simulated),
        }
        if not rig.until(lambda: rig.node.count_publishers("/diagnostics") == 2, SECONDS_TO_START):
            raise MmlError("The arbiter did not start")
        rig.node.create_timer(0.001, send_tick)
        rig.wait(2.0)
        for process in arbiters.values():
            process.cpu_percent()
        rig.wait(SECONDS_AT_REST)
        return {metric: process.cpu_percent() for metric, process in arbiters.items()}


def bare_relay() -> None:
    """The least that rclpy can do: undecoded bytes, on its fastest executor."""
    with stop_requests() as stop, ros_node("relay") as node:
        out = node.create_publisher(Image, "relay/out", 10)
        node.create_subscription(Image, "relay/in", lambda data: out.publish(data), 10, raw=True)
        spin([node], stop.is_set)


if __name__ == "__main__":
    bare_relay()
