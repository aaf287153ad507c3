"""Learns perceivers from a rover's collisions, between epochs."""

from collections import deque
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from mml_core.records import Drive, Frame, Pixels
from perception_modules.perceivers.default import Perceivers
from perception_modules.perceivers.tree import Indices

GRID_ROWS, GRID_COLUMNS = 12, 16
FIRST_LESSON = 5  # collisions
GROWTH_BETWEEN_LESSONS = 1.3
MOST_COLLISIONS, MOST_SAFE_MOVES = 500, 3000
STATES = 48
CHANNEL_ORDERS = np.array(list(permutations(range(3))))


class CollisionLearner:
    """Collisions are few, so each also teaches its mirror image, and other colours."""

    def __init__(self, moves: Sequence[Drive], rng: np.random.Generator) -> None:
        self._mirrored = np.array([moves.index(Drive(speed, -turn)) for speed, turn in moves])
        self._rng = rng
        self._collisions: deque[tuple[Pixels, int]] = deque(maxlen=MOST_COLLISIONS)
        self._safe: deque[tuple[Pixels, int]] = deque(maxlen=MOST_SAFE_MOVES)
        self._collisions_to_lesson = FIRST_LESSON

    def after_epoch(self, made: Sequence[tuple[Frame, int]], collided: bool) -> Perceivers | None:
        """New perceivers for whole, flattened frames, when there is enough news to learn from."""
        shape = made[0][0].pixels.shape
        grid = _grid(shape)
        samples = [(frame.pixels.take(grid), move) for frame, move in made]
        if collided:
            self._collisions.append(samples.pop())
            self._collisions_to_lesson -= 1
        self._safe.extend(samples)
        if self._collisions_to_lesson > 0:
            return None
        self._collisions_to_lesson = max(
            FIRST_LESSON, round((GROWTH_BETWEEN_LESSONS - 1) * len(self._collisions))
        )
        learned = self._learned()
        on_grid = learned.tree_.perceivers
        on_grid[:] = [one._replace(pixels=grid.flat[one.pixels]) for one in on_grid]
        learned.n_features_in_ = int(np.prod(shape))
        return learned

    def _learned(self) -> Perceivers:
        views, moves = map(np.array, zip(*self._collisions, *self._safe, strict=True))
        rewards = -1.0 * (np.arange(len(moves)) < len(self._collisions))
        variants = []
        for mirrored in (False, True, False, True):
            orders = self._rng.choice(CHANNEL_ORDERS, len(views))[:, None, None]
            recoloured = np.take_along_axis(views[:, :, ::-1] if mirrored else views, orders, 3)
            flat = recoloured.reshape(len(views), -1)
            variants.append((flat, rewards, self._mirrored[moves] if mirrored else moves))
        learned = Perceivers(STATES).fit(*map(np.concatenate, zip(*variants, strict=True)))
        untried = len(self._mirrored) - learned.values_.shape[1]
        learned.values_ = np.pad(learned.values_, ((0, 0), (0, untried)))
        learned.values_[
            :, ~np.isin(np.arange(len(self._mirrored)), [moves, self._mirrored[moves]])
        ] = 0
        return learned


def _grid(shape: tuple[int, ...]) -> Indices:
    """Where in a flattened frame the pixels are that perceivers choose from."""
    rows, columns = (
        ((np.arange(count) + 0.5) * size / count).astype(np.intp)
        for count, size in zip((GRID_ROWS, GRID_COLUMNS), shape, strict=False)
    )
    return (rows[:, None, None] * shape[1] + columns[:, None]) * 3 + np.arange(3)
