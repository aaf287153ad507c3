"""A gate on a recording's clock, where each run lasts and costs what its look says."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

from mml_analysis.moments import Claim
from mml_core.records import Frame
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.resource import Adviser
from mml_replay.recorded_nodes import Look
from scene_memory.picture import reduced

SLACK = 1e-9  # so that rounding never leaves the clock just short of what is due
NO_LIMIT = 1e9
ROUND_ROBIN, THROTTLE = "round-robin", "throttle"

Work = Callable[[], Look] | None  # None for an input that the module did not get in the recording


class _RecordedCost:
    """A meter that gives the cost of the look that has just ended."""

    def __init__(self) -> None:
        self.latest = 0.0

    def reading(self) -> float:
        return 0.0

    def cost(self, reading_at_start: float, delay: float, now: float) -> float:
        return self.latest

    def cost_of_silence(self, reading_at_start: float, seconds: float, now: float) -> None:
        return None


class _Throttle:
    """Drops each module's inputs down to a rate of its own, as a node in front of each would.

    That is its stated rate, or else what an equal share of the budget buys. No budget paces it.
    """

    def __init__(self, config: Config, rates: Mapping[str, float]) -> None:
        self._resources: Any = config.resources
        self._rates = rates
        self._due: dict[Claim, float] = {}
        self._passed: dict[Claim, tuple[float, float]] = {}  # when it was due, and when it went

    def passes(self, claim: Claim, now: float) -> bool:
        if self._resources[claim.resource].modules[claim.module].override:
            return True
        if claim in self._passed or now + SLACK < self._due.setdefault(claim, now):
            return False
        self._passed[claim] = self._due[claim], now
        return True

    def ran(self, claim: Claim, cost: float) -> None:
        if claim in self._passed:
            keys, rate = self._resources[claim.resource], self._rates.get(claim.module)
            cost = keys.modules[claim.module].stated_cost or cost
            sharers = sum(not worker.override for worker in keys.modules.values())
            period = 1 / rate if rate else cost * sharers / keys.budget
            due, went = self._passed.pop(claim)
            self._due[claim] = max(due + period, went)  # so waiting for a frame loses no runs


class PlayedGate(Gate):
    """A run that is granted an input with no recorded answer is put off to the next that has one.

    Args:
        baseline: `ROUND_ROBIN` or `THROTTLE`, which ignore doubt.
        rates: The throttle's, where they are stated.
    """

    def __init__(
        self,
        config: Config,
        advisers: Mapping[str, Adviser] | None = None,
        baseline: str | None = None,
        rates: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(config, lambda: self.time, advisers=advisers)
        self._meter = _RecordedCost()
        for name, resource in self.budgeted.items():
            resource.relay = partial(self._grant, name)
            resource.debts.heeded = baseline is None
            if baseline == THROTTLE and resource.modules:
                resource.budget.set_rate(NO_LIMIT, 0.0)
            for runs in resource.runs.values():
                runs.measure_with(self._meter)
                runs.least_patience = math.inf  # every look ends
        self._throttle = _Throttle(config, rates or {}) if baseline == THROTTLE else None
        self.time = 0.0
        self._seconds_put_off = defaultdict[Claim, float](float)
        self._put_off: dict[Claim, float] = {}  # since when
        self._granted: list[Claim] = []
        self._endings: list[tuple[float, int, Claim, Look]] = []
        self._order = count()

    def show(self, frames: Mapping[str, Frame], now: float) -> None:
        """Takes the new frame of each input that is a camera."""
        self.time = now
        for camera, frame in frames.items():
            self.see(camera, frame.derived(reduced), (frame.pixels.shape[1], frame.pixels.shape[0]))

    def play(
        self, offers: Mapping[Claim, Work], end: float
    ) -> tuple[list[Claim], list[tuple[Claim, Look]]]:
        """Who was granted from the last `show` until `end`, and the modules' looks that ended."""
        self._granted, endings = [], self._endings
        ended: list[tuple[Claim, Look]] = []
        for claim, work in offers.items():
            if work and claim in self._put_off:
                self._seconds_put_off[claim] += self.time - self._put_off.pop(claim)
                self.memory.sent(claim)
                self._start(claim, work())
                self.budgeted[claim.resource].withdraw(claim.module)
            elif not self._throttle or self._throttle.passes(claim, self.time):
                self.offer(*claim, work)
        while True:
            due = self.time + self.update() + SLACK
            due = min(due, endings[0][0]) if endings else due
            if due >= end:
                return self._granted, ended
            self.time = due
            if endings and endings[0][0] <= due:
                _, _, claim, look = heapq.heappop(endings)
                self._meter.latest = look.cost
                self.done(*claim, seen=look.detections)
                if self._throttle:
                    self._throttle.ran(claim, look.cost)
                ended.append((claim, look))

    def seconds_put_off(self, claim: Claim) -> float:
        """How long the module's granted runs have waited for a recorded answer, in all."""
        return self._seconds_put_off[claim] + self.time - self._put_off.get(claim, self.time)

    def _grant(self, resource: str, module: str, work: Work) -> None:
        claim = Claim(resource, module)
        self._granted.append(claim)
        if work:
            self._start(claim, work())
        else:
            self._put_off[claim] = self.time

    def _start(self, claim: Claim, look: Look) -> None:
        heapq.heappush(self._endings, (self.time + look.seconds, next(self._order), claim, look))
