"""Cuts a robot's life into stretches, each of which belongs to one arm of a comparison.

A stretch has four parts. The first, its lead-in, still shows the arm before. So half of a lead-in
counts for its own stretch and half for the one before. Whatever share of an arm's effect carries
over into the next lead-in, the arm is then credited with the same amount. By episodes, a part ends
only with an episode, so a long episode counts just as a short one does.
"""

import math
from collections.abc import Callable

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from mml_manager.gate.confidence import Outcome, Saved

PARTS = 4
SHORTEST_PART, LONGEST_PART = 1.0, 120.0  # seconds, by time
GROWS_FROM = 40  # stretches. Later ones grow with the root of their number, to outlast any delay
REWARDS_KEPT = 0.8  # of the earlier rate of rewards, at each stretch
ASSUMED_REWARDS = 8  # so a part grows by three tenths at most, and not for one empty stretch


class Tally(Saved):
    seconds: NonNegativeFloat = 0.0
    episodes: NonNegativeInt = 0
    reward: float = 0.0
    costs: dict[str, float] = Field(default_factory=dict)


class Stretch(Saved):
    is_learner: bool
    follows_learner: bool
    chance: float = Field(gt=0, lt=1)  # that it had of being the learner's
    part: NonNegativeFloat  # the least seconds of one
    by_episode: bool
    rewards: NonNegativeInt = 0  # other than 0
    lead_in: Tally = Field(default_factory=Tally)
    body: Tally | None = None

    def length(self, tally: Tally | None) -> float:
        """In episodes or in seconds."""
        return 0.0 if tally is None else tally.episodes if self.by_episode else tally.seconds

    def pay(self, reward: float) -> None:
        self.rewards += reward != 0
        (self.body or self.lead_in).reward += reward

    def charge(self, resource: str, cost: float) -> None:
        costs = (self.body or self.lead_in).costs
        costs[resource] = costs.get(resource, 0.0) + cost

    def passes(self, seconds: float) -> bool:
        """Whether it is over. By time, its ends do not depend on when this is called."""
        (self.body or self.lead_in).seconds += seconds
        if self.by_episode:
            return False
        if not self.body and self.lead_in.seconds >= self.part:
            self.body = Tally(seconds=self.lead_in.seconds - self.part)
            self.lead_in.seconds = self.part
        if self.body and self.body.seconds >= (PARTS - 1) * self.part:
            self.body.seconds = (PARTS - 1) * self.part
            return True
        return False

    def ends_episode(self) -> bool:
        """Whether it is over."""
        tally, parts = (self.body, PARTS - 1) if self.body else (self.lead_in, 1)
        tally.episodes += 1
        if not self.by_episode or tally.episodes < parts or tally.seconds < parts * self.part:
            return False
        is_over, self.body = self.body is not None, self.body or Tally()
        return is_over

    def outcome(
        self, following: "Stretch", total: Callable[[Tally], float], per: Callable[[Tally], float]
    ) -> Outcome:
        """Its `total` for each `per`. For the dose, a lead-in is taken to show both arms alike."""
        spans = [
            (self.lead_in, 0.5, (self.follows_learner + self.is_learner) / 2),
            (self.body or Tally(), 1.0, self.is_learner),
            (following.lead_in, 0.5, (self.is_learner + following.is_learner) / 2),
        ]
        return Outcome(
            total=sum(weight * total(tally) for tally, weight, _ in spans),
            exposure=sum(weight * per(tally) for tally, weight, _ in spans),
            dose=sum(weight * per(tally) * share for tally, weight, share in spans),
            is_learner=self.is_learner,
            chance=self.chance,
        )


class Pace(Saved):
    """Sets the length of stretches by time, so that each holds a few rewards."""

    part: PositiveFloat = SHORTEST_PART
    rewards: NonNegativeFloat = 0.0
    seconds: NonNegativeFloat = 0.0

    def follow(self, ended: Stretch, stretches: int, round_seconds: float) -> None:
        self.rewards = REWARDS_KEPT * self.rewards + ended.rewards
        self.seconds = REWARDS_KEPT * self.seconds + PARTS * ended.part
        gap = self.seconds / (self.rewards + ASSUMED_REWARDS)
        grown = max(SHORTEST_PART, round_seconds) * math.sqrt(max(1.0, stretches / GROWS_FROM))
        self.part = min(max(grown, gap), LONGEST_PART)
