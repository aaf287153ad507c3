"""An account that holds spending to a rate: evenly, and over any window of time."""

import math
from bisect import insort
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

TOLERANCE = 0.05  # by which a window may exceed the budget; the long run never does
INSTANT = 1e-9


class Planned(NamedTuple):
    start: float
    seconds: float
    cost: float


def part_within(overlap: float, seconds: float) -> float:
    """Of a run of `seconds`, whose last `overlap` seconds lie in a window."""
    return overlap / seconds if overlap < seconds else 1.0


@dataclass(slots=True)
class Charge:
    cost: float  # as it counts in a window: less than `paid` after the rate has fallen
    expires: float
    began: float
    paid: float
    rate: float  # when it was made
    counted: bool = True

    def as_planned(self, window: float) -> Planned:
        return Planned(self.began, max(0.0, self.expires - window - self.began), self.cost)


class Budget:
    def __init__(self, rate: float, window: float) -> None:
        self.rate, self.window = rate, window
        self.allowance = rate * window * (1 + TOLERANCE)
        self._clear_at = -math.inf
        self._charges: deque[Charge] = deque()
        self._spent = 0.0
        self.total = 0.0  # of all charges so far

    def set_rate(self, rate: float, now: float) -> None:
        """What is still owed is paid off at the new rate.

        A run under a higher rate keeps its part of the window, so that a cut leaves room at once.
        """
        if self._clear_at > now:
            self._clear_at = now + (self._clear_at - now) * self.rate / rate
        self.rate, self.allowance = rate, rate * self.window * (1 + TOLERANCE)
        for charge in self._charges:
            charge.cost = charge.paid * min(1.0, rate / charge.rate)
        self._spent = sum(charge.cost for charge in self._charges if charge.counted)

    @property
    def ready_at(self) -> float:
        """When the even pace allows another run."""
        return self._clear_at - TOLERANCE * self.window

    def is_clear(self, now: float) -> bool:
        return now >= self._clear_at

    def affords_at(self, cost: float, now: float) -> float:
        """When a run of this cost may start."""
        return max(self.ready_at, self.fits_at(cost, now))

    def fits_at(self, cost: float, now: float) -> float:
        """When the window has room for a run. One over the allowance waits for an empty window."""
        excess, when = self.spent(now) + cost - self.allowance, -math.inf
        for charge in self._charges:
            if excess <= 1e-12 * self.allowance:
                break
            if charge.counted:
                excess, when = excess - charge.cost, max(when, charge.expires)
        return when

    def has_room_at(self, cost: float, later: Iterable[Planned], now: float, whole: bool) -> float:
        """`now`, if a run fits and leaves room for `later` ones. Else when to ask anew.

        A past run that lies partly within a window counts `whole`, or else by that part.
        """
        most = self.allowance * (1 + 1e-12) - cost
        runs = list(later)
        if self.spent(now) + sum(run.cost for run in runs) <= most or not self._charges:
            return now
        past = [each.as_planned(self.window) for each in self._charges if each.counted]
        if whole:
            past = [Planned(run.start + run.seconds, 0.0, run.cost) for run in past]
        starts, seconds, costs = np.array([*past, *runs]).reshape(-1, 3).T
        # The fullest windows end as a run does.
        ends = np.array([now, *(run.start + run.seconds for run in runs)])[:, None]
        seconds = np.maximum(seconds, INSTANT)
        # Where rounding leaves it in doubt, a run is within the window.
        done = (ends - starts + 2 * INSTANT) / seconds
        gone = (ends - self.window - starts - INSTANT) / seconds
        if ((done.clip(0, 1) - gone.clip(0, 1)) @ costs <= most).all():
            return now
        return min(self._charges[0].expires, now + TOLERANCE * self.window)

    def spent(self, now: float) -> float:
        """In the last window."""
        while self._charges and self._charges[0].expires <= now:
            self._uncount(self._charges.popleft())
        return max(0.0, self._spent)

    def used(self, now: float, unfinished: Iterable[Charge] = (), as_paid: bool = True) -> float:
        """Like `spent`, but of a run that began before the last window, only the part within it."""
        guesses = {id(charge) for charge in unfinished}
        return sum(
            (each.paid if as_paid else each.cost)
            * part_within(each.expires - now, each.as_planned(self.window).seconds)
            for each in self._charges
            if each.counted and each.expires > now and id(each) not in guesses
        )

    def charge(self, cost: float, now: float) -> Charge:
        self._clear_at = max(self._clear_at, now) + cost / self.rate
        self.total += cost
        return self._count(cost, now, now, self.rate)

    def correct(self, charge: Charge, cost: float, ended: float) -> Charge:
        """The run has ended and its cost is known. It stays in the window from its end."""
        self._uncount(charge)
        self._clear_at += (cost - charge.paid) / self.rate
        self.total += cost - charge.paid
        return self._count(cost, charge.began, ended, max(charge.rate, self.rate))

    def forgive(self, now: float) -> None:
        """An override may spend without limit, and must not starve the others long after it."""
        self._clear_at = min(self._clear_at, now + self.window)

    def _count(self, cost: float, began: float, ended: float, rate: float) -> Charge:
        charge = Charge(cost * (self.rate / rate), ended + self.window, began, cost, rate)
        self._spent = self.spent(ended) + charge.cost
        insort(self._charges, charge, key=attrgetter("expires"))
        return charge

    def _uncount(self, charge: Charge) -> None:
        if charge.counted:
            self._spent -= charge.cost
            charge.counted = False
