"""Where a live comparison stands, as a record and in words."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from mml_manager.gate.confidence import Interval

Verdict = Literal["better", "worse", "too early"]
Unit = Literal["episode", "second"]


class Standing(NamedTuple):
    """Each interval is the learner's figure less the baseline's, at a confidence of 95%."""

    baseline: str
    arm: Literal["learner", "baseline"]  # which of them decides now
    verdict: Verdict
    per: Unit
    stretches: int  # that are complete
    seen: float  # the episodes or seconds of those
    more: float  # about how many more a verdict needs
    baseline_share: float  # the chance that the next stretch is the baseline's
    reward: Interval  # for each episode or second
    costs: Mapping[str, Interval]  # for each second, by budgeted resource

    def sentence(self) -> str:
        """The verdict, then the differences that are known."""
        if self.verdict == "better":
            share = f"{self.baseline_share:.0%} of the time"
            head = f"better than {self.baseline}, which keeps {share} as a check"
        elif self.verdict == "worse":
            head = f"worse than {self.baseline}, which has taken over"
        else:
            head = f"too early, {_needed(self.more, self.per)}. The baseline is {self.baseline}"
        figures = [f"Difference in reward per {self.per}: {self.reward}"]
        figures += [f"Difference in {name} cost per second: {c}" for name, c in self.costs.items()]
        return ". ".join([head, *figures])

    def values(self) -> dict[str, str]:
        """For diagnostics."""
        return {
            "comparison": self.sentence(),
            "comparison.verdict": self.verdict,
            "comparison.arm": self.arm,
            "comparison.stretches": str(self.stretches),
            "comparison.reward": str(self.reward),
            **{f"comparison.cost.{name}": str(cost) for name, cost in self.costs.items()},
        }


def _needed(count: float, per: Unit) -> str:
    unit: str = per
    if per == "second":
        unit, count = ("hour", count / 3600) if count >= 7200 else ("minute", count / 60)
    rounded = max(1, round(float(f"{count:.2g}")))
    return f"about {rounded:,} more {unit}{'s are' if rounded > 1 else ' is'} needed"
