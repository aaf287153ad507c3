"""Times the arbiter's node as a process: frames through it, and its cost at rest."""

import os
import subprocess
import sys
import tempfile
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
import yaml
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image

from mml_bringup.processes import node_environment
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.interrupts import stop_requests
from mml_ros.network import private_environment
from mml_ros.spinning import ros_context, spin

FRAMES = 150
SECONDS_BETWEEN_FRAMES = 0.01
SECONDS_UNTIL_LOST = 1.0
SECONDS_TO_START = 60.0
SECONDS_AT_REST = 6.0
PATHS = ("relay", "exclusive", "budgeted")
GATES = {
    "exclusive": {"output": "exclusive/out", "modules": {"camera": {"topic": "exclusive/in"}}},
    "budgeted": {
        "budget": 1.0,
        "modules": {"detector": {"input": "budgeted/in", "output": "budgeted/out", "cost": 0.001}},
    },
}


@contextmanager
def private_node() -> Iterator[tuple[Node, Callable[[Callable[[], Any], float], bool]]]:
    """A node, and a function that spins it until a condition holds or some seconds have passed."""
    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, private_environment() | node_environment() | {"ROS_HOME": home}),
        ros_context(),
    ):
        node, executor = Node("bench"), EventsExecutor()
        executor.add_node(node)

        def spin_until(condition: Callable[[], Any], seconds: float) -> bool:
            deadline = time.monotonic() + seconds
            while not condition() and time.monotonic() < deadline:
                executor.spin_once(timeout_sec=min(seconds, 0.1))
            return bool(condition())

        try:
            yield node, spin_until
        finally:
            executor.shutdown()
            node.destroy_node()


@contextmanager
def running(arguments: Sequence[str]) -> Iterator[psutil.Process]:
    with subprocess.Popen([sys.executable, "-m", *arguments], stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def arbiter(file: Path, *ros_args: str) -> Any:
    return running(["mml_bringup.cli", "arbitrate", str(file), "--", "--ros-args", *ros_args])


def frame_metrics() -> dict[str, float]:
    """Frames of 640x480 take turns along each path, from this process and back to it."""
    frame = serialize_message(Image(height=480, width=640, data=array("B", bytes(640 * 480 * 3))))
    arrivals: dict[str, list[float]] = {path: [] for path in PATHS}
    with private_node() as (node, spin_until), ExitStack() as processes:
        file = Path(os.environ["ROS_HOME"]) / "gates.yaml"
        file.write_text(yaml.safe_dump({"arbiter": {"ros__parameters": {"resources": GATES}}}))
        processes.enter_context(arbiter(file))
        processes.enter_context(running([__name__]))
        senders = {path: node.create_publisher(Image, f"{path}/in", 10) for path in PATHS}
        for path, times in arrivals.items():
            note = lambda _, times=times: times.append(time.perf_counter())  # noqa: E731
            node.create_subscription(Image, f"{path}/out", note, 10, raw=True)

        def trip(path: str) -> float:
            spin_until(lambda: False, SECONDS_BETWEEN_FRAMES)
            arrivals[path].clear()
            sent = time.perf_counter()
            senders[path].publish(frame)
            arrived = spin_until(lambda: arrivals[path], SECONDS_UNTIL_LOST)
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


def idle_metrics() -> dict[str, float]:
    """With config/arbiter.yaml, on the wall clock and on a /clock of 1 kHz."""
    file = shared_file("config/arbiter.yaml")
    with private_node() as (node, spin_until), ExitStack() as processes:
        ticks, tick = node.create_publisher(Clock, "/clock", qos_profile_sensor_data), Clock()

        def send_tick() -> None:
            tick.clock.sec, tick.clock.nanosec = divmod(time.monotonic_ns(), 10**9)
            ticks.publish(tick)

        simulated = arbiter(file, "-p", "use_sim_time:=true", "-r", "__ns:=/simulated")
        arbiters = {
            "idle_percent": processes.enter_context(arbiter(file)),
            "idle_percent_with_1khz_clock": processes.enter_context(simulated),
        }
        if not spin_until(lambda: node.count_publishers("/diagnostics") == 2, SECONDS_TO_START):
            raise MmlError("The arbiter did not start")
        node.create_timer(0.001, send_tick)
        spin_until(lambda: False, 2.0)
        for process in arbiters.values():
            process.cpu_percent()
        spin_until(lambda: False, SECONDS_AT_REST)
        return {metric: process.cpu_percent() for metric, process in arbiters.items()}


def bare_relay() -> None:
    """The least that rclpy can do: undecoded bytes, on its fastest executor."""
    with stop_requests() as stop, ros_context():
        node = Node("relay")
        out = node.create_publisher(Image, "relay/out", 10)
        node.create_subscription(Image, "relay/in", lambda data: out.publish(data), 10, raw=True)
        spin([node], stop.is_set)


if __name__ == "__main__":
    bare_relay()
