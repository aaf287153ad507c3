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

    @property
    def is_running(self) -> bool:
        return bool(self._active)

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


class RunningActions:
    """The rewards of several actions, and which of them is running.

    One action may call another, as docking calls navigation. Then the later one is running.
    """

    def __init__(self) -> None:
        self._outcomes: dict[str, GoalOutcomes] = {}
        self._running: list[str] = []

    @property
    def running(self) -> str | None:
        return self._running[-1] if self._running else None

    def rewards(self, action: str, goals: Iterable[tuple[bytes, int]]) -> list[float]:
        """As `GoalOutcomes.rewards`, for a status message of `action`."""
        outcomes = self._outcomes.setdefault(action, GoalOutcomes())
        rewards = outcomes.rewards(goals)
        if not outcomes.is_running:
            self.stop(action)
        elif action not in self._running:
            self._running.append(action)
        return rewards

    def stop(self, action: str) -> None:
        """It is not running, as when its server has died."""
        if action in self._running:
            self._running.remove(action)
