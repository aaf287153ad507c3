"""The log as a regression problem: a target, and a column for any term."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mml_manager.learners.base import Floats
from mml_manager.learners.default.blocks import LONGEST_EPISODE
from mml_manager.learners.default.history import ACTIVITY, Log
from mml_manager.learners.default.terms import (
    ANY,
    CLOCKS,
    FACTORS,
    LONGEST_ORDER,
    LUMP,
    NOBODY,
    NOW,
    START,
    Delay,
    Term,
    by_level,
    completes,
)

Rows = NDArray[np.intp]
MOST_SUMMED = 32  # a neglect term is shared only among this many modules or fewer
BELIEVED_FROM = 3  # a size of reward counts in full once it has come this often


def without_outliers(rewards: Floats) -> Floats:
    middle = np.partition(rewards, len(rewards) // 2)[len(rewards) // 2]
    sizes = np.sort(np.abs(rewards[rewards != middle] - middle))
    if len(sizes) == 0:
        return rewards.copy()
    limit = min(4 * sizes[-min(BELIEVED_FROM, len(sizes))], 1000 * sizes[len(sizes) * 3 // 4])
    return rewards.clip(middle - limit, middle + limit)


def _totals(values: Floats) -> Floats:
    totals = np.zeros(len(values) + 1)
    np.cumsum(values, out=totals[1:])
    return totals


def _stretches(ends: Any) -> tuple[Rows, Rows]:
    """For each row, its stretch's first row and the one past its last."""
    bounds = np.concatenate([[0], ends.nonzero()[0] + 1, [len(ends)]])
    number = ends.cumsum() - ends
    return bounds[number], bounds[number + 1]


