"""Follows who asked, who was granted and what came of it, into CSV files.

What it keeps for the report is bounded, however long the recording.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from mml_analysis.failures import FailureLog
from mml_analysis.moments import Claim, Moment
from mml_analysis.tables import table_writer
from mml_analysis.waits import WaitRow, Waits

MOST_BINS = 600


@dataclass
class Bin:
    """A stretch of steps: one column of the report's timelines."""

    time: float
    steps: int = 0
    reward: float = 0.0
    grants: Counter[Claim] = field(default_factory=Counter)
    oldest: dict[int, int] = field(default_factory=dict)  # the greatest age, by source

    def absorb(self, later: "Bin") -> "Bin":
        self.steps += later.steps
        self.reward += later.reward
        self.grants += later.grants
        for source, age in later.oldest.items():
            self.oldest[source] = max(age, self.oldest.get(source, 0))
        return self


class AttentionLog:
    """`claims` are in the order of the memory's inputs."""

    def __init__(self, folder: Path, claims: Sequence[Claim]) -> None:
        self.folder, self.claims, self.sources = folder, claims, [claim.module for claim in claims]
        self.steps = 0
        self.seconds = 0.0
        self.outcomes: Counter[str] = Counter()
        self.bins: list[Bin] = []
        self.waits = Waits(claims)
        self._steps_in_a_bin = 1
        self._open = ExitStack()
        self._grant, self._entry, self._reward, failure = (
            self._open.enter_context(table_writer(folder / name, ["step", "time", *columns]))
            for name, columns in {
                "grants.csv": ["resource", "module"],
                "memory.csv": ["id", "module", "age", "x", "y", "z"],
                "rewards.csv": ["epoch", "reward", "outcome"],
                "failures.csv": FailureLog.COLUMNS,
            }.items()
        )
        self.failures = FailureLog(folder, failure)

    def add(self, moment: Moment) -> None:
        step, time, epoch = self.steps, round(moment.time, 6), self.outcomes.total()
        if step % self._steps_in_a_bin == 0:
            self._start_bin(time)
        latest = self.bins[-1]
        latest.steps += 1
        for claim in moment.granted:
            self._grant((step, time, *claim))
            latest.grants[claim] += 1
        for thing in moment.memory:
            self._entry((step, time, thing.id, self.sources[thing.source], thing.age, *thing[:3]))
            if thing.age > latest.oldest.get(thing.source, -1):
                latest.oldest[thing.source] = thing.age
        if moment.reward or moment.outcome:
            self._reward((step, time, epoch, moment.reward, moment.outcome))
            latest.reward += moment.reward
        if moment.outcome:
            self.outcomes[moment.outcome] += 1
        self.waits.add(moment)
        self.failures.add(step, epoch, moment)
        self.steps, self.seconds = step + 1, time

    def close(self) -> None:
        self._open.close()
        with table_writer(self.folder / "waits.csv", WaitRow._fields) as write:
            for row in self.waits.rows():
                write(row)

    def _start_bin(self, time: float) -> None:
        if len(self.bins) == MOST_BINS:
            self.bins = list(map(Bin.absorb, self.bins[::2], self.bins[1::2]))
            self._steps_in_a_bin *= 2
        self.bins.append(Bin(time))
