"""The evidence of a live comparison, and the verdict that it gives."""

import math
from collections.abc import Iterable
from functools import partial
from operator import attrgetter

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from mml_manager.gate.confidence import SCALE_STRETCHES, ConfidenceSequence, Interval, Saved
from mml_manager.gate.standing import Verdict
from mml_manager.gate.stretches import Pace, Stretch, Tally

BASELINE_SHARES: dict[Verdict, float] = {"too early": 0.5, "better": 0.05, "worse": 1.0}
FEWEST_STRETCHES = 2 * SCALE_STRETCHES  # about what even the clearest difference needs
MOST_TIMES_AS_LONG = 9.0  # the interval is about three standard errors wide on each side


class Trial(Saved):
    """All that a comparison must remember over a restart.

    Each verdict comes from the stretches since the one before. So a learner that was better for
    months, and then turns worse, is found out as fast as if it had been better for a day.
    """

    verdict: Verdict = "too early"
    seen: NonNegativeFloat = 0.0  # episodes or seconds
    stretches: NonNegativeInt = 0
    stretch: Stretch | None = None  # the one that is under way
    previous: Stretch | None = None  # it waits for the lead-in of that one
    pace: Pace = Pace()
    reward: ConfidenceSequence = ConfidenceSequence()
    since_verdict: ConfidenceSequence = ConfidenceSequence()
    costs: dict[str, ConfidenceSequence] = Field(default_factory=dict)
    shown: tuple[float, float | None, float | None] = (0.0, None, None)  # JSON has no infinity

    @property
    def interval(self) -> Interval:
        """Of reward: the latest that agrees with the verdict. All of them hold together."""
        estimate, low, high = self.shown
        return Interval(
            estimate, -math.inf if low is None else low, math.inf if high is None else high
        )

    def add(self, stretch: Stretch, budgets: Iterable[str]) -> None:
        """Takes a stretch that has ended, and the names of the budgeted resources."""
        self.stretches += 1
        self.seen += stretch.length(stretch.lead_in) + stretch.length(stretch.body)
        previous, self.previous = self.previous, stretch
        if previous is None:
            return
        for name in budgets:
            spent = previous.outcome(stretch, partial(_cost, name), attrgetter("seconds"))
            if spent.exposure:
                self.costs.setdefault(name, ConfidenceSequence()).add(spent)
        earned = previous.outcome(stretch, attrgetter("reward"), stretch.length)
        self.reward.add(earned)
        self.since_verdict.add(earned)
        self._judge()

    def still_needed(self, usual_stretch: float) -> float:
        """The episodes or seconds until a verdict, if the difference is as it seems.

        A difference of less than a standard error is taken to be that large.
        """
        if self.verdict != "too early":
            return 0.0
        estimate, low, high = self.interval
        if math.isinf(high - low):  # it is young, or the reward has hardly ever varied
            return max(abs(FEWEST_STRETCHES - self.stretches), SCALE_STRETCHES) * usual_stretch
        reach = estimate - low if estimate > 0 else high - estimate
        times = min((reach / estimate) ** 2 if estimate else math.inf, MOST_TIMES_AS_LONG)
        return max(self.seen * (times - 1), usual_stretch)

    def _judge(self) -> None:
        latest = self.since_verdict.interval()
        whole = latest if self.verdict == "too early" else self.reward.interval()
        if latest.sign:
            self.verdict = "better" if latest.sign > 0 else "worse"
            self.since_verdict = self.since_verdict.afresh()
        if self.verdict == "worse":
            self._show(latest)
        elif self.verdict == "too early" or whole.sign > 0:
            self._show(whole)

    def _show(self, interval: Interval) -> None:
        low, high = (end if math.isfinite(end) else None for end in interval[1:])
        self.shown = interval.estimate, low, high


def _cost(resource: str, tally: Tally) -> float:
    return tally.costs.get(resource, 0.0)
