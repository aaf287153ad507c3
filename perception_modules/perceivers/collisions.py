"""Learns from a rover's collisions, between epochs, whether the way ahead is free."""

from collections import deque
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from mml_core.records import Frame, Pixels
from perception_modules.perceivers.default import Perceivers
from perception_modules.perceivers.tree import Indices

GRID_ROWS, GRID_COLUMNS = 12, 16
FEWEST_NEW_COLLISIONS, NEW_SHARE = 3, 0.1  # between two fits
MOST_COLLISIONS, MOST_SAFE_MOVES = 300, 500
STATES = 64


class CollisionLearner:
    """Collisions are few, so each view also teaches its mirror image, and other colours."""

    def __init__(self) -> None:
        self._collisions: deque[Pixels] = deque(maxlen=MOST_COLLISIONS)
        self._safe: deque[Pixels] = deque(maxlen=MOST_SAFE_MOVES)
        self._new_collisions = 0

    def after_epoch(self, views: Sequence[Frame], collided: bool) -> Perceivers | None:
        """New perceivers for whole, flattened frames, when there is enough to learn from.

        `views` are from before each move ahead. If there was a collision, it ended the last.
        """
        grid = _grid(views[0].pixels.shape)
        samples = [view.pixels.take(grid) for view in views]
        if collided:
            self._collisions.append(samples.pop())
            self._new_collisions += 1
        self._safe.extend(samples)
        due = max(FEWEST_NEW_COLLISIONS, NEW_SHARE * len(self._collisions))
        if self._new_collisions < due:
            return None
        self._new_collisions = 0
        learned = self._learned()
        on_grid = learned.tree_.perceivers
        on_grid[:] = [one._replace(pixels=grid.flat[one.pixels]) for one in on_grid]
        learned.n_features_in_ = views[0].pixels.size
        return learned

    def _learned(self) -> Perceivers:
        views = np.array([*self._collisions, *self._safe])
        rewards = -1.0 * (np.arange(len(views)) < len(self._collisions))
        variants = [
            views[:, :, ::direction, channels].reshape(len(views), -1)
            for direction in (1, -1)
            for channels in permutations(range(3))
        ]
        return Perceivers(STATES).fit(np.concatenate(variants), np.tile(rewards, len(variants)))


def _grid(shape: tuple[int, ...]) -> Indices:
    """Where in a flattened frame the pixels are that perceivers choose from."""
    rows, columns = (
        ((np.arange(count) + 0.5) * size / count).astype(np.intp)
        for count, size in zip((GRID_ROWS, GRID_COLUMNS), shape, strict=False)
    )
    return (rows[:, None, None] * shape[1] + columns[:, None]) * 3 + np.arange(3)
