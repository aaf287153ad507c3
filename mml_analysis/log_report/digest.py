"""Boils a log of any length down to what its report shows."""

from collections.abc import Collection
from itertools import groupby, pairwise

import numpy as np

from mml_core.errors import MmlError
from mml_ros.log.files import THINNED
from mml_ros.log.reader import Log
from mml_ros.log.records import (
    SECONDS_BEFORE_A_FAILURE,
    Earnings,
    Failure,
    Grant,
    Trouble,
    Usage,
    Verdict,
)
from mml_ros.log.tables import Table, field, from_table, joined, merged

PARTS = 30  # of the running time, for the course of each rate
MOST_FAILURE_ROWS = 200_000
MOST_VERDICTS = 50_000


class Digest:
    """Reads the log twice: first for its course in time, and then for the rest.

    Raises:
        MmlError: If the log has no records.
    """

    def __init__(self, log: Log) -> None:
        self.log = log
        by_file = {file: log.tables_of(file, [Earnings])[Earnings] for file in log.files}
        self._spans = {file: (t[0].min(), t[0].max()) for file, t in by_file.items() if t.size}
        for (first, (_, end)), (second, (start, _)) in pairwise(self._spans.items()):
            if start < end:  # the time of one log never goes back
                log.problems.report(
                    f"{second.name} begins before {first.name} ends, so they seem to be of two "
                    "arbiters. Their figures are mixed. Keep each log in a folder of its own."
                )
        earnings = joined(Earnings, by_file.values())
        self.earnings = earnings[:, np.argsort(earnings[0], kind="stable")]
        seconds = field(Earnings, self.earnings, "seconds")
        self.seconds = float(seconds.sum())
        if not earnings.size:
            cause = "nothing in it can be read" if log.problems else "it has no records yet"
            raise MmlError(f"There is nothing to report of {log.path}: {cause}")
        self.start, self.end = float(self.earnings[0, 0] - seconds[0]), float(self.earnings[0, -1])
        thinned = (end for f, (_, end) in self._spans.items() if log.files[f].state == THINNED)
        self.thinned_until = max(thinned, default=None)
        # The robot may have been off for most of the time, so parts are of its running time.
        ends = seconds.cumsum().searchsorted(np.arange(1, PARTS) * self.seconds / PARTS)
        self._read(self.earnings[0, ends.clip(max=len(seconds) - 1)])

    def usage(self, over: Collection[str]) -> list[Usage]:
        """Of the whole log, with the rows added up that differ only in these fields."""
        return from_table(Usage, merged(Usage, self._usage, over=over), self.log.names)

    def course_of_usage(self) -> list[Usage]:
        """Each row's `time` is the number of its part, from 0 to `PARTS` - 1."""
        return from_table(Usage, merged(Usage, self._usage, 1, ["arm", "max_wait"]), self.log.names)

    def grants_before(self, time: float) -> list[Grant]:
        """Empty if they were thinned."""
        files = list(self._spans)
        since = time - SECONDS_BEFORE_A_FAILURE
        # A file's grants may be older than its first summary, but not than the file before.
        after = [-np.inf, *(end for _, end in self._spans.values())]
        near = (f for f, t in zip(files, after, strict=False) if t <= time)
        for file in (wanted := [f for f in near if self._spans[f][1] >= since]):
            if file not in self._grants:
                self._grants[file] = self.log.tables_of(file, [Grant])[Grant]
        table = joined(Grant, (self._grants[file] for file in wanted))
        return from_table(Grant, table[:, (table[0] >= since) & (table[0] <= time)], self.log.names)

    def _read(self, ends: Table) -> None:
        usage, troubles, names = [], [], self.log.names
        failures, verdicts = joined(Failure, []), joined(Verdict, [])
        for tables in self.log.tables([Usage, Trouble, Failure, Verdict]):
            tables[Usage][0] = ends.searchsorted(tables[Usage][0])
            usage.append(merged(Usage, tables[Usage], 1))
            troubles.append(merged(Trouble, tables[Trouble], 60))
            failures = joined(Failure, [failures, tables[Failure]])[:, -MOST_FAILURE_ROWS:]
            verdicts = joined(Verdict, [verdicts, tables[Verdict]])[:, -MOST_VERDICTS:]
        self._usage = merged(Usage, joined(Usage, usage), 1)
        self._grants: dict[object, Table] = {}
        self.troubles = from_table(Trouble, joined(Trouble, troubles), names)
        self.verdicts = from_table(Verdict, verdicts, names)
        rows = from_table(Failure, failures, names)
        self.failures = [list(each) for _, each in groupby(rows, lambda row: row[:2])]