class Window:
    """The log's rows from `first` up to `stop`."""

    def __init__(self, log: Log, stop: int, first: int = 0) -> None:
        part, rows = slice(first, stop), stop - first
        self.rows, self.modules = rows, log.levels.shape[2]
        self.granted, self.gap, self.run = log.granted[part], log.gap[part], log.run[part]
        self.factors, self.levels, self.wishes = (
            log.factors[part],
            log.levels[part],
            log.wishes[part],
        )
        self.ended, self._elapsed = log.ended[part], log.elapsed[part]
        self.rewards = without_outliers(log.reward[part])
        self.episodes = int(self.ended.sum())
        self.episodic = self.episodes >= 2 and rows <= LONGEST_EPISODE * self.episodes
        self.paid_at_ends = self.episodic and not self.rewards[~self.ended].any()
        self._now = np.arange(rows)
        self._start, self._stop = _stretches(self.ended)
        self.paydays = self.ended if self.episodes else self.rewards != 0
        if self.episodic:
            self._phase = np.minimum(self._elapsed, 4 * LONGEST_EPISODE)
            self._phase_rows = np.maximum(np.bincount(self._phase), 1)
        self.freedom = max(1, rows - (len(self._phase_rows) if self.episodic else 1))
        target = self.centred(self.rewards + self._prospects() if self.episodic else self.rewards)
        self.flat = bool(np.abs(target).max() <= 1e-9 * np.abs(self.rewards).max())
        self.target = np.zeros(rows) if self.flat else target

    def centred(self, column: Floats) -> Floats:
        """Less its mean; in episodes, less its mean at the same step of the other episodes."""
        if self.episodic:
            return column - (np.bincount(self._phase, column) / self._phase_rows)[self._phase]
        return column - column.sum() / self.rows

    def noisiness(self, residual: Floats) -> Floats:
        """The variance at each row's step of the episode, over that of all rows."""
        squares = residual * residual
        if not self.episodic or not squares.any():
            return np.ones(self.rows)
        sums = np.bincount(self._phase, squares / squares.mean())
        return ((sums + 1) / (self._phase_rows + 1))[self._phase]

    def _prospects(self) -> Floats:
        """The change in the reward still to be expected, judged by the episode's length alone.

        Ending an episode forgoes that reward, so this is how a cost per step teaches haste. It is
        kept from drowning rewards that vary by themselves.
        """
        totals = _totals(self.rewards)
        over = self.ended[self._stop - 1]
        phases, to_come = self._phase[over], (totals[self._stop] - totals[:-1])[over]
        expected = np.bincount(phases, to_come) / np.maximum(np.bincount(phases), 1)
        following = expected.take(self._phase + 1, mode="clip")
        change = self.centred(following * ~self.ended - self._regret(expected[0], following))
        own, added = float(self.rewards.std()), float(change.std())
        if own > 1e-9 * added and added > 1.5 * own:
            return change * (1.5 * own / added)
        return change

    def _regret(self, mean_return: float, following: Floats) -> Floats:
        """More blame for bad endings: an episode that escapes one failure may meet another later,
        and that must hide neither. So a failure is compared with an average episode at least.
        """
        endings = self.rewards[self.ended]
        failed = self.rewards < endings.mean() - 0.5 * endings.std() - 1e-9 * abs(endings[0])
        if endings.min() < 0 and self.paid_at_ends:
            failed |= self.rewards == endings.min()
            mean_return = max(mean_return, 0.0)
        return self.ended * failed * (mean_return - following).clip(0)

    @cached_property
    def _lumps(self) -> tuple[Rows, Rows]:
        return _stretches(self.paydays)

    def stretch_numbers(self, delay: Delay) -> Rows:
        """Numbers the stretches of rows that share one credit."""
        if delay == LUMP:
            return self.paydays.cumsum() - self.paydays
        return self._now // (delay.last - delay.first + 1)

    def width(self, delay: Delay) -> float:
        if delay == LUMP:
            return self.rows / max(1, int(self.paydays.sum()))
        return delay.last - delay.first + 1

    def is_stuck(self) -> bool:
        """Whether all through the newer half, the outcome has been the worst that was seen."""
        outcomes = self.rewards
        if self.episodes >= 4:
            outcomes = np.diff(_totals(self.rewards)[1:][self.ended], prepend=0)
        slack = 1e-9 * np.abs(outcomes).max()
        return bool(outcomes[len(outcomes) // 2 :].max() <= outcomes.min() + slack)

    @cached_property
    def ask_rates(self) -> Floats:
        return (self.wishes[-256:, 0] > 0).mean(axis=0)

    @cached_property
    def earlier(self) -> Rows:
        """Row k holds who was granted k decisions before, within the episode."""
        earlier = np.full((LONGEST_ORDER, self.rows), NOBODY)
        for back in range(min(LONGEST_ORDER, self.rows)):
            earlier[back, back:] = self.granted[: self.rows - back]
            earlier[back, self._elapsed < back] = START
        return earlier

    def simplified(self, term: Term) -> Term:
        """What happens only as a lump is paid needs no delay."""
        if term.delay == LUMP and term.kind != "wish":
            sizes = np.abs(self.sizes(term))
            if sizes @ self.paydays > 0.6 * sizes.sum():
                return term._replace(delay=NOW)
        return term

    def column(self, term: Term) -> Floats:
        sizes = self.sizes(term)
        column = self.delayed(sizes, term.delay)
        return column if column @ column > 1e-14 * (sizes @ sizes) else np.zeros(self.rows)

    def delayed(self, sizes: Floats, delay: Delay) -> Floats:
        sizes = self.centred(sizes)
        if delay == NOW:
            return sizes
        totals = _totals(sizes)
        if delay == LUMP:
            return self.centred((totals[1:] - totals[self._lumps[0]]) * self.paydays)
        first, last = delay
        newest = np.maximum(self._now - first + 1, self._start)
        oldest = np.maximum(self._now - last, self._start)
        return self.centred(totals[newest] - totals[oldest]) / (last - first + 1)

    def credited(self, residual: Floats, delay: Delay) -> Floats:
        """For each row, the residual that follows it with this delay, scaled to unit variance."""
        if delay == LUMP:
            credit = (residual * self.paydays)[self._lumps[1] - 1]
        elif delay == NOW:
            credit = residual
        else:
            totals = _totals(residual)
            stop = np.minimum(self._now + delay.last + 1, self._stop)
            credit = totals[stop] - totals[np.minimum(self._now + delay.first, self._stop)]
        credit = self.centred(credit)
        return credit / (np.sqrt(credit @ credit / self.rows) or 1.0)

    def sizes(self, term: Term) -> Floats:
        """How much of the term happened in each row."""
        if term.kind == "order":
            newest_first = np.array(term.order[::-1])[:, None]
            return (self.earlier[: len(term.order)] == newest_first).all(axis=0).astype(np.float64)
        if term.kind in ("run", "runs"):
            return completes(term.kind, term.length, self.run) * (self.granted == term.module) * 1.0
        shape, factor = by_level(term.shape), FACTORS.index(term.factor)
        if term.kind == "grant":
            sizes = shape[self.gap] * self.factors[:, factor]
            return sizes if term.module == ANY else sizes * (self.granted == term.module)
        modules = slice(None) if term.module == ANY else term.module
        if term.kind == "wish":
            sizes = self.wishes[:, factor - ACTIVITY, modules].astype(np.float64)
            return sizes.sum(axis=1) if term.module == ANY else sizes
        sizes = shape.take(self.levels[:, CLOCKS.index(term.clock), modules])
        if factor:
            sizes *= self.wishes[:, factor - ACTIVITY, modules]
        return sizes @ np.ones(self.modules) if term.module == ANY else sizes
