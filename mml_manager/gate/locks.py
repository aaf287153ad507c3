"""Locks, which close a resource to every module."""

import math
from collections.abc import Mapping

from mml_manager.gate.config import Lock


class Locks:
    """A lock with a timeout is engaged unless it has lately been heard to be open."""

    def __init__(self, locks: Mapping[str, Lock]) -> None:
        self._timeouts = {name: lock.timeout for name, lock in locks.items()}
        self._heard: dict[str, tuple[bool, float]] = {}

    def hear(self, name: str, engaged: bool, now: float) -> None:
        self._heard[name] = engaged, now

    def closed_by(self, now: float) -> str | None:
        """Why the resource is closed, if it is."""
        for name, timeout in self._timeouts.items():
            engaged, heard_at = self._heard.get(name, (False, None))
            if engaged:
                return f"lock {name} is engaged"
            if timeout and heard_at is None:
                return f"lock {name} was never heard"
            if timeout and heard_at is not None and now >= heard_at + timeout:
                return f"lock {name} is silent"
        return None

    def next_timeout(self, now: float) -> float:
        ends = (heard_at + self._timeouts[name] for name, (_, heard_at) in self._heard.items())
        return min((end for end in ends if end > now), default=math.inf)

    def restart_clock(self) -> None:
        """What was engaged stays so; what was open with a timeout must be heard again."""
        self._heard = {name: heard for name, heard in self._heard.items() if heard[0]}
