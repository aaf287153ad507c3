"""Rewards that need no code, from the goals of an action."""

from collections.abc import Iterable

# By the status codes of action_msgs/GoalStatus.
ACTIVE = (1, 2, 3)  # accepted, executing, cancelling
SUCCEEDED = 4
GOAL_REWARDS = {SUCCEEDED: 1.0, 5: 0.0, 6: -1.0}  # and cancelled, aborted


class GoalOutcomes:
    """Turns an action server's status messages into one reward for each task that ended.

    A server repeats its old goals in every message, and each counts once. A server such as Nav2's
    aborts a goal when a newer one replaces it. So a goal that is aborted or cancelled while
    another is active ends no task.
    """

    def __init__(self) -> None:
        self._ended: set[bytes] | None = None
        self._active: set[bytes] = set()

    def rewards(self, goals: Iterable[tuple[bytes, int]]) -> list[float]:
        """From each goal's id and status, oldest first.

        Those that ended before the first message give none.
        """
        statuses = dict(goals)
        ended = [goal for goal, status in statuses.items() if status in GOAL_REWARDS]
        if self._ended is None:
            self._ended = set(ended)
        if any(goal in self._ended for goal in statuses.keys() - ended):
            return []  # an older message, which came late
        new = [goal for goal in ended if goal not in self._ended]
        # The message between the ends of a goal and of its replacement may have been lost.
        replaced = [goal for goal in new if goal in self._active][:-1]
        self._ended = set(ended)
        self._active = {goal for goal, status in statuses.items() if status in ACTIVE}
        return [
            GOAL_REWARDS[statuses[goal]]
            for goal in new
            if statuses[goal] == SUCCEEDED or not (self._active or goal in replaced)
        ]
