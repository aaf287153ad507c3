"""What a run costs in CPU time, unless its process mostly waits for something else."""

import os
import time
from collections import deque
from contextlib import suppress
from typing import Protocol

RUNS_REMEMBERED = 8
TRANSPORT_SECONDS = 0.003  # of a delay, which are neither the module's work nor its waiting
LEAST_WORK = 0.005  # seconds of CPU; less may be spent on only receiving a frame
SECONDS_BETWEEN_BALANCES = 5.0


class Process(Protocol):
    pid: int

    def cpu_seconds(self) -> float: ...
    def queued_seconds(self) -> float: ...


class LocalProcess:
    """Once the process has ended, its times stand still."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        # As clock_getcpuclockid(3) makes it, which Python lacks. /proc counts in steps of 10 ms.
        self._clock = (~pid << 3) | 2
        self._cpu = 0.0

    def cpu_seconds(self) -> float:
        with suppress(OSError):
            self._cpu = time.clock_gettime(self._clock)
        return self._cpu

    def queued_seconds(self) -> float:
        """How long its threads have been ready to run, with no core to run on."""
        nanoseconds = 0
        with suppress(OSError, IndexError):
            for thread in os.listdir(f"/proc/{self.pid}/task"):  # noqa: PTH208
                file = os.open(f"/proc/{self.pid}/task/{thread}/schedstat", os.O_RDONLY)
                try:
                    nanoseconds += int(os.read(file, 100).split()[1])
                finally:
                    os.close(file)
        return nanoseconds / 1e9


class Meter:
    """Charges a run the CPU time of the module's process, from its input to its answer.

    What the process uses after an answer is added to the next run, up to that run's own cost.
    A process that neither computes nor queues for a core during most of a delay is waiting, as for
    a GPU. Its CPU time would set it no limit, so it is charged its delay.

    Args:
        always: Charge CPU time even if it waits.
    """

    def __init__(self, process: Process, always: bool = False) -> None:
        self.process = process
        self.waits = False
        self.uncharged_cores = 0.0
        self._always = always
        self._waiting: deque[bool] = deque(maxlen=RUNS_REMEMBERED)
        self._cpu_at_end, self._queued_at_end = process.cpu_seconds(), process.queued_seconds()
        self._uncharged = 0.0
        self._balanced_at: float | None = None

    def reading(self) -> float:
        return self.process.cpu_seconds()

    def cost(self, reading_at_start: float, delay: float, now: float) -> float:
        """Of a run that has just been answered, after this delay."""
        working, cost = self._close(reading_at_start, now)
        before, self._queued_at_end = self._queued_at_end, self.process.queued_seconds()
        queued = max(0.0, self._queued_at_end - before)
        self._waiting.append(delay - TRANSPORT_SECONDS > 2 * (working + queued))
        # A busy arbiter hears some answers late, so it takes most runs to call a process waiting.
        share = sum(self._waiting) / len(self._waiting)
        self.waits = not self._always and share >= (0.5 if self.waits else 0.75)
        return delay if self.waits else cost

    def cost_of_silence(self, reading_at_start: float, seconds: float, now: float) -> float | None:
        """Of a run that was given up after so long. None if it may be waiting, or still at work."""
        working = self.reading() - max(reading_at_start, self._cpu_at_end)
        computes = self._waiting or self._always or working >= LEAST_WORK
        queued = self.process.queued_seconds()
        is_busy = working + queued - self._queued_at_end > seconds / 2
        if self.waits or is_busy or not computes:
            return None
        self._queued_at_end = queued
        return self._close(reading_at_start, now)[1]

    def _close(self, reading_at_start: float, now: float) -> tuple[float, float]:
        began = max(reading_at_start, self._cpu_at_end)
        between, self._cpu_at_end = began - self._cpu_at_end, self.reading()
        working = self._cpu_at_end - began
        if self._balanced_at is None:  # it has been loading its model
            self._balanced_at = now
            return working, working
        self._uncharged += max(0.0, between - working)
        if (seconds := now - self._balanced_at) >= SECONDS_BETWEEN_BALANCES:
            self.uncharged_cores = self._uncharged / seconds
            self._uncharged, self._balanced_at = 0.0, now
        return working, working + min(between, working)
