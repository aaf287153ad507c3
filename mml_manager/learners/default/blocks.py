"""Cuts the decisions into blocks that can be compared: episodes, or stretches in their place."""

from mml_core.geometry import clamp

LONGEST_EPISODE = 100  # in the mean; longer ones are too few to be compared with each other
SHORTEST, SHORTEST_OF_EPISODES, LONGEST = 20, 4, 400  # decisions in a block


class Blocks:
    """Without short episodes a block ends with a reward, so that a lump is never split."""

    def __init__(self) -> None:
        self.episodic = False
        self._rewards: list[float] = []
        self._decisions = self._steps = self._episodes = 0
        self._episode_length, self._mean_length = 0, 0.0
        self._unpaid = self._pay_period = 0

    def count(self, reward: float, steps: int, ended: bool, least: int) -> bool:
        """Takes one decision, held for `steps`. True if the block is over.

        Without short episodes, a block has at `least` this many decisions.
        """
        self._decisions += 1
        self._steps += steps
        self._episode_length += 1
        self._unpaid += 1
        if reward:
            self._rewards.append(reward)
            self._pay_period, self._unpaid = self._unpaid, 0
        if ended or self._episode_length == LONGEST:
            self._end_episode()
        if self.episodic:
            return self._episode_length == 0 and self._decisions >= SHORTEST_OF_EPISODES
        shortest = clamp(least, SHORTEST, LONGEST)
        longest = clamp(2 * self._pay_period, 2 * shortest, LONGEST)
        return self._decisions >= (shortest if reward else longest)

    def close(self, lowest: float, highest: float) -> float:
        """The outcome: the reward of an episode if `episodic`, and else of a step."""
        total = sum(clamp(reward, lowest, highest) for reward in self._rewards)
        outcome = total / (self._episodes if self.episodic else self._steps)
        self._rewards, self._decisions, self._steps, self._episodes = [], 0, 0, 0
        return outcome

    def _end_episode(self) -> None:
        length, self._episode_length = self._episode_length, 0
        self._mean_length += (length - self._mean_length) * (0.1 if self._mean_length else 1)
        self._episodes += 1
        # The margin keeps episodes of about the limit's length from changing the unit to and fro.
        self.episodic = self._mean_length <= LONGEST_EPISODE * (1.5 if self.episodic else 1)
