"""Kills a stack's nodes one after another, and notes hangs, leaks and what is left behind."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import psutil

from mml_bench.benches._rig import Rig
from mml_ros.network import free_dead_segments

SECONDS_TO_END = 10.0
SECONDS_BETWEEN_CENSUSES = 2.0
WARM_UP_SHARE = 0.2  # of a half, before sizes count
SEGMENT_LOCK = re.compile(r"(/dev/shm/fastrtps_[0-9a-f]{16})_el")  # of Fast DDS's shared memory


class Size(NamedTuple):
    megabytes: float
    files: int
    threads: int


class Witness(Rig):
    """Remembers every process that this one started."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.cpu_seconds: dict[psutil.Process, float] = {}
        self.segments: set[Path] = set()
        self._earlier = set(psutil.Process().children(recursive=True))
        self.node.create_timer(SECONDS_BETWEEN_CENSUSES, self.census)
        self.callback(self._clear_up)

    def census(self) -> None:
        for process in set(psutil.Process().children(recursive=True)) - self._earlier:
            with suppress(psutil.Error):
                self.cpu_seconds[process] = sum(process.cpu_times()[:2])
                locks = (SEGMENT_LOCK.fullmatch(file.path) for file in process.open_files())
                self.segments.update(Path(lock[1]) for lock in locks if lock)

    def alive(self) -> list[psutil.Process]:
        found = []
        for process in self.cpu_seconds:
            with suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def _clear_up(self) -> None:
        for process in self.alive():
            process.kill()
        self.until(lambda: not self.alive(), SECONDS_TO_END)
        free_dead_segments()


class Stack(ABC):
    victims: Sequence[str]
    seconds_between_kills: float

    @abstractmethod
    def __init__(self, witness: Witness, seed: int) -> None: ...

    @abstractmethod
    def start(self) -> bool:
        """Whether it came to do its job."""

    @abstractmethod
    def survives(self, victim: str) -> bool:
        """Kills a node outright, and waits until the stack does its job again."""

    @abstractmethod
    def stop(self) -> bool:
        """Whether it ended as it should after Ctrl-C."""


def soak(stack: Stack, witness: Witness, seconds: float) -> dict[str, float]:
    """Each half of the time has its own victims, so every node also lives through many deaths."""
    began = time.monotonic()
    working = stack.start()
    recoveries: list[float] = []
    growths = [Size(0.0, 0, 0)]
    for half in range(2):
        start, settled = time.monotonic(), None
        for victim in cycle(stack.victims[half::2]):
            struck = time.monotonic()
            if not working or struck - start >= seconds / 2:
                break
            if settled is None and struck - start >= WARM_UP_SHARE * seconds / 2:
                settled = _sizes(witness)
            witness.census()
            working = stack.survives(victim)
            recoveries.append(time.monotonic() - struck)
            pause = min(stack.seconds_between_kills, seconds / 2)
            witness.wait(struck + pause - time.monotonic())
        growths += [
            Size(*(now - then for now, then in zip(size, settled[process], strict=True)))  # type: ignore[arg-type]
            for process, size in _sizes(witness).items()
            if settled and process in settled
        ]
    witness.census()
    ended = stack.stop()
    lasted = time.monotonic() - began
    witness.until(lambda: not witness.alive(), SECONDS_TO_END)
    megabytes, files, threads = map(max, zip(*growths, strict=True))
    return {
        "minutes": lasted / 60,
        "kills": len(recoveries),
        "hangs": (not working) + (not ended),
        "slowest_recovery_s": max(recoveries, default=0.0),
        "lives_measured": len(growths) - 1,
        "most_growth_mb": megabytes,
        "most_files_gained": files,
        "most_threads_gained": threads,
        "processes_left": len(witness.alive()),
        "shared_memory_left_mb": sum(s.stat().st_size for s in witness.segments if s.exists())
        / 1e6,
        "cores": sum(witness.cpu_seconds.values()) / lasted,
    }


def _sizes(witness: Witness) -> dict[psutil.Process, Size]:
    """Shared memory is left out: a process maps more of its peers' fixed buffers as they cycle."""
    sizes = {}
    for process in witness.alive():
        with suppress(psutil.Error):
            memory = process.memory_info()
            own = (memory.rss - memory.shared) / 1e6
            sizes[process] = Size(own, process.num_fds(), process.num_threads())
    return sizes
