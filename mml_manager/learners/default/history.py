"""What the learner remembers: each module's clocks now, and a log of recent decisions."""

import numpy as np

from mml_core.geometry import clamp
from mml_manager.learners.base import Floats, Situation
from mml_manager.learners.default.terms import (
    CLOCKS,
    FACTORS,
    LEVEL_OF,
    LONGEST_ORDER,
    NOBODY,
    OLDEST,
    START,
)

MOST_ROWS, FEWEST_ROWS, MOST_LOGGED = 10_000, 3000, 200_000
AGE, WAIT, PENDING = range(len(CLOCKS))
ONE, ACTIVITY, HINT, DOUBT, LAST, USUAL = range(len(FACTORS))
LAST_RATE, USUAL_RATE = 0.6, 0.15


class Present:
    """Clocks and factors have a column for each module."""

    def __init__(self, modules: int) -> None:
        self.clocks = np.zeros((len(CLOCKS), modules), dtype=np.intp)
        self.factors = np.zeros((len(FACTORS), modules))
        self.factors[ONE] = 1
        self.start_episode()

    def start_episode(self) -> None:
        self.clocks[:] = 0
        self.clocks[AGE] = OLDEST
        self.latest: tuple[int, ...] = (START,)
        self.elapsed = 0
        self.run = 0  # decisions in a row for the latest winner

    def see(self, situation: Situation) -> None:
        self.factors[ACTIVITY] = situation.activity
        self.factors[HINT] = 0 if situation.hints is None else situation.hints
        self.factors[DOUBT] = 0 if situation.context is None else 1 - situation.context

    def advance(self, situation: Situation, granted: int | None, held: bool) -> None:
        self.clocks += 1
        self.clocks[PENDING] *= situation.activity > 0
        if granted is not None:
            self.clocks[:, granted] = 0
        if not held:
            self.run = self.run_of(granted) + 1
            self.latest = (
                *self.latest[1 - LONGEST_ORDER :],
                NOBODY if granted is None else granted,
            )
            self.elapsed += 1

    def run_of(self, module: int | None) -> int:
        return self.run if module == self.latest[-1] else 0

    def paid(self, module: int, reward: float) -> None:
        factors = self.factors
        factors[LAST, module] += LAST_RATE * (reward - factors[LAST, module])
        factors[USUAL, module] += USUAL_RATE * (reward - factors[USUAL, module])

    def add_module(self) -> None:
        new = Present(1)
        self.clocks = np.hstack([self.clocks, new.clocks])
        self.factors = np.hstack([self.factors, new.factors])


def _capacity_for(modules: int) -> int:
    return int(clamp(MOST_LOGGED / max(1, modules), FEWEST_ROWS, MOST_ROWS))


class Log:
    """One row for each decision. Steps for which a grant is held count to the row that began it."""

    def __init__(self, modules: int) -> None:
        self.rows = 0
        self._capacity = capacity = _capacity_for(modules)
        self.granted = np.zeros(capacity, dtype=np.intp)
        self.elapsed = np.zeros(capacity, dtype=np.intp)
        self.run = np.zeros(capacity, dtype=np.intp)
        self.gap = np.zeros(capacity, dtype=np.intp)  # the level of the winner's age
        self.factors = np.zeros((capacity, len(FACTORS)))  # the winner's
        self.reward: Floats = np.zeros(capacity)
        self.ended = np.zeros(capacity, dtype=bool)
        self.levels = np.zeros((capacity, len(CLOCKS), modules), dtype=np.uint8)  # after the grant
        self.wishes = np.zeros((capacity, 2, modules), dtype=np.float32)  # activity and hint

    def open_row(self, present: Present, granted: int | None) -> None:
        if self.rows == self._capacity:
            self.keep_last(self._capacity * 7 // 8)
        row = self.rows
        self.rows += 1
        self.elapsed[row], self.reward[row], self.ended[row] = present.elapsed, 0.0, False
        self.run[row] = present.run_of(granted) + 1
        self.wishes[row] = present.factors[ACTIVITY : HINT + 1]
        self.levels[row] = LEVEL_OF.take(present.clocks + 1, mode="clip")
        self.levels[row, PENDING] *= present.factors[ACTIVITY] > 0
        if granted is None:
            self.granted[row], self.gap[row], self.factors[row] = NOBODY, 0, 0.0
        else:
            self.granted[row], self.gap[row] = granted, self.levels[row, AGE, granted]
            self.factors[row] = present.factors[:, granted]
            self.levels[row, :, granted] = 0

    def keep_last(self, rows: int) -> None:
        for column in vars(self).values():
            if isinstance(column, np.ndarray):
                column[:rows] = column[self.rows - rows : self.rows]
        self.rows = rows

    def add_module(self) -> None:
        capacity = self._capacity = _capacity_for(self.levels.shape[2] + 1)
        self.keep_last(min(self.rows, capacity))
        one_more = ((0, 0), (0, 0), (0, 1))
        self.levels = np.pad(self.levels[:capacity], one_more)
        self.wishes = np.pad(self.wishes[:capacity], one_more)
        self.levels[:, AGE, -1] = LEVEL_OF[OLDEST]
