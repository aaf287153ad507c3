"""Bounds how long a module waits, and leaves the learner every choice that keeps the bound."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from operator import itemgetter

DEFAULT_FACTOR = 4.0
ROUNDING = 1e-9

Turns = Mapping[str, float]  # for how long a grant of each module keeps the others waiting


@dataclass(slots=True)
class Wait:
    began: float
    limit: float
    stated: bool  # by `max_wait`, so it goes before the default bound
    deadline: float  # counted from its first request since its last turn
    firm_deadline: float | None = None  # counted from when it last began to ask, while it asks
    paused_at: float | None = None
    grace: float = 0.0  # past `limit`, since that was set in the middle of the wait


Queue = list[tuple[float, str, Wait]]


class Waits:
    """One waiting clock for each module. All stand still while `paused`.

    A module's limit is its entry in `limits`, or else `factor` times a round: the turns of the
    modules that asked when it began to wait, which round robin would serve first.

    A choice is allowed if, after its turn, the waiting modules can still be served in time in the
    order of their deadlines, which is the best order (Jackson's rule, 1955). A module that begins
    to wait always fits at the end of that order, because its limit is at least one round.

    With `own_turn`, as on a budget, a round includes the module's own turn, and the module is
    served at some time within that turn. Otherwise it is served as its turn starts.
    """

    def __init__(
        self, limits: Mapping[str, float], factor: float | None, own_turn: bool = False
    ) -> None:
        self.limits, self.factor = limits, factor or math.inf
        self.paused = False
        self.served: set[str] = set()  # have had a turn since they joined
        self.last_wait = 0.0  # `asked_for` of the module that was served last
        self._own_turn = own_turn
        self._time = 0.0
        self._read_at: float | None = None
        self._waits: dict[str, Wait] = {}

    @property
    def bounds_any(self) -> bool:
        return self.factor < math.inf or bool(self.limits)

    def advance(self, now: float) -> None:
        if not self.paused and self._read_at is not None:
            self._time += max(0.0, now - self._read_at)
        self._read_at = now

    def follow(
        self, turns: Turns, holder: str | None = None, between_messages: Collection[str] = ()
    ) -> None:
        """The modules of `turns` ask now, and all but `holder` wait.

        A module that stops asking keeps its place. Its clock stands still, unless it is only
        `between_messages`.
        """
        unchanged = set()
        for name, wait in self._waits.items():
            if name not in turns:
                wait.firm_deadline = None
                if name not in between_messages:
                    wait.paused_at = self._time if wait.paused_at is None else wait.paused_at
                    continue
            if wait.paused_at is not None:
                wait.began += self._time - wait.paused_at
                wait.deadline += self._time - wait.paused_at
                wait.paused_at = None
            if wait.firm_deadline and not wait.stated:
                unchanged.add(name)
        everyone = sum(turns.values())
        if self._own_turn:  # a round that was only guessed may turn out shorter
            for wait in self._waits.values():
                if not wait.stated and wait.paused_at is None:
                    wait.deadline = min(wait.deadline, wait.began + self.factor * everyone)
        unchanged.difference_update(self.limits)
        for name in [name for name in turns if name not in unchanged]:
            turn = turns[name]
            one_round = everyone if self._own_turn else everyone - turn or turn
            limit = self.limits.get(name, self.factor * one_round)
            if (old := self._waits.get(name)) and self.limits.get(name) != (
                old.limit if old.stated else None
            ):
                # `limits` has changed. The place goes by the whole wait, but a promise cannot
                # reach into the past.
                promised = (old.stated and old.firm_deadline) or math.inf
                end = old.began + limit
                firm = max(end, min(promised, self._time + limit))
                grace = firm - end if firm > end else 0.0
                self._waits[name] = Wait(
                    old.began, limit, name in self.limits, end, firm, None, grace
                )
            elif name != holder and not (old and old.firm_deadline):
                end = self._time + limit
                anew = Wait(self._time, limit, name in self.limits, end)
                wait = self._waits.setdefault(name, anew)
                wait.deadline, wait.firm_deadline = min(wait.deadline, end), end

    def returned(self, name: str, silence: float, fresh_for: float) -> None:
        """A slow publisher asks again. If its next message would be too late, this one is due."""
        wait = self._waits[name]
        if wait.began == self._time:  # its place dates from its last turn, not from this message
            wait.deadline -= silence
        if wait.deadline < self._time + fresh_for + 1.25 * silence:
            wait.deadline = min(wait.deadline, self._time)

    def excuse_past(self, name: str) -> None:
        """The module keeps its place, but it is not late until a whole limit from now."""
        if wait := self._waits.get(name):
            wait.grace = (self._time if wait.paused_at is None else wait.paused_at) - wait.began

    def serve(self, name: str | None) -> None:
        if name is not None:
            self.last_wait = self.asked_for(name)
            self._waits.pop(name, None)
            self.served.add(name)

    def clear(self) -> None:
        self._waits.clear()

    def has(self, name: str) -> bool:
        return name in self._waits

    def slack(self, name: str) -> float:
        """For how much longer the module can wait."""
        wait = self._waits.get(name)
        running = wait is not None and wait.paused_at is None
        return wait.deadline - self._time if wait and running else math.inf

    def waited(self, name: str) -> float:
        wait = self._waits.get(name)
        return 0.0 if wait is None or wait.paused_at is not None else self._time - wait.began

    def asked_for(self, name: str) -> float:
        """For how long a module with a stated limit has asked without a break. For others, 0."""
        wait = self._waits.get(name)
        if not (wait and wait.stated and wait.firm_deadline and wait.limit < math.inf):
            return 0.0
        return min(self.waited(name), self._time + wait.limit - wait.firm_deadline)

    def lateness(self, name: str) -> float:
        """By how much the module has waited past its limit; negative if it has not."""
        wait = self._waits.get(name)
        return self.waited(name) - wait.limit - wait.grace if wait else -math.inf

    def most_urgent(self, turns: Turns, holder: str | None) -> tuple[str | None, float]:
        """Of the modules with a stated limit: the first, and for how long all can be put off."""
        stated = (n for n in self.limits if n in turns and n in self._waits and n != holder)
        queue = sorted((self._waits[name].deadline + turns[name], name) for name in stated)
        room, time = math.inf, self._time
        for deadline, name in queue:
            time += turns[name]
            room = min(room, deadline - time)
        return (queue[0][1] if room < math.inf else None), room

    def overrule(
        self, turns: Turns, choice: str | None, turn: float, shortest: Turns | None = None
    ) -> str | None:
        """Which module of `turns` goes now, given the learner's `choice` and that one's `turn`.

        `shortest` are the turns as a stated limit may cut them, if it may.
        """
        if self._has_time_to_spare(turns, turn):
            return choice
        waits = [(n, w) for n, w in self._waits.items() if n in turns and w.limit < math.inf]
        by_place, firm = self._queues(waits, turns)
        joined = () if self.served.issuperset(turns) else by_place
        newcomers = [n for _, n, wait in joined if not wait.stated and n not in self.served]
        winner = newcomers[0] if newcomers and choice not in newcomers else choice
        # Where not all can be served in time, a later check overrules an earlier one.
        checks = [] if newcomers else [(by_place, turns, False, self.factor)]
        if newcomers or self.limits or firm is not by_place:  # or the first check covers it
            checks.append((firm, turns, False, 1.0))
        if self.limits:
            cut = shortest or turns
            promised = self._queues([each for each in waits if each[1].stated], cut)
            checks += [(queue, cut, True, 1.0) for queue in promised]
        for queue, lengths, stated, pace in checks:
            length = lengths.get(winner or "", turn)
            if winner == choice:
                length = turn if lengths is turns else min(turn, length)
            if self._misses(queue, lengths, winner, length, stated, pace):
                winner = next(name for _, name, wait in queue if wait.stated == stated)
        return winner

    def _has_time_to_spare(self, turns: Turns, turn: float) -> bool:
        """Whether all could be served before the first deadline, so that no order is needed."""
        if not self.served.issuperset(turns):
            return False
        now, pace, first = self._time, self.factor, math.inf
        time = now + turn
        for name, wait in self._waits.items():
            if name in turns:
                neglected = not wait.stated and (now - wait.began) * pace > wait.limit
                time += turns[name] * pace if neglected else turns[name]
                if wait.deadline < first:
                    first = wait.deadline
                if time > first:
                    return False
        return True

    def _queues(self, waits: list[tuple[str, Wait]], turns: Turns) -> tuple[Queue, Queue]:
        """By `deadline`, and by `firm_deadline`. Each is for the end of the module's turn."""
        own = dict.fromkeys(turns, 0.0) if self._own_turn else turns
        by_place = sorted([(w.deadline + own[n], n, w) for n, w in waits], key=itemgetter(0))
        if not [name for name, wait in waits if wait.firm_deadline != wait.deadline]:
            return by_place, by_place
        firm = [((w.firm_deadline or w.deadline) + own[n], n, w) for n, w in waits]
        return by_place, sorted(firm, key=itemgetter(0))

    def _misses(
        self,
        queue: Queue,
        turns: Turns,
        choice: str | None,
        turn: float,
        stated: bool,
        pace: float,
    ) -> bool:
        """Whether a stated limit, or else a default one, would be missed after `choice`.

        Modules that have waited a round already count `pace` times. That spreads their turns out:
        twenty of them in a row would blind the robot to what matters.
        """
        time, is_behind_one = self._time + turn, False
        for deadline, name, wait in queue:
            if name != choice:
                own, counts = turns[name], wait.stated == stated
                is_late = time + own > deadline + ROUNDING
                if is_late and (counts or is_behind_one):
                    return True
                is_behind_one |= counts and pace == 1
                neglected = not wait.stated and (self._time - wait.began) * pace > wait.limit
                time += own * pace if neglected else own
        return False
