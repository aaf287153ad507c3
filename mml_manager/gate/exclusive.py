"""A resource that one module holds at a time, such as the gaze."""

import math
from collections.abc import Callable
from typing import Any

from mml_manager.arbiter import ByModule
from mml_manager.gate.config import Exclusive, Requester
from mml_manager.gate.resource import (
    BY_LEARNER,
    BY_MAX_WAIT,
    BY_OVERRIDE,
    NEVER_HEARD,
    NOBODY_ASKS,
    Adviser,
    Resource,
    ignore,
)

BY_DWELL = "its min_dwell has not passed"


class ExclusiveResource(Resource):
    """Forwards the holder's messages, and sends a stop when nobody holds it any more.

    On a robot, call `hear` and `update`: a module asks while its latest message is fresh. In
    lock-step, where each tick brings every request, call `decide` alone.
    """

    def __init__(self, config: Exclusive, adviser: Adviser) -> None:
        super().__init__(config, config.modules, adviser)
        self.config = config
        self.forward: Callable[[Any], None] = ignore
        self.stop: Callable[[], None] = ignore
        self._period = config.step_seconds()
        self._can_be_imposed = bool(config.locks or self._overrides)
        self._imposed: tuple[str | None, str] | None = None
        self._latest: dict[str, Any] = {}
        self._fresh_until: dict[str, float] = {}
        self._unsent = False
        self._dwell_ends = self._step_ends = -math.inf

    def add_module(self, name: str, module: Requester) -> None:
        self.modules[name] = module
        self.adviser.add_module(name)

    def hear(self, name: str, message: Any, now: float) -> None:
        asked = self._asks(name, now)
        self._latest[name] = message
        self._fresh_until[name] = now + self.modules[name].timeout
        self._unsent |= name == self.holder
        if not asked:
            self._may_begin_asking(name, now)

    def set_activity(self, name: str, activity: float, now: float) -> None:
        asked = self._asks(name, now)
        super().set_activity(name, activity, now)
        if not asked:
            self._may_begin_asking(name, now)

    def update(self, now: float) -> float:
        holder = self.holder
        if (
            now >= self._step_ends
            or (not self._asks(holder, now) if holder else self._woken_by_need(now))
            or self._imposition(self._requests_of_overrides(now), now) != self._imposed
        ):
            requests = {n: self._activity.get(n, 1.0) for n in self._latest if self._asks(n, now)}
            self.decide(now, requests, self.hints or None, self.context(now))
        self._send()
        lapse = self._fresh_until[self.holder] if self.holder else math.inf
        return min(self._step_ends, lapse, self.locks.next_timeout(now))

    def decide(
        self,
        now: float,
        requests: ByModule,
        hints: ByModule | None = None,
        context: ByModule | None = None,
    ) -> str | None:
        """One step: locks, then overrides, then the dwell, then `max_wait`, then the learner."""
        if self._can_be_imposed:
            self.waits.advance(now)
            self._imposed = self._imposition(requests, now)
            self.waits.paused = self.suspended = self._imposed is not None
            if self._imposed:
                self._grant(*self._imposed, requests, now)
                return self.holder
            requests = {name: a for name, a in requests.items() if name not in self._overrides}
        situation = self.adviser.situation(requests, hints, context)
        if self.holder and now < self._dwell_ends and requests.get(self.holder, 0) > 0:
            self._grant(self.holder, BY_DWELL, requests, now)
        else:
            self._grant(*self._choice(situation, requests, now), requests, now)
        self.adviser.record(situation, self.holder)
        return self.holder

    def release(self) -> None:
        """Nobody holds it, until the next decision."""
        held, self.holder, self._step_ends = self.holder, None, -math.inf
        if held:
            self.stop()

    def restart_clock(self) -> None:
        self.release()
        self._dwell_ends = -math.inf
        self._latest.clear()
        self._fresh_until.clear()
        self.locks.restart_clock()

    def state_of(self, name: str, now: float) -> str:
        if name == self.holder:
            return f"holds it: {self.reason}"
        if name not in self._fresh_until:
            return NEVER_HEARD
        if now >= self._fresh_until[name]:
            return f"silent for {now - self._fresh_until[name] + self.modules[name].timeout:.1f} s"
        lost = f"lost to {self.holder}: {self.reason}" if self.holder else f"waits: {self.reason}"
        return self._excuse(name) or lost

    def _asks(self, name: str, now: float) -> bool:
        return now < self._fresh_until.get(name, -math.inf) and not self._excuse(name)

    def _may_begin_asking(self, name: str, now: float) -> None:
        if self._asks(name, now) and name != self.holder:
            self.waits.advance(now)
            self.waits.stop(name)
            self.waits.start(name)
            if self.holder is None and not self._imposed:
                self._step_ends = now

    def _woken_by_need(self, now: float) -> bool:
        return self.reason == NOBODY_ASKS and any(self._asks(name, now) for name in self.needed)

    def _requests_of_overrides(self, now: float) -> ByModule:
        return {name: 1.0 for name in self._overrides if self._asks(name, now)}

    def _imposition(self, requests: ByModule, now: float) -> tuple[str | None, str] | None:
        if lock := self.locks.closed_by(now):
            return None, lock
        return next(((n, BY_OVERRIDE) for n in self._overrides if requests.get(n, 0) > 0), None)

    def _choice(self, situation: Any, requests: ByModule, now: float) -> tuple[str | None, str]:
        choice = self.adviser.suggest(situation)
        if choice is not None and not requests.get(choice, 0) > 0:
            choice = None
        if self.waits.limits:
            self.waits.advance(now)
            asking = {name for name in self.waits.limits if requests.get(name, 0) > 0}
            if urgent := self.waits.most_urgent(asking, choice, self._turn_of, starts_turn=True):
                return urgent, BY_MAX_WAIT
        if choice is None:
            return None, "the learner chose nobody" if any(requests.values()) else NOBODY_ASKS
        return choice, BY_LEARNER

    def _turn_of(self, name: str | None) -> float:
        stays = name is None or name == self.holder
        return self._period if stays else max(self._period, self.config.dwell_of(name or ""))

    def _grant(self, winner: str | None, reason: str, requests: ByModule, now: float) -> None:
        before, self.holder, self.reason = self.holder, winner, reason
        if winner != before:
            dwell = self.config.dwell_of(winner) if winner else 0.0
            self._dwell_ends = now + dwell if dwell else -math.inf
            self._unsent = winner in self._latest
            if winner is None:
                self.stop()
        self._step_ends = max(now + self._period, -math.inf if self._imposed else self._dwell_ends)
        self._send()
        if winner:
            self.grants[winner] += 1
        for name in self.waits.limits:
            if name != winner and requests.get(name, 0) > 0:
                self.waits.start(name)
            else:
                self.waits.stop(name)
        self.on_decision()

    def _send(self) -> None:
        if self._unsent and self.holder:
            self.forward(self._latest[self.holder])
        self._unsent = False
