"""Locks, which close a resource to the modules, or keep a robot from moving."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

SECONDS_TO_BE_HEARD = 5.0


class Heard(NamedTuple):
    engaged: bool
    at: float  # on the resource's clock
    at_wall: float


class Locks:
    """A lock with a timeout is engaged unless it has lately been heard to be open.

    One without is engaged from `start` until it is heard, for at most `SECONDS_TO_BE_HEARD`.
    Each `now` is on the resource's clock. That may be simulated and stop, so the time for which
    it has stood still counts as silence too.

    Args:
        timeouts: The seconds of each lock, by its name; 0 for none.
        spares: The modules that each lock leaves free, by the lock's name.
    """

    def __init__(
        self, timeouts: Mapping[str, float], spares: Mapping[str, Collection[str]] | None = None
    ) -> None:
        self._timeouts, self._spares = timeouts, spares or {}
        self._heard: dict[str, Heard] = {}
        self._wall: Callable[[], float] = lambda: 0.0
        self._awaited_until = self._queued_until = -math.inf
        self._latest_now, self._moved_at = -math.inf, 0.0

    def start(self, wall_clock: Callable[[], float]) -> None:
        """Call it again after a time in which messages may have been missed."""
        if not self._timeouts:
            return
        self._wall = wall_clock
        self._awaited_until = wall_clock() + SECONDS_TO_BE_HEARD
        self._heard = {name: heard for name, heard in self._heard.items() if heard.engaged}

    def await_queue(self, seconds: float) -> None:
        """After a hang a `true` may wait behind other messages, so it is closed for this long."""
        if self._timeouts:
            self._queued_until = self._wall() + seconds

    def hear(self, name: str, engaged: bool, now: float) -> None:
        self._heard[name] = Heard(engaged, now, self._wall())

    def closed_by(self, now: float, module: str | None = None) -> str | None:
        """Why the resource is closed to `module`, if it is. By default to one that none spares."""
        locks = (name for name in self._timeouts if module not in self._spares.get(name, ()))
        causes = (self._why_closed(name, now) for name in locks)
        is_queued = self._wall() < self._queued_until
        return next(filter(None, causes), "its locks are being read" if is_queued else None)

    def is_engaged(self, name: str) -> bool:
        """Whether its last message engaged it."""
        return name in self._heard and self._heard[name].engaged

    def is_silent(self, name: str, now: float) -> bool:
        """Whether it is engaged only for want of a message."""
        return not self.is_engaged(name) and self._why_closed(name, now) is not None

    def _why_closed(self, name: str, now: float) -> str | None:
        wall, heard, timeout = self._wall(), self._heard.get(name), self._timeouts[name]
        if now != self._latest_now:
            self._latest_now, self._moved_at = now, wall
        if heard is None:
            if timeout:
                return f"lock {name} was never heard"
            return f"lock {name} is not heard yet" if wall < self._awaited_until else None
        if heard.engaged:
            return f"lock {name} is engaged"
        standstill = wall - max(self._moved_at, heard.at_wall)
        if timeout and now + standstill >= heard.at + timeout:
            return f"lock {name} is silent"
        return None

    def next_timeout(self, now: float) -> float:
        ends = [heard.at + self._timeouts[name] for name, heard in self._heard.items()]
        if len(ends) < len(self._timeouts):
            ends.append(now + (self._awaited_until - self._wall()))
        ends.append(now + (self._queued_until - self._wall()))
        return min((end for end in ends if end > now), default=math.inf)

    def restart_clock(self) -> None:
        """What was open with a timeout must be heard again. The others stay as they were."""
        self._heard = {
            name: heard._replace(at=-math.inf)
            for name, heard in self._heard.items()
            if heard.engaged or not self._timeouts[name]
        }
