"""A resource that one module holds at a time, such as the gaze."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from mml_manager.arbiter import ByModule
from mml_manager.gate.config import Exclusive, Requester
from mml_manager.gate.holds import Hold
from mml_manager.gate.requests import Requests
from mml_manager.gate.resource import BY_OVERRIDE, NOBODY_ASKS, Adviser, Resource, ignore
from mml_manager.gate.turns import CommandTurns
from mml_manager.waits import Turns

BY_DWELL = "its min_dwell has not passed"
BY_COMMAND = "what it began has not ended"
# A client that waits for each result can only ask again once it has that. Without this pause it
# could never have two turns in a row (anticipatory scheduling: Iyer and Druschel, 2001).
SECONDS_FOR_NEXT_GOAL = 0.05
LONG_COMMAND = 60.0  # seconds. A longer one may have a time of day in place of its duration
DRIFT = 1e-6  # of a clock that adds up periods


class ExclusiveResource(Resource):
    """Forwards the holder's messages, and sends a stop when nobody holds it any more.

    On a robot, call `hear` and `update`: a module asks while its latest message is fresh, or
    until its `Command` has run. In lock-step, where each tick brings every request, call `step`.
    """

    def __init__(self, config: Exclusive, adviser: Adviser) -> None:
        super().__init__(config, config.modules, adviser, own_turn=False)
        self.config = config
        self.forward: Callable[[Any], None] = ignore
        self.stop: Callable[[], None] = ignore
        self.run_times: Mapping[str, int] = {}  # the steps for which a grant is held, if several
        self._period = config.step_seconds()
        self._imposed: tuple[str | None, str] | None = None
        self.requests = Requests(self.modules, config.max_hold)
        self._hold = Hold()
        self._turns = CommandTurns(self.waits, self.requests, self._shortest_turn)
        self._unsent = False
        self._step_ends = -math.inf
        self._closure: str | None = None  # the lock that leaves the learner no module
        self._followed: str | None = None  # the task of the latest decision
        self._switched_at = -math.inf
        self.configure(config.in_task(None), None, 0.0)

    def add_module(self, name: str, module: Requester) -> None:
        self.modules[name] = module
        self.adviser.add_module(name)

    def hear(self, name: str, message: Any, now: float) -> None:
        asked = self._asks(name, now)
        silence = now - self.requests.fresh_until.get(name, now)
        self.requests.hear(name, message, now)
        if name == self.holder:
            self._unsent = True
            if name in self.requests.commands:
                self._hold.last_until(now)
            if self.requests.begins_turn(name):  # or its commands could follow each other for ever
                self._decide_soon(now)
        if not asked:
            self._may_begin_asking(name, now, 0.0 if name in self.requests.commands else silence)

    def finish(self, name: str, now: float) -> None:
        """The goal that the module was granted has ended."""
        if self.requests.has_started(name):
            others_wait = any(other != name for other in self._asking(now))
            self._hold.last_until(now + others_wait * SECONDS_FOR_NEXT_GOAL)
            self.requests.finish(name, now, self._hold.end)

    def refusal(self, name: str, now: float) -> str | None:
        """Why the module may not have the resource at all, if it may not."""
        return self._off.get(name) or self.locks.closed_by(now, name)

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
            self.decide(now, self._asking(now), self.hints or None, self.context(now))
            if not self._imposed:
                due = self.requests.next_due(self.waits, now, self._period)
                self._step_ends = min(self._step_ends, max(due, self._hold.end))
        self._send(now)
        lapse = self.requests.fresh_until[self.holder] if self.holder else math.inf
        return min(self._step_ends, lapse, self.locks.next_timeout(now))

    def decide(
        self,
        now: float,
        requests: ByModule,
        hints: ByModule | None = None,
        context: ByModule | None = None,
    ) -> str | None:
        """One step: locks, then overrides, then the hold, then the waits, then the learner."""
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
        if self.holder and self.requests.is_overdue(self.holder, now) and len(requests) > 1:
            requests = {name: a for name, a in requests.items() if name != self.holder}
        # Or a long command would look better than a short one that earns more each second.
        costs = {n: self._turns.length(n) for n in requests} if self.requests.commands else None
        situation = self.adviser.situation(
            requests, hints, context, costs, self.task, self.importance
        )
        turns = self._follow(requests, now)
        if self.holder and requests.get(self.holder, 0) > 0 and self._keeps_it(turns, now):
            self._grant(self.holder, BY_DWELL if now < self._hold.firm_end else BY_COMMAND, now)
        else:
            self._grant(*self._choice(situation, requests, turns, now), now)
        # A learner knows of run times. A command is one step to it, as a dwell is.
        if self.reason != BY_COMMAND or self.holder in self.run_times:
            self.adviser.record(situation, self.holder, now)
        return self.holder

    def step(
        self, now: float, requests: ByModule, hints: ByModule, context: ByModule
    ) -> str | None:
        self.requests.tick(requests)
        self._heed(now)
        return self.decide(now, requests, hints, context)

    def end_dwell(self) -> None:
        self._hold = Hold()

    def release(self, why: str) -> None:
        """Nobody holds it, until the next decision. A command that was running is over."""
        held, self.holder, self.reason = self.holder, None, why
        self._hold, self._step_ends = Hold(), -math.inf
        if held:
            self.requests.leave(held)
            self.stop()

    def clear(self, why: str) -> None:
        """As `release`, and every request is forgotten."""
        self.release(why)
        self.requests.clear(why)

    def restart_clock(self) -> None:
        self.clear("time has jumped back, or has stood still")
        self._switched_at = -math.inf
        self.waits.clear()
        self.locks.restart_clock()

    def state_of(self, name: str, now: float) -> str:
        if name == self.holder:
            return f"holds it: {self.reason}"
        lost = f"lost to {self.holder}: {self.reason}" if self.holder else f"waits: {self.reason}"
        return self.requests.silence_of(name, now) or self._excuse(name) or lost

    def warnings(self, now: float) -> list[str]:
        cause = f", since {self.holder} holds it: {self.reason}" if self.holder else ""
        # A command counts as one turn, even if it outlasts what a round was reckoned to be.
        is_running = self._hold.end > max(now, self._hold.firm_end)
        late = self.requests.late(self.waits, now)
        owed = (name for name in late if name in self.waits.limits or not is_running)
        found = [self._kept_waiting(name) + cause for name in owed]
        if is_running and (left := self._hold.end - now) > max(self.config.max_hold, LONG_COMMAND):
            found += [
                f"{name} may wait {left:.0f} s more, until the command of {self.holder} ends. "
                f"Check that command's duration, or give {name} a max_wait"
                for name in self._asking(now)
                if name != self.holder and not self.modules[name].max_wait and not self._imposed
            ]
        return found

    def _heed(self, now: float) -> None:
        """Acts on a change of locks, settings or task."""
        before, self._closure = self._barred, self._bar(now)
        if self.holder and (why := self.refusal(self.holder, now)):
            self.release(why)  # with a stop, even if another module takes over
        for name in self.requests.waiting():
            overridden = self._imposed and name != self.holder and "an override holds the resource"
            self.requests.age(name, now, self.refusal(name, now), overridden or self._excuse(name))
        if self.task != self._followed:
            # A task that flaps gets no more decisions than the period gives.
            if now >= self._switched_at + self._period:
                self._decide_soon(now)
            self._followed, self._switched_at = self.task, now
        if self._has_new_settings or before != self._barred:
            self.waits.advance(now)
            self._follow(self._asking(now), now, self.holder)
            for name in before.keys() - self._barred.keys():
                self._may_begin_asking(name, now)
        self._has_new_settings = False

    def _decide_soon(self, now: float) -> None:
        self._step_ends = min(self._step_ends, max(now, self._hold.firm_end))

    def _asks(self, name: str, now: float) -> bool:
        return now < self.requests.fresh_until.get(name, -math.inf) and not self._excuse(name)

    def _asking(self, now: float) -> ByModule:
        fresh = (name for name, end in self.requests.fresh_until.items() if now < end)
        return {name: self._activity.get(name, 1.0) for name in fresh if not self._excuse(name)}

    def _may_begin_asking(self, name: str, now: float, silence: float = 0.0) -> None:
        if not self._asks(name, now) or name == self.holder:
            return
        self.waits.advance(now)
        if name in self._follow(self._asking(now), now, self.holder) and silence > 0:
            self.requests.silences[name] = silence
            self.waits.returned(name, silence, self.modules[name].timeout)
        if not self._imposed and (self.holder is None or self.waits.slack(name) <= 0):
            self._decide_soon(now)

    def _follow(self, requests: ByModule, now: float, holder: str | None = None) -> Turns:
        """Sets the waiting clocks going. Gives the turn of each module that waits or holds."""
        if not self.waits.bounds_any:
            return {}
        turns = {
            name: self._turns.length(name)
            for name, activity in requests.items()
            if activity > 0 and name not in self._overrides
        }
        lapsed = {name for name in self.requests.lapsed(now) if not self._excuse(name)}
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

    def _keeps_it(self, turns: Turns, now: float) -> bool:
        """Whether the hold goes on for another step."""
        if not self._hold.firm_end <= now < self._hold.end:
            return now < self._hold.firm_end
        return self._turns.may_go_on(turns, self.holder, min(self._period, self._hold.end - now))

    def _choice(
        self, situation: Any, requests: ByModule, turns: Turns, now: float
    ) -> tuple[str | None, str]:
        # A command with no rival does not wait for a learner that is busy.
        is_alone = len(requests) == 1 and self.requests.begins_turn(*requests)
        winner = choice = min(requests) if is_alone else self.adviser.suggest(situation)
        if choice is not None and not requests.get(choice, 0) > 0:
            winner = choice = None
        if turns:
            dwell = self.config.dwell_of(choice) if choice else 0.0
            if self.holder in turns and self.requests.would_be_missed(self.waits, now, dwell):
                choice = self.holder
            stays = choice == self.holder and choice not in self.run_times
            turn = self._period if stays or choice is None else turns[choice]
            winner = self._turns.winner(turns, choice, turn)
        if winner is None:
            idle = self.locks.closed_by(now) or NOBODY_ASKS
            return None, "the learner chose nobody" if any(requests.values()) else idle
        return winner, self._reason_for(winner, choice)

    def _shortest_turn(self, name: str) -> float:
        return max(self._period * self.run_times.get(name, 1), self.config.dwell_of(name))

    def _grant(self, winner: str | None, reason: str, now: float) -> None:
        before, self.holder, self.reason = self.holder, winner, reason
        if winner != before:
            dwell = self.config.dwell_of(winner) if winner else 0.0
            self._hold = Hold(now + dwell if dwell else -math.inf)
            self._unsent = winner in self.requests.latest
            if before:
                self.requests.leave(before)
            if winner is None:
                self.stop()
        if winner and winner in self.run_times and reason not in (BY_DWELL, BY_COMMAND):
            self._hold.last_until(now + self.run_times[winner] * self._period - DRIFT)
        self._send(now)
        self._step_ends = now + self._period
        if not self._imposed:
            self._step_ends = self._hold.next_decision(now, self._step_ends)
        if winner:
            self.grants[winner] += 1
        self.waits.serve(winner)
        self.on_decision()

    def _send(self, now: float) -> None:
        unsent, self._unsent = self._unsent, False
        if unsent and self.holder in self.requests.latest:
            if self.holder in self.requests.commands:
                self._hold.last_until(self.requests.start(self.holder, now))
            self.forward(self.requests.latest[self.holder])
