"""The likelihood of the ends of episodes, and the index of staleness that follows from it."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mml_core.arrays import checked_array
from mml_manager.learners.base import Finding, Floats, Situation
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.curves import ABSENT, AGE, OLDEST, READINGS, UNSEEN
from mml_manager.learners.staleness.endings import STAGES
from mml_manager.learners.staleness.outcomes import Outcomes
from mml_manager.learners.staleness.priors import Weights

BUFFERED_STEPS = 128
STEEP_ROUNDS = 2.5
LONGEST_STEP = 20  # times the usual length. A longer one was a pause
TIMED_STEPS = 500  # over which the usual length is averaged


def _waits(ages: Any, elapsed: Any) -> Any:
    """The readings of the clock WAIT. They stop one short, as an index looks a step ahead."""
    unseen = UNSEEN + np.minimum(elapsed, OLDEST - 1)
    return np.where(ages < elapsed, np.minimum(ages, OLDEST - 1), unseen)


def _by_odds(prior: Weights, chances: Floats) -> Floats:
    """The posterior is for equal priors. This is Bayes' rule for other odds of mattering."""
    return prior.odds / (prior.odds * chances + 1 - chances)


class Hazards:
    """Keeps the outcomes of each task, and under None those of all, from which tasks inherit."""

    def __init__(self, modules: int) -> None:
        self.tasks: dict[str | None, Outcomes] = {None: Outcomes(modules)}
        self.stake = 0.0  # reward a step that one unit of `index` stands for
        self.ages = self._unfrozen_ages = np.arange(modules)[::-1].copy()
        self._lap = float(modules)  # steps in a round
        self._task: str | None = None
        self._tables: dict[str | None, tuple[float, Floats, Floats]] = {}
        self._before_ending: Any = None
        self._before_shock: dict[str | None, Outcomes] = {}
        self._time, self._usual_seconds, self._timed = math.inf, 0.0, 0
        self._flushed: tuple[Any, Any] | None = (
            None  # the last step, if it counts with a length of 1
        )
        self._start_episode()

    def _start_episode(self) -> None:
        self._buffer: list[Any] = []  # the ages after each step that is not yet in the exposure
        self._lengths: list[float] = []  # of those steps, where the usual one has 1
        self._ending: tuple[int, Any] | None = None  # the stage and clocks, if it ended now
        self._elapsed, self._outcome, self._return = 0, 0.0, 0.0
        self._revision_due = 0.0  # steps into the episode
        self._has_chosen = False  # or else it has only watched this episode
        self._recent = np.full((hyper.LATENESS, len(self.ages)), UNSEEN)
        self._summed = np.zeros(len(self.ages), dtype=np.intp)

    def note_time(self, time: float) -> None:
        """The last step ends now. More episodes end in a long step, whoever had its grant."""
        seconds, self._time = time - self._time, time
        if 0 <= seconds < math.inf:
            seconds = min(seconds, LONGEST_STEP * self._usual_seconds or seconds)
            self._timed = min(self._timed + 1, TIMED_STEPS)
            self._usual_seconds += (seconds - self._usual_seconds) / self._timed
            length = round(seconds / self._usual_seconds, 2) if self._usual_seconds else 1.0
            length = max(length, 1 / LONGEST_STEP)
            if self._lengths:
                self._lengths[-1] = length
            elif self._flushed and length != 1:
                self._expose(*self._flushed, np.array([length - 1]))

    def step(self, situation: Situation, granted: int | None, frozen: bool) -> None:
        if len(self._buffer) == BUFFERED_STEPS or situation.task != self._task or frozen:
            self._flush()
        self._task, self._outcome, self._before_ending = situation.task, 0.0, None
        self.ages, self._ending, self._before_shock = self.ages + 1, None, {}
        self._flushed = None
        if granted is not None:
            self.ages[granted] = 0
        self._elapsed += 1
        if not frozen:
            self._buffer.append(self.ages)
            self._lengths.append(1.0)
            self._unfrozen_ages = self.ages

    def reward(self, value: float) -> None:
        """One that follows the end of an episode, with no step between, belongs to that episode."""
        if self._before_ending is None:
            self._outcome += value
            self._return += value
            if self.stake and self._elapsed > max(self._revision_due, BUFFERED_STEPS * 4):
                self._revise()
        else:
            tasks, ending, outcome, total, has_chosen = self._before_ending
            self.tasks |= tasks
            self._count(ending, outcome + value, total + value, has_chosen)

    def shock(self, excess: float) -> None:
        """This step's reward is a rare large one. It counts like an ending, unless one follows."""
        self._flush()
        if self._ending is not None:
            self.tasks |= self._before_shock
            self._before_shock = {task: self.tasks[task].snapshot() for task in (None, self._task)}
            for task in self._before_shock:
                self.tasks[task].shock(*self._ending, excess, self._lap)
            self._plan_anew()

    def end_episode(self, frozen: bool) -> None:
        self._flush()
        if self._ending is not None and len(self.ages) and not frozen:
            self.tasks |= self._before_shock
            self._count(self._ending, self._outcome, self._return, self._has_chosen)
        self._start_episode()

    def index(self, situation: Situation, prior: Weights) -> Floats:
        """About 1 for an average module that has waited one round, if nothing was learned."""
        self._lap, self._has_chosen = prior.lap, True
        rounds = (self.ages + 1) * prior.turns * prior.timing
        self.stake, chances, tables = self._plan(situation.task)
        if not self.stake:
            return rounds**2
        # The steep rise ends, or a module that asks after a long silence would beat any deadline.
        index = np.minimum(rounds, STEEP_ROUNDS) ** 2.5 * np.sqrt(rounds)
        rows = READINGS * np.arange(len(index))
        waits = _waits(self.ages, self._elapsed) + rows
        learned = tables[0].take(np.minimum(self.ages, OLDEST) + rows) + tables[1].take(waits)
        learned = learned * prior.timing + tables[2].take(waits)
        return index + learned * _by_odds(prior, chances) / prior.costs

    def overruns(self, situation: Situation, prior: Weights) -> Floats | None:
        """What each module's run costs by keeping others past their deadlines, like `index`."""
        stake, chances, tables = self._plan(situation.task)
        if not stake or prior.lap < len(self.ages) + 0.5:
            return None
        later = (prior.costs * prior.lap / len(self.ages) - 0.5).astype(np.intp)
        steps, which = np.unique(np.append(later, 0), return_inverse=True)
        waits = _waits(self.ages + steps[:, None], self._elapsed + steps[:, None])
        due = tables[2].take(waits + READINGS * np.arange(len(later)))
        missed = (due - due[0]) * _by_odds(prior, chances) * (situation.activity > 0)
        by_run = missed[which[:-1]]
        return (by_run.sum(axis=1) - by_run.diagonal()) / prior.costs

    def is_unexplained(self) -> bool:
        """Whether many episodes have ended, and the ages at their ends point at no module."""
        outcomes = self.tasks.get(self._task, self.tasks[None])
        chances = self._plan(self._task)[1]
        return outcomes.episodes > hyper.ENDINGS_REMEMBERED / 5 and bool((chances < 0.95).all())

    def worth(self) -> Floats:
        """What a grant saves after a wait of one round, in reward."""
        outcomes, wait = self.tasks[None], min(len(self.ages), OLDEST)
        beliefs = zip(outcomes.kinds, outcomes.beliefs(), strict=True)
        return np.sum([costs @ kind.curves.indices[:, wait] for kind, (_, costs) in beliefs], 0)

    def findings(self, names: Sequence[str]) -> list[Finding]:
        return [
            found for task, known in self.tasks.items() for found in known.findings(names, task)
        ]

    def inherited(self, names: Sequence[str]) -> list[str]:
        """Sentences on what is believed from before, and has no evidence of its own yet."""
        failures = self.tasks[None].kinds[0]
        return [
            f"Inherited, and not yet confirmed: {name} being stale costs reward"
            for name, chances in zip(names, failures.inherited[0], strict=True)
            if chances.sum() > 0.8 and failures.counts.sum() < hyper.ENDINGS_INHERITED
        ]

    def add(self, other: "Hazards", name_for: Callable[[str | None], str | None]) -> None:
        """Takes in the evidence of another robot. `name_for` says where each of its tasks goes."""
        self._tables, self._before_ending, self._before_shock = {}, None, {}
        for task, outcomes in other.tasks.items():
            self._of(name_for(task)).add(outcomes, self._lap)

    def add_module(self) -> None:
        self._flush()
        self._flushed = None
        self.ages, self._summed = np.append(self.ages, 0), np.append(self._summed, 0)
        self._unfrozen_ages = np.append(self._unfrozen_ages, 0)
        self._recent = np.pad(self._recent, ((0, 0), (0, 1)), constant_values=UNSEEN)
        self._tables, self._before_ending, self._before_shock = {}, None, {}
        if self._ending is not None:
            stage, clocks = self._ending
            self._ending = stage, np.pad(clocks, ((0, 1), (0, 0)), constant_values=ABSENT)
        for outcomes in self.tasks.values():
            for kind in outcomes.kinds:
                kind.add_module()

    def state(self) -> dict[str, Any]:
        twin = copy(self)  # saving must change nothing
        twin.tasks = {task: outcomes.snapshot() for task, outcomes in self.tasks.items()}
        twin._flush()
        tasks = [{"task": task, **outcomes.state()} for task, outcomes in twin.tasks.items()]
        return {"ages": self._unfrozen_ages.tolist(), "tasks": tasks}

    def restore(self, state: dict[str, Any]) -> None:
        """An episode that was under way counts as cut short: it has steps, but no ending."""
        self.ages = checked_array(state["ages"], len(self.ages)).clip(0, 1e15).astype(np.intp)
        self._unfrozen_ages = self.ages
        for stored in state["tasks"][: hyper.MOST_TASKS + 2]:
            self._of(stored["task"]).restore(stored)
        self._tables = {}

    def _revise(self) -> None:
        """A long time without an ending is evidence too."""
        self._flush()
        self._revision_due = (1 + hyper.REFIT_GROWTH) * self._elapsed
        for task in {None, self._task}:
            self._of(task).revise(self._lap, 2)
        self._plan_anew()

    def _of(self, task: str | None) -> Outcomes:
        if task not in self.tasks:
            self.tasks[task] = Outcomes(len(self.ages))
        return self.tasks[task]

    def _flush(self) -> None:
        if not self._buffer:
            return
        ages, lengths = np.array(self._buffer), np.array(self._lengths)
        self._buffer, self._lengths = [], []
        elapsed = self._elapsed - np.arange(len(ages))[::-1, None]
        waits = _waits(ages, elapsed)
        history = np.vstack([self._recent, waits])
        sums = self._summed + (waits % UNSEEN).cumsum(axis=0)
        self._recent, self._summed = history[len(ages) :], sums[-1]
        means = (sums + elapsed // 2) // elapsed
        peaks = sliding_window_view(history[2:] % UNSEEN, hyper.LATENESS - 1, axis=0).max(axis=-1)
        clocks = np.stack([ages.clip(max=OLDEST), waits, history[: len(ages)], means, peaks], -1)
        stages = STAGES.searchsorted(elapsed[:, 0], "right") - 1
        self._expose(stages, clocks, lengths)
        self._ending, self._flushed = (stages[-1], clocks[-1]), (stages[-1:], clocks[-1:])

    def _expose(self, stages: Any, clocks: Any, lengths: Floats) -> None:
        for task in {None, self._task}:
            for kind in self._of(task).kinds:
                kind.expose(stages, clocks, lengths)

    def _count(
        self, ending: tuple[int, Any], outcome: float, total: float, has_chosen: bool
    ) -> None:
        tasks = {task: self.tasks[task].snapshot() for task in (None, self._task)}
        self._before_ending, self._before_shock = (tasks, ending, outcome, total, has_chosen), {}
        for task in tasks:
            if task is not None:
                self.tasks[task].inherit(self.tasks[None])
            self.tasks[task].count(*ending, outcome, total, self._lap, has_chosen)
        self._plan_anew()

    def _plan_anew(self) -> None:
        self._tables = {}
        self._plan(self._task)  # now, so that it delays no decision

    def _plan(self, task: str | None) -> tuple[float, Floats, Floats]:
        """The stake, each module's chance to matter, and its indices by age, wait and deadline."""
        if task in self._tables:
            return self._tables[task]
        outcomes = self.tasks.get(task, self.tasks[None]).snapshot()
        if task is not None and task in self.tasks:
            outcomes.inherit(self.tasks[None])
        stake, chances = 0.0 if outcomes.falls_back else outcomes.stake(), np.zeros(len(self.ages))
        tables = np.zeros((3, len(self.ages), READINGS))
        for kind, (chance, costs) in zip(outcomes.kinds, outcomes.beliefs(), strict=True):
            chances = np.maximum(chances, chance.sum(axis=1).clip(max=1))
            groups = 1 * (kind.curves.clocks != AGE) + kind.curves.is_deadline
            for group in set(groups) if stake else ():
                these = groups == group
                tables[group] += costs[:, these] / stake @ kind.curves.indices[these]
        self._tables[task] = stake, chances, tables
        return self._tables[task]
