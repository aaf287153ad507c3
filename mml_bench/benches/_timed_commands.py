"""The speed bench's commands, timed from outside as a user would start them."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

from mml_analysis.tables import read_epochs
from mml_bench.benches._timed_library import ENDLESS, Case
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.supervisor import MML, Supervisor, tied

DIRECT_RUN = (*MML, "run", "--runner", "direct", "--seed")
SECONDS_WATCHED, SECONDS_FOR_AN_EPOCH = 2.0, 120.0
USUAL_EPOCHS = 500
SIZES = {
    "6 modules": {},
    "1280x960": {"image_width": 1280},
    "20 modules": {"useless_modules": 14},
    "200 modules": {"useless_modules": 194},
}
TOO_MANY_PROCESSES = "200 modules"  # they would take 13 GB
# A small process in between, since a child's peak memory starts at its parent's size.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
tied = ["setpriv", "--pdeathsig", "TERM", *sys.argv[1:]]
subprocess.run(tied, stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([used.ru_utime + used.ru_stime, time.perf_counter() - began, used.ru_maxrss * 1024])
"""
LIBRARY_RUN = """
from mml_bringup.direct import Settings, run_direct
run_direct(Settings(scenario="reaching", seed={}, epochs={}, parameters={}))
"""
PLAIN_READING = """
import sys, rosbags.rosbag2
with rosbags.rosbag2.Reader(sys.argv[1]) as bag:
    sum(1 for _ in bag.messages())
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_bytes: float

    def beside(self, peer: "Cost") -> dict[str, float]:
        return {
            "cpu_ms": 1e3 * self.cpu,
            "peer_ratio": self.cpu / peer.cpu,
            "peak_mb": self.peak_bytes / 1e6,
            "wall_ms": 1e3 * self.wall,
        }


def cost_of(*command: object) -> Cost:
    watched = [sys.executable, "-S", "-c", STOPWATCH, *map(str, command)]
    return Cost(*json.loads(subprocess.check_output(tied(watched))))


def _after_next_epoch(run: psutil.Process, epochs: Path) -> tuple[float, float, int]:
    """The CPU time of all its processes, the time and the steps done."""

    def size() -> int:
        return epochs.stat().st_size if epochs.is_file() else 0

    before, deadline = size(), time.monotonic() + SECONDS_FOR_AN_EPOCH
    while size() == before or not (done := read_epochs(epochs)):
        if run.status() == psutil.STATUS_ZOMBIE or time.monotonic() > deadline:
            raise MmlError(f"No epoch came of the run in {epochs.parent}")
        time.sleep(0.005)
    cpu = sum(sum(process.cpu_times()[:2]) for process in (run, *run.children(recursive=True)))
    return cpu, time.perf_counter(), sum(result.steps + 1 for result in done)


def _running(command: Sequence[object], out: Path) -> tuple[Cost, float]:
    """What a step costs, and the seconds until the first epoch has ended."""
    started = time.perf_counter()
    with closing(Supervisor(signal.SIGINT, stdout=subprocess.DEVNULL)) as supervisor:
        run = psutil.Process(supervisor.start("run", command).pid)
        first = _after_next_epoch(run, out / "epochs.csv")
        time.sleep(SECONDS_WATCHED)
        last = _after_next_epoch(run, out / "epochs.csv")
        largest = max(process.memory_info().rss for process in (run, *run.children(recursive=True)))
    cpu, wall, steps = (late - early for late, early in zip(last, first, strict=True))
    return Cost(cpu / steps, wall / steps, largest), first[1] - started


def runners(sizes: Sequence[str], seed: int, folder: Path) -> Iterator[Case]:
    settings = {"learner": "round-robin", "seed": seed, "epochs": ENDLESS}
    for number, size in enumerate(sizes):
        file, parameters = folder / f"{number}.yaml", SIZES[size]
        file.write_text(
            yaml.safe_dump({"scenario": "reaching", "parameters": parameters, **settings})
        )
        ways = ["direct", "ros", *["processes"] * (size != TOO_MANY_PROCESSES)]
        ways += ["launch"] if shutil.which("ros2") and not parameters else []
        costs = {}
        for way in ways:
            out = folder / f"{number}-{way}"
            command = [*MML, "run", file, "--runner", way, "--out", out]
            if way == "launch":
                launch_file = shared_file("launch/reaching_while_interacting.launch.py")
                arguments = (f"{key}:={value}" for key, value in {**settings, "out": out}.items())
                command = ["ros2", "launch", "--noninteractive", launch_file, *arguments]
            costs[way], start = _running(command, out)
            yield (
                f"{way}, {size} (direct)",
                {**costs[way].beside(costs["direct"]), "start_s": start},
            )


def commands(seed: int, folder: Path) -> Iterator[Case]:
    least = cost_of(sys.executable, "-c", "import typer")
    yield "mml --help (importing typer)", cost_of(*MML, "--help").beside(least)
    file = folder / "many.yaml"
    file.write_text(yaml.safe_dump({"scenario": "reaching", "parameters": SIZES["200 modules"]}))
    called = cost_of(
        sys.executable, "-c", LIBRARY_RUN.format(seed, USUAL_EPOCHS, SIZES["200 modules"])
    )
    many = cost_of(*DIRECT_RUN, seed, file, "--out", folder / "many")
    yield f"mml run, {USUAL_EPOCHS} epochs, 200 modules (library)", many.beside(called)
    yield from run_and_its_bag(USUAL_EPOCHS, seed, folder)


def run_and_its_bag(epochs: int, seed: int, folder: Path) -> Iterator[Case]:
    reaching = (*DIRECT_RUN, seed, "reaching", "--epochs", epochs)
    bag, out = folder / str(epochs) / "bag", folder / f"out-{epochs}"
    called = cost_of(sys.executable, "-c", LIBRARY_RUN.format(seed, epochs, {}))
    plain = cost_of(*reaching, "--out", out / "run")
    yield f"mml run, {epochs} epochs (library)", plain.beside(called)
    recorded = cost_of(*reaching, "--record", "--out", bag.parent)
    yield f"mml run --record, {epochs} epochs (without)", recorded.beside(plain)
    yield _beside_reading(f"{epochs} epochs", "info", bag)
    for name in ("replay", "learn"):
        yield _beside_reading(f"{epochs} epochs", name, bag, "--out", out / name)
    # What-if is sound only where grants do not move the camera. These epochs are longer.
    rover = ("navigation", "--epochs", epochs // 10, "--record", "--out", out / "rover")
    cost_of(*DIRECT_RUN, seed, *rover)
    options = ("--learner", "round-robin", "--out", out / "whatif")
    yield _beside_reading(f"{epochs // 10} epochs", "whatif", out / "rover/bag", *options)


def _beside_reading(length: str, name: str, bag: Path, *options: object) -> Case:
    reading = cost_of(sys.executable, "-c", PLAIN_READING, bag)
    cost = cost_of(*MML, name, bag, *options)
    return f"mml {name}, {length} (rosbags reading)", cost.beside(reading)
