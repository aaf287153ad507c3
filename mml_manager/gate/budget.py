"""An account that holds spending to a rate: evenly, and over any window of time."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

TOLERANCE = 0.05  # by which a window may exceed the budget; the long run never does


@dataclass(slots=True)
class Charge:
    cost: float
    expires: float
    counted: bool = True


class Budget:
    def __init__(self, rate: float, window: float) -> None:
        self.rate, self.window = rate, window
        self.allowance = rate * window * (1 + TOLERANCE)
        self._clear_at = -math.inf
        self._charges: deque[Charge] = deque()
        self._spent = 0.0
        self.total = 0.0  # of all charges so far
        self._rates: deque[tuple[float, float]] = deque()  # since when, if the rate changes

    def set_rate(self, rate: float, now: float) -> None:
        """What is still owed is paid off at the new rate. A window allows what its rates did."""
        if self._clear_at > now:
            self._clear_at = now + (self._clear_at - now) * self.rate / rate
        self.rate = rate
        self._rates.append((now, rate))
        while self._rates[0][0] < now - self.window:
            self._rates.popleft()
        mean = sum(each for _, each in self._rates) / len(self._rates)
        self.allowance = max(rate, mean) * self.window * (1 + TOLERANCE)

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

    def has_room_at(self, cost: float, later: Iterable[tuple[float, float]], now: float) -> float:
        """`now`, if a run leaves room for `later` ones, by time and cost. Else when to ask anew."""
        spent, charges = self.spent(now) + cost, iter(self._charges)
        oldest = next(charges, None)
        for when, later_cost in later:
            while oldest and oldest.expires <= when:
                spent -= oldest.cost * oldest.counted
                oldest = next(charges, None)
            spent += later_cost
            if spent > self.allowance * (1 + 1e-12) and self._charges:
                return self._charges[0].expires
        return now

    def spent(self, now: float) -> float:
        """In the last window."""
        while self._charges and self._charges[0].expires <= now:
            self._uncount(self._charges.popleft())
        return max(0.0, self._spent)

    def charge(self, cost: float, now: float) -> Charge:
        self._clear_at = max(self._clear_at, now) + cost / self.rate
        self.total += cost
        return self._count(cost, now)

    def correct(self, charge: Charge, cost: float, now: float) -> Charge:
        """The run has ended and its cost is known. It stays in the window from its end."""
        self._uncount(charge)
        self._clear_at += (cost - charge.cost) / self.rate
        self.total += cost - charge.cost
        return self._count(cost, now)

    def forgive(self, now: float) -> None:
        """An override may spend without limit, and must not starve the others long after it."""
        self._clear_at = min(self._clear_at, now + self.window)

    def _count(self, cost: float, now: float) -> Charge:
        self._spent = self.spent(now) + cost
        self._charges.append(Charge(cost, now + self.window))
        return self._charges[-1]

    def _uncount(self, charge: Charge) -> None:
        if charge.counted:
            self._spent -= charge.cost
            charge.counted = False
