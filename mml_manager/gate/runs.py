"""Measures one module's runs, from input to `done`, and charges them to a budget."""

import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol

from mml_core.geometry import clamp
from mml_manager.cpu.meter import LEAST_WORK
from mml_manager.gate.budget import TOLERANCE, Budget, Charge
from mml_manager.gate.config import Worker

RUNS_REMEMBERED = 8
LEAST_COST = 1e-5
LONGEST_BURST = 0.02  # seconds for the messages of one answer
LISTENING_MARGIN = 1.25
SCATTER = 3.0
QUIET_RUNS = 3
FEW_DOUBTS, MOST_DOUBTS = 4, 8  # after which a module that kept up is listened to again


class Measure(Protocol):
    """The part of `Meter` that runs use."""

    def reading(self) -> float: ...
    def cost(self, reading_at_start: float, delay: float, now: float) -> float: ...
    def cost_of_silence(
        self, reading_at_start: float, seconds: float, now: float
    ) -> float | None: ...


@dataclass(slots=True)
class Run:
    stamp: Hashable
    started: float
    patience: float
    charge: Charge
    reading: float  # of the meter, at its start


class Runs:
    """A run costs what a `meter` says, or else its delay.

    Without a meter, a silent run costs what the module usually does, or else its whole timeout.
    """

    def __init__(self, worker: Worker, budget: Budget) -> None:
        self.known_cost = worker.stated_cost  # stated, or the upper quartile of the latest runs
        self.current: Run | None = None
        self.silent = 0  # runs in a row
        self.rests_until = float("-inf")  # while it may still be busy with earlier inputs
        self.meter: Measure | None = None
        self.least_patience = worker.timeout  # seconds for which an answer is awaited
        self.max_wait = worker.max_wait  # in the present task
        # Called once a run's cost is known, and again with the difference if a late answer comes.
        self.on_cost: Callable[[float], None] = lambda cost: None
        self._worker, self._budget = worker, budget
        self._costs: deque[float] = deque(maxlen=RUNS_REMEMBERED)
        self._works_silently = False  # the meter saw it compute in its last silent run
        self._durations: deque[float] = deque(maxlen=RUNS_REMEMBERED)
        self._unanswered: deque[Run] = deque(maxlen=RUNS_REMEMBERED)
        self._answered_at = self._awaited_since = self.sent_at = float("-inf")
        self._answered_stamp: Hashable = None
        self._doubts = 0  # answers in a row that may belong to any of several runs
        self._doubts_to_listen = 1
        self._may_lag = False  # nothing has yet ruled out a backlog

    @property
    def cost(self) -> float:
        return self.known_cost or self._worker.timeout

    @property
    def charged_seconds(self) -> float:
        """Over how long a run is charged. A stated cost is charged at its start."""
        return 0.0 if self._worker.stated_cost else max(self._durations, default=0.0)

    @property
    def is_unknown(self) -> bool:
        """It has never answered, and its file says nothing of how long a run takes."""
        stated = self.known_cost or "timeout" in self._worker.model_fields_set
        return self.silent > 0 and not stated

    @property
    def is_quiet(self) -> bool:
        """It has stopped answering. A module with a stated cost need never answer."""
        is_known_to_work = self._worker.stated_cost or self._works_silently
        return self.silent >= QUIET_RUNS and not is_known_to_work and not self.is_unknown

    def measure_with(self, meter: Measure | None) -> None:
        """The costs so far, by another measure, serve only until the next run ends."""
        self.meter, self._works_silently = meter, False
        self._costs.clear()
        for run in self._unanswered:
            run.reading = 0.0

    def start(self, stamp: Hashable, now: float, guess: float | None = None) -> None:
        """A `guess` is charged in place of the timeout, until the run's cost is measured."""
        charge, self.sent_at = self._budget.charge(guess or self.cost, now), now
        if self._worker.stated_cost or not self._worker.done:
            self.on_cost(charge.cost)
        if self._worker.done:
            patience = max(self.least_patience, 2 * max(self._durations, default=0.0))
            self.current = Run(
                stamp, now, patience, charge, self.meter.reading() if self.meter else 0.0
            )
            if not self._unanswered:
                self._awaited_since = now
            self._unanswered.append(self.current)

    def give_up(self, now: float) -> None:
        if (run := self.current) and not self._worker.stated_cost:
            meter = self.meter
            used = meter.cost_of_silence(run.reading, run.patience, now) if meter else None
            self._works_silently = bool(used and used >= LEAST_WORK)
            if used and self._works_silently:
                self._remember(used)
            # If it ran at all, it took its usual time, and not all the time that was waited for it.
            ended = min(now, run.started + (self.charged_seconds or math.inf))
            cost = (self.known_cost or run.charge.paid) if used is None else used
            run.charge = self._budget.correct(run.charge, cost, ended)
            self.on_cost(cost)
        self.current = None
        self.silent += 1
        if self.is_unknown and not self._worker.override:
            # It may be switched off, or far slower than its timeout: either way, try it seldom.
            seldom = self.cost / (TOLERANCE * self._budget.rate)
            promised = (1 - TOLERANCE) * (self.max_wait or math.inf) - self._worker.timeout
            self.rests_until = now + min(self._budget.window * self.silent, seldom, promised)

    def answer(self, stamp: Hashable, now: float) -> bool:
        """Ends the run whose input had this stamp, or else the latest. False if there is none."""
        named = [run for run in self._unanswered if run.stamp == stamp]
        if self._continues_last_answer(stamp, bool(named), now):
            return False
        if not self._unanswered:
            return self._ends_backlog(now)
        possible = named or list(self._unanswered)
        run = possible[-1]
        while self._unanswered.popleft() is not run:
            pass
        # A module that hung was not busy all that time. If it is just slow, patience grows.
        longest = 2 * (self._budget.window if self.is_unknown else run.patience)
        seconds = min(now - max(run.started, self._answered_at), longest)
        if self.is_unknown:
            self.rests_until = -math.inf
        # A backlog keeps it busy from answer to answer, whichever inputs they seem to be for.
        self._may_lag &= now - self._answered_at > self._worker.timeout
        awaited = now - max(self._answered_at, -math.inf if self._may_lag else self._awaited_since)
        cost = self._measure(seconds, run.reading, now)
        if len(possible) == 1 and not self._may_lag:
            self._doubts = 0
            self._doubts_to_listen = int(clamp(self._doubts_to_listen, FEW_DOUBTS, MOST_DOUBTS))
        elif not (self._worker.stated_cost or self._worker.override):
            self._doubt(awaited, now)
        self._answered_stamp = run.stamp
        if not self._worker.stated_cost:
            self._budget.correct(run.charge, cost, now)
            self.on_cost(cost if run is self.current else cost - run.charge.cost)
        if run is self.current:
            self.current = None
        return True

    def _continues_last_answer(self, stamp: Hashable, names_a_run: bool, now: float) -> bool:
        """A detector may send a message for each thing found. Only the first ends a run."""
        repeated = stamp == self._answered_stamp
        if stamp is not None and repeated != names_a_run:
            return repeated
        burst = min(LONGEST_BURST, min(self._durations, default=0.0) / 4)
        return now - self._answered_at < burst

    def _doubt(self, longest_run: float, now: float) -> None:
        """Were the runs before silent, or is it working off a backlog? Then more answers come.

        Listening for them blinds a module that was only silent, so it gets rarer as it gets longer.
        """
        self._doubts += 1
        self._may_lag = True
        if self._doubts < self._doubts_to_listen:
            return
        self._doubts_to_listen = max(FEW_DOUBTS, 2 * self._doubts)
        rest = min(LISTENING_MARGIN * longest_run, self._doubts * self._budget.window)
        # Answers from a backlog do not follow the inputs, so they seem to scatter, or to be late.
        scatters = max(self._durations) > SCATTER * min(self._durations)
        is_suspect = scatters or min(self._durations) > self._worker.timeout
        if self.max_wait and not (is_suspect and self._doubts >= MOST_DOUBTS):
            rest = min(rest, (1 - TOLERANCE) * self.max_wait - (now - self.sent_at))
        self.rests_until = now + rest
        self._may_lag = rest < LISTENING_MARGIN * longest_run

    def _ends_backlog(self, now: float) -> bool:
        """It was busy from one answer to the next, so it is slower than was measured."""
        seconds = now - self._answered_at
        if now >= self.rests_until or seconds < self._worker.timeout:
            return False
        self._durations.clear()
        self._costs.clear()
        cost = self._measure(seconds, 0.0, now)
        backlog = cost * max(1, self._doubts)  # the doubted ones were as slow
        self.on_cost(self._budget.charge(backlog, now).cost)
        self._doubts, self._doubts_to_listen = 0, 1
        self.rests_until = now + LISTENING_MARGIN * seconds
        return True

    def _measure(self, seconds: float, reading: float, now: float) -> float:
        """The cost of a run that took this long, and began at this reading of the meter."""
        self._durations.append(max(seconds, LEAST_COST))
        self._answered_at, self.silent = now, 0
        cost = max(self.meter.cost(reading, seconds, now) if self.meter else seconds, LEAST_COST)
        self._remember(cost)
        return cost

    def _remember(self, cost: float) -> None:
        self._costs.append(cost)
        if not self._worker.stated_cost:
            self.known_cost = sorted(self._costs)[(len(self._costs) - 1) * 3 // 4]
