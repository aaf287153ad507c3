"""What each action is worth in each state, from rewards and transition probabilities."""

from typing import NamedTuple

import numpy as np

from perception_modules.perceivers.tree import Flags, Floats, Indices, Readings

MOST_SWEEPS = 2000


class Experience(NamedTuple):
    """One row for each step. With immediate rewards, `next_readings` is None."""

    readings: Readings
    actions: Indices
    rewards: Floats
    next_readings: Readings | None
    ended: Flags

    def joined(self, later: "Experience") -> "Experience":
        return Experience._make(
            None if old is None else np.concatenate([old, new])
            for old, new in zip(self, later, strict=True)
        )


def totals(states: Indices, actions: Indices, shape: tuple[int, int], of: Floats | None) -> Floats:
    """The sum of `of` for each state and action, or the number of samples."""
    cells = np.bincount(states * shape[1] + actions, of, shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64)


def mean_table(states: Indices, actions: Indices, shape: tuple[int, int], of: Floats) -> Floats:
    """The mean for each state and action. An untried action gets its state's mean."""
    sums, counts = totals(states, actions, shape, of), totals(states, actions, shape, None)
    of_state = sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True).clip(1)
    return np.where(counts > 0, sums / counts.clip(1), of_state)


def plan(
    states: Indices,
    next_states: Indices,
    experience: Experience,
    shape: tuple[int, int],
    discount: float,
) -> tuple[Floats, Floats]:
    """Value iteration, Q(s, a) = R(s, a) + γ Σ P(s′ | s, a) V(s′), with P counted from samples.

    Returns Q, and each sample's delayed reward r + γ V(s′). V ranges over tried actions only.
    """
    actions, going_on = experience.actions, ~experience.ended
    counts = totals(states, actions, shape, None)
    rewards = mean_table(states, actions, shape, experience.rewards)
    moves = ((states * shape[1] + actions) * shape[0] + next_states)[going_on]
    moves, times = np.unique(moves, return_counts=True)
    cells, arrivals = np.divmod(moves, shape[0])
    chances = times / counts.flat[cells]
    untried = np.where((counts == 0) & counts.any(axis=1, keepdims=True), -np.inf, 0)
    worth = np.zeros(shape[0])
    for _ in range(MOST_SWEEPS):
        ahead = np.bincount(cells, chances * worth[arrivals], counts.size).reshape(shape)
        before, worth = worth, (rewards + discount * ahead + untried).max(axis=1)
        if np.abs(worth - before).max() <= 1e-6 * np.abs(worth).max():
            break
    delayed = experience.rewards + discount * going_on * worth[next_states]
    return mean_table(states, actions, shape, delayed), delayed
