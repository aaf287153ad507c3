"""Rewards that need no code, from the goals of an action."""

from collections.abc import Iterable

# By the status codes of action_msgs/GoalStatus: succeeded, cancelled, aborted.
GOAL_REWARDS = {4: 1.0, 5: 0.0, 6: -1.0}


class GoalOutcomes:
    """An action server repeats its old goals in every status message. Each counts once."""

    def __init__(self) -> None:
        self._ended: set[bytes] | None = None

    def rewards(self, goals: Iterable[tuple[bytes, int]]) -> list[float]:
        """From each goal's id and status. Those that ended before the first message give none."""
        ended = {goal: GOAL_REWARDS[status] for goal, status in goals if status in GOAL_REWARDS}
        known, self._ended = self._ended, set(ended)
        return [] if known is None else [ended[goal] for goal in ended if goal not in known]
