"""The likelihood of frequent reward: a history and a posterior for each task."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mml_manager.learners.base import Floats, Situation
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import terms
from mml_manager.learners.staleness.fitting import Posterior, fit
from mml_manager.learners.staleness.history import NOBODY, History
from mml_manager.learners.staleness.inputs import Inputs
from mml_manager.learners.staleness.plan import Plan
from mml_manager.learners.staleness.terms import Effect, Effects

SHORTEST_INTERVAL = 8  # steps between fits, and between draws
OVERDUE = 128  # steps without a reward, after which the work of learning is done in a step


@dataclass
class Task:
    history: History
    posterior: Posterior = field(default_factory=Posterior)
    inherited: Effects = field(default_factory=dict)  # from steps that the history has dropped
    headroom: float | None = None  # if only episodes are paid: 1 while all go worst, 0 if best
    unfitted: int = 0  # steps since the last fit began
    explores: bool = True  # false during an episode in which nothing is tried out

    def jitter(self) -> float:
        """The standard deviation of the logarithm of an age. A fixed cycle would tell nothing."""
        first = min(hyper.JITTER / max(self.history.modules, 1), 0.5)
        if self.headroom is not None:
            return 2 * first
        return first * (300 / (self.history.length + 300)) ** 0.2


class Regression:
    def __init__(self, modules: int, rng: np.random.Generator, use_library: bool) -> None:
        self._rng, self._use_library = rng, use_library
        self.inputs = Inputs(modules)
        self.tasks: dict[str | None, Task] = {}
        self.task = Task(History.empty(modules))
        self.library: Effects = {}  # what held before changes
        self.is_paid = False
        self._plan: Plan | None = None
        self._fit: Iterator[None] | None = None
        self._idle = self._since_draw = self._since_surprise = 0
        self._smoothed = self._usual = self._scatter = 0.0
        self._is_open = self._is_frozen = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fit": None}  # a paused fit cannot be copied

    def index(self, situation: Situation, frozen: bool) -> Floats | None:
        """None while no effect is known."""
        self._enter(situation.task, frozen)
        plan, inputs = self._plan, self.inputs
        return plan.index(inputs.levels(situation), inputs.recent, inputs.run) if plan else None

    def step(self, situation: Situation, granted: int | None, frozen: bool) -> None:
        self._enter(situation.task, frozen)
        number = NOBODY if granted is None else granted
        self._is_open = not frozen and len(situation.activity) > 0
        if self._is_open:
            self._log(situation, number)
        self.inputs.advance(number)

    def reward(self, value: float) -> None:
        if self._is_open:
            step = self.task.history.steps[-1]
            step["reward"] += value
            step["paid"] = self.is_paid = True
            self._smoothed += value / SHORTEST_INTERVAL
            if self.task.headroom is None or step["ended"]:
                self._work()

    def end_episode(self, frozen: bool) -> None:
        self.inputs.recent = ()
        if self._is_open and not frozen:
            self.task.history.steps[-1]["ended"] = True
            self.reward(0.0)
            # Some episodes are always left alone, since exploration itself may make them fail.
            headroom = self.task.headroom
            self.task.explores = headroom is None or self._rng.random() < 0.7 * headroom**2
            self._draw()

    def add_module(self) -> None:
        self.inputs.ages = np.append(self.inputs.ages, 1)
        for task in self.tasks.values() or [self.task]:
            task.history.add_module()
        self._fit, self._since_surprise = None, 0
        self._draw()

    def add(self, other: "Regression") -> None:
        """Joins the histories of each task, and fits them at once."""
        self.library, self.is_paid = other.library | self.library, self.is_paid or other.is_paid
        for name, theirs in other.tasks.items():
            if name in self.tasks or len(self.tasks) <= hyper.MOST_TASKS:
                self._enter(name, self._is_frozen)
                self.task.history += theirs.history
                self.task.inherited = theirs.inherited | self.task.inherited
                for _ in range(3):  # each fit builds on the terms and the noise of the last
                    list(self._fitting(self.task, may_change=False))
        self._fit, self._is_open = None, False

    def worth(self) -> Floats:
        """The index after a round's wait or at the deadline, averaged over the tasks."""
        modules = len(self.inputs.ages)
        worths = []
        for weights in filter(None, (task.posterior.weights for task in self.tasks.values())):
            ages = np.full(modules, modules)
            for term in weights:
                if term.family in terms.SHARP:
                    ages[term.modules] = np.maximum(ages[term.modules], term.parameter)
            levels = np.full((len(terms.INPUTS), modules), terms.LEVELS - 1, np.uint8)
            levels[: terms.ACTIVITY] = terms.LEVEL_OF_AGE.take(ages, mode="clip")
            worths.append(Plan(weights, np.ones(modules)).index(levels))
        return np.mean(worths, axis=0) if worths else np.zeros(modules)

    def _enter(self, name: str | None, frozen: bool) -> None:
        task = self.tasks.get(name)
        if task is self.task and frozen == self._is_frozen:
            return
        if task is None:
            task = self.tasks[name] = Task(History.empty(len(self.inputs.ages)))
            last = self.task.posterior
            likely = {term: e.mean for term, e in self._known(task).items() if e.chance > 0.5}
            task.posterior = Posterior({}, likely, last.timing, last.noise, last.error)
        self.task, self._is_frozen, self._is_open = task, frozen, False
        self._draw()

    def _log(self, situation: Situation, granted: int) -> None:
        self._idle += 1
        self._since_draw += 1
        if self.is_paid and self.task.headroom is None:
            if self._idle > OVERDUE:
                self._work()
            elif self._since_draw > 3 * max(len(situation.activity), SHORTEST_INTERVAL):
                self._draw()
            gap = self._smoothed - self._usual
            if abs(gap) > hyper.SURPRISE * self._scatter:
                self._since_surprise = 0
            self._usual += gap / 100
            self._scatter = math.hypot(0.995 * self._scatter, 0.1 * gap)
        self._smoothed *= 1 - 1 / SHORTEST_INTERVAL
        self._since_surprise += 1
        self.task.history.append(self.inputs.levels(situation), granted)
        self.task.unfitted += 1
        if not self.task.unfitted % OVERDUE:
            self._forget()

    def _work(self) -> None:
        """One slice of a fit for each step since the last call, and a new draw if one is due."""
        task, slices, self._idle = self.task, self._idle, 0
        calm = self._since_surprise - task.unfitted  # steps from the last surprise to the last fit
        interval = hyper.REFIT_GROWTH * task.history.length
        if task.headroom is None:
            interval = min(interval, 2 * calm + 12)
        elif abs(task.history.headroom() - task.headroom) > 0.2:
            interval = 0
        if not self._fit and task.unfitted >= max(interval, SHORTEST_INTERVAL):
            self._fit, task.unfitted = self._fitting(task), 0
        slices *= 1 + 500 // task.history.length  # a short history's slices are short
        if self._fit and any(next(self._fit, True) for _ in range(slices)):
            self._fit = None
            self._forget()
        if self._since_draw >= max(task.history.modules, SHORTEST_INTERVAL):
            self._draw()

    def _fitting(self, task: Task, may_change: bool = True) -> Iterator[None]:
        history = task.history[:-1]  # more reward may yet come for the last step
        posterior = yield from fit(history, task.posterior, self._known(task), self._rng)
        if posterior.change and may_change:
            self._shelve(task.posterior.effects if self._use_library else {})
            task.history, task.inherited = task.history[posterior.change :], {}
            posterior = Posterior(timing=posterior.timing, noise=posterior.noise)
            task.unfitted = task.history.length
        task.posterior, posterior.change = posterior, 0
        task.headroom = task.history.headroom() if history.is_terminal() else None
        task.explores |= task.headroom is None
        self._draw()

    def _forget(self) -> None:
        """Drops the oldest quarter of a history that is too long. What it showed is the prior."""
        while self.tasks:
            task = max(self.tasks.values(), key=lambda each: each.history.length)
            total = sum(each.history.length for each in self.tasks.values())
            if max(task.history.length, total / 4) <= hyper.MOST_STEPS:
                return
            task.inherited, self._fit = task.posterior.effects, None
            task.history = task.history[task.history.length // 4 :] + task.history[:0]

    def _shelve(self, effects: Effects) -> None:
        kept = [(term, effect) for term, effect in self.library.items() if term not in effects]
        kept += [(term, e._replace(chance=hyper.RETURN_CHANCE)) for term, e in effects.items()]
        self.library = dict(kept[-hyper.SHORTLIST :])

    def _known(self, task: Task) -> Effects:
        """Priors: from before changes, from the other tasks, and from this task's dropped steps."""
        others = [t.posterior.effects for t in self.tasks.values() if t is not task]
        means: dict[Any, list[float]] = {}
        for term, effect in (item for effects in others for item in effects.items()):
            means.setdefault(term, []).append(effect.mean)
        shared = {
            term: Effect(
                len(m) / (sum(map(bool, others)) + 1.5), float(np.mean(m)), float(np.std(m))
            )
            for term, m in sorted(means.items(), key=lambda item: len(item[1]))[-hyper.SHORTLIST :]
        }
        return self.library | shared | task.inherited

    def _draw(self) -> None:
        """For about a round, the plan takes each hunch for true with its chance."""
        posterior, self._since_draw = self.task.posterior, 0
        weights, jitter = posterior.weights, 0.0
        if self.task.explores and not self._is_frozen:
            hunches = posterior.hunches.items()
            weights = {t: e.mean for t, e in hunches if self._rng.random() < e.chance} | weights
            jitter = self.task.jitter() * posterior.unexplained
        paces = np.exp(jitter * self._rng.normal(size=self.inputs.ages.shape))
        self._plan = Plan(weights, paces) if weights else None
