"""The evidence of a live comparison, and the verdict that it gives."""

import math

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from mml_manager.gate.confidence import SCALE_STRETCHES, ConfidenceSequence, Interval, Saved
from mml_manager.gate.standing import Verdict
from mml_manager.gate.stretches import Pace, Stretch

BASELINE_SHARES: dict[Verdict, float] = {"too early": 0.5, "better": 0.05, "worse": 1.0}
FEWEST_STRETCHES = 2 * SCALE_STRETCHES  # about what even the clearest difference needs
MOST_TIMES_AS_LONG = 9.0  # the interval is about three standard errors wide on each side


class Trial(Saved):
    """All that a comparison must remember over a restart.

    Each verdict comes from the stretches since the one before. So a learner that was better for
    months, and then turns worse, is found out as fast as if it had been better for a day.
    """

    verdict: Verdict = "too early"
    seen: NonNegativeFloat = 0.0  # episodes or seconds, with those that did not count
    stretches: NonNegativeInt = 0
    stretch: Stretch | None = None  # the one that is under way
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

    def add(self, stretch: Stretch) -> None:
        self.stretches += 1
        self.seen += stretch.episodes if stretch.by_episode else stretch.seconds + stretch.part
        coin = stretch.is_learner, stretch.chance
        for name, sequence in self.costs.items() if stretch.seconds else ():
            sequence.add(stretch.costs.get(name, 0.0), stretch.seconds, *coin)
        for sequence in (self.reward, self.since_verdict):
            sequence.add(stretch.reward, stretch.exposure, *coin)
        latest = self.since_verdict.interval()
        whole = latest if self.verdict == "too early" else self.reward.interval()
        if latest.sign:
            self.verdict = "better" if latest.sign > 0 else "worse"
            self.since_verdict = self.since_verdict.afresh()
        if self.verdict == "worse":
            self._show(latest)
        elif self.verdict == "too early" or whole.sign > 0:
            self._show(whole)

    def still_needed(self, usual_stretch: float) -> float:
        """The episodes or seconds until a verdict, if the difference is as it seems.

        A difference of less than a standard error is taken to be that large.
        """
        if self.verdict != "too early":
            return 0.0
        estimate, low, high = self.interval
        if math.isinf(high - low):
            return max(FEWEST_STRETCHES - self.stretches, SCALE_STRETCHES) * usual_stretch
        reach = estimate - low if estimate > 0 else high - estimate
        times = min((reach / estimate) ** 2 if estimate else math.inf, MOST_TIMES_AS_LONG)
        return max(self.seen * (times - 1), usual_stretch)

    def _show(self, interval: Interval) -> None:
        low, high = (end if math.isfinite(end) else None for end in interval[1:])
        self.shown = interval.estimate, low, high
