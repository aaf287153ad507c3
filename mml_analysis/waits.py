"""How long each module asked without being granted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mml_analysis.moments import Claim, Moment

STARVED_SECONDS = 20.0


class WaitRow(NamedTuple):
    """Times are in seconds."""

    resource: str
    module: str
    steps_asking: int
    grants: int
    waits: int
    mean_wait: float
    longest_wait: float
    starved: int


@dataclass
class _Tally:
    asking: int = 0
    granted: int = 0
    waits: int = 0
    waited: float = 0.0
    longest: float = 0.0
    starved: int = 0

    def end_wait(self, seconds: float) -> None:
        self.waits += 1
        self.waited += seconds
        self.longest = max(self.longest, seconds)
        self.starved += seconds > STARVED_SECONDS


class Waits:
    """A wait ends with a grant, when the request lapses, or with the recording."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        self._tallies = {claim: _Tally() for claim in claims}
        self._since: dict[Claim, float] = {}
        self._now = 0.0

    def add(self, moment: Moment) -> None:
        self._now, before, self._since = moment.time, self._since, {}
        for claim in moment.asking:
            self._tallies[claim].asking += 1
            if claim not in moment.granted:
                self._since[claim] = before.pop(claim, self._now)
        for claim in moment.granted:
            self._tallies[claim].granted += 1
        for claim, since in before.items():
            self._tallies[claim].end_wait(self._now - since)

    def rows(self) -> list[WaitRow]:
        rows = []
        for claim, so_far in self._tallies.items():
            tally = replace(so_far)
            if self._since.get(claim, self._now) < self._now:
                tally.end_wait(self._now - self._since[claim])
            seconds = round(tally.waited / max(1, tally.waits), 3), round(tally.longest, 3)
            rows.append(
                WaitRow(*claim, tally.asking, tally.granted, tally.waits, *seconds, tally.starved)
            )
        return rows
