"""Rewards that need no code: from the goals of an action, and from what looks correct."""

from collections.abc import Iterable, Sequence

import numpy as np

from mml_core.records import STEP_SECONDS
from mml_manager.learners.base import Floats

# By the status codes of action_msgs/GoalStatus: succeeded, cancelled, aborted.
GOAL_REWARDS = {4: 1.0, 5: 0.0, 6: -1.0}
MOST_POINTS = 256


class GoalOutcomes:
    """An action server repeats its old goals in every status message. Each counts once."""

    def __init__(self) -> None:
        self._ended: set[bytes] | None = None

    def rewards(self, goals: Iterable[tuple[bytes, int]]) -> list[float]:
        """From each goal's id and status. Those that ended before the first message give none."""
        ended = {goal: GOAL_REWARDS[status] for goal, status in goals if status in GOAL_REWARDS}
        known, self._ended = self._ended, set(ended)
        return [] if known is None else [ended[goal] for goal in ended if goal not in known]


class Sightings:
    """Remembers what each module saw at its last look, and how much the next corrects that.

    A thing seen counts min(1, d / radius), with d its distance from the nearest remembered one.
    Each thing fewer than before counts 1.
    """

    def __init__(self, radius: float) -> None:
        self._radius = radius
        self._seen: dict[str, tuple[Floats, float]] = {}

    def correction(self, name: str, points: Sequence[Sequence[float]], now: float) -> float:
        before, _ = self._seen.pop(name, ((), now))
        seen = np.array(points[:MOST_POINTS], dtype=np.float64, ndmin=2)
        seen = seen[np.isfinite(seen).all(axis=1)] if len(points) else seen[:0]
        if len(seen):
            self._seen[name] = seen, now
        if not len(before) or not len(seen):
            return float(len(before) + len(seen))
        distances = np.linalg.norm(seen[:, None] - before, axis=2).min(axis=1)
        return float(np.minimum(distances / self._radius, 1).sum()) + max(
            0, len(before) - len(seen)
        )

    def context(self, now: float) -> dict[str, float]:
        """How sure memory is of each module's last report, as in the scenarios."""
        return {name: 1 / (1 + (now - at) / STEP_SECONDS) for name, (_, at) in self._seen.items()}

    def forget(self) -> None:
        self._seen.clear()
