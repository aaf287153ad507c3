"""A resource that one module holds at a time, such as the gaze."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from mml_manager.arbiter import ByModule
from mml_manager.gate.config import SHORTEST_PERIOD, Exclusive, Requester
from mml_manager.gate.resource import (
    BY_OVERRIDE,
    LATENESS,
    NEVER_HEARD,
    NOBODY_ASKS,
    Adviser,
    Resource,
    ignore,
)
from mml_manager.waits import ROUNDING, Turns

BY_DWELL = "its min_dwell has not passed"


class ExclusiveResource(Resource):
    """Forwards the holder's messages, and sends a stop when nobody holds it any more.

    On a robot, call `hear` and `update`: a module asks while its latest message is fresh. In
    lock-step, where each tick brings every request, call `step` alone.
    """

    def __init__(self, config: Exclusive, adviser: Adviser) -> None:
        super().__init__(config, config.modules, adviser, own_turn=False)
        self.config = config
        self.forward: Callable[[Any], None] = ignore
        self.stop: Callable[[], None] = ignore
        self.run_times: Mapping[str, int] = {}  # the steps for which a grant is held, if several
        self._period = config.step_seconds()
        self._imposed: tuple[str | None, str] | None = None
        self._latest: dict[str, Any] = {}
        self._ever_heard: set[str] = set()
        self._fresh_until: dict[str, float] = {}
        self._silences: dict[str, float] = {}  # the latest between each slow publisher's messages
        self._ticked: ByModule | None = None  # the requests of the latest `step`
        self._unsent = False
        self._dwell_ends = self._step_ends = -math.inf
        self._closure: str | None = None  # the lock that leaves the learner no module
        self._followed: str | None = None  # the task of the latest decision
        self._switched_at = -math.inf
        self.configure(config.in_task(None), None, 0.0)

    def add_module(self, name: str, module: Requester) -> None:
        self.modules[name] = module
        self.adviser.add_module(name)

    def hear(self, name: str, message: Any, now: float) -> None:
        asked = self._asks(name, now)
        silence = now - self._fresh_until.get(name, now)
        self._latest[name] = message
        self._ever_heard.add(name)
        self._fresh_until[name] = now + self.modules[name].timeout
        self._unsent |= name == self.holder
        if not asked:
            self._may_begin_asking(name, now, silence)

    def set_activity(self, name: str, activity: float, now: float) -> None:
        asked = self._asks(name, now)
        super().set_activity(name, activity, now)
        if not asked:
            self._may_begin_asking(name, now)

    def update(self, now: float) -> float:
        self._heed(now)
        holder = self.holder
        if (
            now >= self._step_ends
            or (not self._asks(holder, now) if holder else self._woken_by_need(now))
            or self._imposition(self._requests_of_overrides(now), now) != self._imposed
        ):
            self.decide(now, self._requests(now), self.hints or None, self.context(now))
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
        """One step: locks, then overrides, then the dwell, then the waits, then the learner."""
        self.waits.advance(now)
        if self._barred:
            requests = {name: a for name, a in requests.items() if name not in self._barred}
        self._imposed = self._imposition(requests, now)
        self.waits.paused = self.suspended = self._imposed is not None
        if self._imposed:
            self._follow(requests, now, self._imposed[0])
            self._grant(*self._imposed, now)
            return self.holder
        if self._overrides:
            requests = {name: a for name, a in requests.items() if name not in self._overrides}
        situation = self.adviser.situation(
            requests, hints, context, None, self.task, self.importance
        )
        turns = self._follow(requests, now)
        if self.holder and now < self._dwell_ends and requests.get(self.holder, 0) > 0:
            self._grant(self.holder, BY_DWELL, now)
        else:
            self._grant(*self._choice(situation, requests, turns, now), now)
            self._end_step_for_late_modules(turns, now)
        self.adviser.record(situation, self.holder)
        return self.holder

    def step(
        self, now: float, requests: ByModule, hints: ByModule, context: ByModule
    ) -> str | None:
        self._ticked = requests
        self._heed(now)
        return self.decide(now, requests, hints, context)

    def end_dwell(self) -> None:
        self._dwell_ends = -math.inf

    def release(self) -> None:
        """Nobody holds it, until the next decision."""
        held, self.holder, self._step_ends = self.holder, None, -math.inf
        if held:
            self.stop()

    def restart_clock(self) -> None:
        self.release()
        self._dwell_ends = self._switched_at = -math.inf
        self._latest.clear()
        self._fresh_until.clear()
        self._silences.clear()
        self.waits.clear()
        self.locks.restart_clock()

    def state_of(self, name: str, now: float) -> str:
        if name == self.holder:
            return f"holds it: {self.reason}"
        if self._ticked is not None:
            if name not in self._ticked:
                return "does not ask"
        elif name not in self._fresh_until:
            return (
                "silent since a pause or a jump in time"
                if name in self._ever_heard
                else NEVER_HEARD
            )
        elif now >= self._fresh_until[name]:
            return f"silent for {now - self._fresh_until[name] + self.modules[name].timeout:.1f} s"
        lost = f"lost to {self.holder}: {self.reason}" if self.holder else f"waits: {self.reason}"
        return self._excuse(name) or lost

    def warnings(self, now: float) -> list[str]:
        ticked = dict.fromkeys(self._ticked or (), math.inf)
        cause = f", since {self.holder} holds it: {self.reason}" if self.holder else ""
        return [
            self._kept_waiting(name) + cause
            for name, fresh_until in (self._fresh_until | ticked).items()
            # A module that fell silent before its limit had passed is owed nothing.
            if self.waits.lateness(name) > LATENESS + max(0.0, now - fresh_until)
            and now < fresh_until + 2 * self._silences.get(name, 0.0)
        ]

    def _heed(self, now: float) -> None:
        """Acts on a change of locks, settings or task."""
        before, self._closure = self._barred, self._bar(now)
        if self.holder and (self.holder in self._off or self.locks.closed_by(now, self.holder)):
            self.release()  # with a stop, even if another module takes over
            self.end_dwell()
        if self.task != self._followed:
            # A task that flaps gets no more decisions than the period gives.
            if now >= self._switched_at + self._period:
                self._step_ends = min(self._step_ends, max(now, self._dwell_ends))
            self._followed, self._switched_at = self.task, now
        if self._ticked is None and (self._has_new_settings or before != self._barred):
            self.waits.advance(now)
            self._follow(self._requests(now), now, self.holder)
            for name in before.keys() - self._barred.keys():
                self._may_begin_asking(name, now)
        self._has_new_settings = False

    def _asks(self, name: str, now: float) -> bool:
        return now < self._fresh_until.get(name, -math.inf) and not self._excuse(name)

    def _requests(self, now: float) -> ByModule:
        return {n: self._activity.get(n, 1.0) for n in self._latest if self._asks(n, now)}

    def _may_begin_asking(self, name: str, now: float, silence: float = 0.0) -> None:
        if not self._asks(name, now) or name == self.holder:
            return
        self.waits.advance(now)
        if name in self._follow(self._requests(now), now, self.holder) and silence > 0:
            self._silences[name] = silence
            self.waits.returned(name, silence, self.modules[name].timeout)
        if not self._imposed and (self.holder is None or self.waits.slack(name) <= 0):
            self._step_ends = min(self._step_ends, max(now, self._dwell_ends))

    def _follow(self, requests: ByModule, now: float, holder: str | None = None) -> Turns:
        """Sets the waiting clocks going. Gives the turn of each module that waits or holds."""
        if not self.waits.bounds_any:
            return {}
        turns = {
            name: self._turn_of(name)
            for name, activity in requests.items()
            if activity > 0 and name not in self._overrides
        }
        lapsed = {n for n, end in self._fresh_until.items() if now >= end and not self._excuse(n)}
        self.waits.follow(turns, holder, lapsed)
        return turns

    def _woken_by_need(self, now: float) -> bool:
        is_idle = self.reason in (NOBODY_ASKS, *self._barred.values())
        return is_idle and any(self._asks(name, now) for name in self.needed)

    def _requests_of_overrides(self, now: float) -> ByModule:
        return {name: 1.0 for name in self._overrides if self._asks(name, now)}

    def _imposition(self, requests: ByModule, now: float) -> tuple[str | None, str] | None:
        if override := next((name for name in self._overrides if requests.get(name, 0) > 0), None):
            return override, BY_OVERRIDE
        return (None, self._closure) if self._closure else None

    def _choice(
        self, situation: Any, requests: ByModule, turns: Turns, now: float
    ) -> tuple[str | None, str]:
        winner = choice = self.adviser.suggest(situation)
        if choice is not None and not requests.get(choice, 0) > 0:
            winner = choice = None
        if turns:
            if self.holder in turns and self._would_miss_a_message(choice, now):
                choice = self.holder
            stays = choice == self.holder and choice not in self.run_times
            turn = self._period if stays or choice is None else turns[choice]
            winner = self.waits.overrule(turns, choice, turn)
        if winner is None:
            idle = self.locks.closed_by(now) or NOBODY_ASKS
            return None, "the learner chose nobody" if any(requests.values()) else idle
        return winner, self._reason_for(winner, choice)

    def _would_miss_a_message(self, choice: str | None, now: float) -> bool:
        """Whether a slow publisher that is due would come and go within the choice's dwell."""
        dwell_ends = now + (self.config.dwell_of(choice) if choice else 0.0)
        for name, silence in self._silences.items():
            expected = self._fresh_until[name] + silence
            lapses = expected + self.modules[name].timeout
            in_the_way = self._fresh_until[name] <= now < lapses <= dwell_ends + LATENESS
            due = self.waits.slack(name) < lapses + silence - now or not self.waits.has(name)
            if in_the_way and due and dwell_ends > now:
                return True
        return False

    def _end_step_for_late_modules(self, turns: Turns, now: float) -> None:
        """A module that is due, and lost to another that is, goes before its message is old."""
        for name in turns if self._fresh_until else ():
            slack = self.waits.slack(name)
            if slack < self._period - ROUNDING:
                pause = slack if slack > 0 else (self._fresh_until[name] - now) / 2
                soonest = max(now + max(pause, SHORTEST_PERIOD), self._dwell_ends)
                self._step_ends = min(self._step_ends, soonest)

    def _turn_of(self, name: str) -> float:
        return max(self._period * self.run_times.get(name, 1), self.config.dwell_of(name))

    def _grant(self, winner: str | None, reason: str, now: float) -> None:
        before, self.holder, self.reason = self.holder, winner, reason
        if winner != before:
            dwell = self.config.dwell_of(winner) if winner else 0.0
            self._dwell_ends = now + dwell if dwell else -math.inf
            self._unsent = winner in self._latest
            if winner is None:
                self.stop()
        if winner and winner in self.run_times and reason != BY_DWELL:
            last_step = now + (self.run_times[winner] - 0.5) * self._period
            self._dwell_ends = max(self._dwell_ends, last_step)
        self._step_ends = max(now + self._period, -math.inf if self._imposed else self._dwell_ends)
        self._send()
        if winner:
            self.grants[winner] += 1
        self.waits.serve(winner)
        self.on_decision()

    def _send(self) -> None:
        if self._unsent and self.holder:
            self.forward(self._latest[self.holder])
        self._unsent = False
