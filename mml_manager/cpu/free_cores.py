"""How many cores are idle, of those that this process may use."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TICKS_IN_A_SECOND = os.sysconf("SC_CLK_TCK")


class Reading(NamedTuple):
    time: float
    idle: dict[str, float]  # seconds, by core
    quotas: dict[Path, tuple[float, float]]  # cores allowed and seconds used, by control group


class FreeCores:
    """The idle time of the cores in its affinity, and at most what its control groups have left."""

    def __init__(self, root: Path = Path("/"), clock: Callable[[], float] = time.monotonic) -> None:
        self._root, self._clock = root, clock
        self._groups = list(self._control_groups())
        self._last = self._read()

    def __call__(self) -> float:
        """On average since the last call."""
        before, now = self._last, self._read()
        self._last, seconds = now, max(now.time - before.time, 1e-6)
        idle = sum(now.idle[core] - before.idle[core] for core in now.idle.keys() & before.idle)
        left = (
            allowed - (used - before.quotas[group][1]) / seconds
            for group, (allowed, used) in now.quotas.items()
            if group in before.quotas
        )
        return max(0.0, min([idle / seconds, *left]))

    def _read(self) -> Reading:
        cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
        lines = (self._root / "proc/stat").read_text().partition("\nintr")[0].splitlines()
        rows = (line.split() for line in lines)
        # Waiting for the disk leaves a core idle too.
        idle = {r[0]: (int(r[4]) + int(r[5])) / TICKS_IN_A_SECOND for r in rows if r[0] in cores}
        quotas = {}
        for limits, accounts in self._groups:
            with suppress(OSError, ValueError):  # this group has no quota
                quotas[limits] = _quota(limits, accounts)
        return Reading(self._clock(), idle, quotas)

    def _control_groups(self) -> Iterator[tuple[Path, Path | None]]:
        """Its own and those above it: the folder of the quota and, in version 1, of the usage."""
        mounts, paths = self._root / "sys/fs/cgroup", {}
        with suppress(OSError):
            for line in (self._root / "proc/self/cgroup").read_text().splitlines():
                _, controllers, path = line.split(":", 2)
                paths.update(dict.fromkeys(controllers.split(","), Path(path.lstrip("/"))))
        own = paths.get("cpu") or paths.get("") or Path()
        for group in (own, *own.parents):
            if "cpu" in paths:
                yield mounts / "cpu" / group, mounts / "cpuacct" / group
            else:
                yield mounts / group, None


def _quota(limits: Path, accounts: Path | None) -> tuple[float, float]:
    if accounts is None:
        quota, period = map(int, (limits / "cpu.max").read_text().split())
        words = (limits / "cpu.stat").read_text().split()
        return quota / period, int(words[words.index("usage_usec") + 1]) / 1e6
    if (quota := int((limits / "cpu.cfs_quota_us").read_text())) < 0:
        raise ValueError("no quota")
    period = int((limits / "cpu.cfs_period_us").read_text())
    return quota / period, int((accounts / "cpuacct.usage").read_text()) / 1e9
