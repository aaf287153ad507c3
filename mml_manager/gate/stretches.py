"""Cuts a robot's life into stretches, each of which belongs to one arm of a comparison.

The first of a stretch's five parts does not count, since it still shows the arm before. By
episodes, each part lasts until an episode ends, so a long episode counts just as a short one does.
"""

import math

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from mml_manager.gate.confidence import Saved

COUNTED_PARTS = 4
SHORTEST_PART, LONGEST_PART = 1.0, 120.0  # seconds, by time
GROWS_FROM = 40  # stretches. Later ones grow with the root of their number, to outlast any delay
REWARDS_KEPT = 0.8  # of the earlier rate of rewards, at each stretch


class Stretch(Saved):
    """Its times are seconds since it began."""

    is_learner: bool
    chance: float = Field(gt=0, lt=1)  # that it had of being the learner's
    part: NonNegativeFloat
    by_episode: bool
    time: NonNegativeFloat = 0.0
    episodes: NonNegativeInt = 0
    rewards: NonNegativeInt = 0  # other than 0
    # The rest is of the parts that count.
    counts_from: NonNegativeFloat | None = None
    counted_episodes: NonNegativeInt = 0
    reward: float = 0.0
    costs: dict[str, float] = Field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """How long it has counted."""
        counted = 0.0 if self.counts_from is None else self.time - self.counts_from
        return counted if self.by_episode else min(counted, COUNTED_PARTS * self.part)

    @property
    def exposure(self) -> float:
        return self.counted_episodes if self.by_episode else self.seconds

    def pay(self, reward: float) -> None:
        self.rewards += reward != 0
        if self.counts_from is not None:
            self.reward += reward

    def charge(self, resource: str, cost: float) -> None:
        if self.counts_from is not None:
            self.costs[resource] = self.costs.get(resource, 0.0) + cost

    def passes(self, seconds: float) -> bool:
        """Whether it is over."""
        self.time += seconds
        if self.by_episode:
            return False
        if self.time >= self.part:
            self.counts_from = self.part
        return self.time >= (1 + COUNTED_PARTS) * self.part

    def ends_episode(self) -> bool:
        """Whether it is over."""
        self.episodes += 1
        if not self.by_episode:
            return False
        if self.counts_from is None:
            self.counts_from = self.time if self.time >= self.part else None
            return False
        self.counted_episodes += 1
        return self.counted_episodes >= COUNTED_PARTS and self.seconds >= COUNTED_PARTS * self.part


class Pace(Saved):
    """Sets the length of stretches by time, so that each part holds about one reward or more."""

    part: PositiveFloat = SHORTEST_PART
    rewards: NonNegativeFloat = 0.0
    seconds: NonNegativeFloat = 0.0

    def follow(self, ended: Stretch, stretches: int, round_seconds: float) -> None:
        self.rewards = REWARDS_KEPT * self.rewards + ended.rewards
        self.seconds = REWARDS_KEPT * self.seconds + ended.seconds + ended.part
        gap = self.seconds / self.rewards if self.rewards > 1e-9 else math.inf
        grown = max(SHORTEST_PART, round_seconds) * math.sqrt(max(1.0, stretches / GROWS_FROM))
        self.part = min(max(grown, min(gap, 2 * self.part)), LONGEST_PART)
