"""The likelihood of frequent reward: one log of steps, and a posterior for each task."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mml_manager.learners.base import OTHER_TASKS, Floats, Situation
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import terms
from mml_manager.learners.staleness.fitting import Posterior, fit
from mml_manager.learners.staleness.history import NOBODY, History, Levels, is_terminal
from mml_manager.learners.staleness.inputs import Inputs
from mml_manager.learners.staleness.plan import Plan
from mml_manager.learners.staleness.task import EVERY_TASK, SHORTEST_INTERVAL, Task
from mml_manager.learners.staleness.terms import Effects

OVERDUE = 128  # steps without a reward, after which the work of learning is done in a step


class Regression:
    def __init__(self, modules: int, rng: np.random.Generator, use_library: bool) -> None:
        self._rng, self._use_library = rng, use_library
        self.inputs = Inputs(modules)
        self.tasks: dict[str | None, Task] = {}
        self.log = History.empty(modules)
        self.task = self.common = Task(EVERY_TASK)  # fitted to all steps, if tasks differ
        self.library: Effects = {}  # what held before changes
        self.is_rewarded = False
        self._plan: Plan | None = None
        self._fit: Iterator[None] | None = None
        self._idle = self._since_draw = self._since_surprise = 0
        self._smoothed = self._usual = self._scatter = 0.0
        self._is_open = self._is_frozen = False
        self._levels: tuple[Situation, Levels] | None = None  # as `index` has just read them

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fit": None}  # a paused fit cannot be copied

    def index(self, situation: Situation, frozen: bool) -> Floats | None:
        """None while no effect is known."""
        self._enter(situation.task, frozen)
        plan, inputs = self._plan, self.inputs
        if not plan:
            return None
        self._levels = situation, inputs.levels(situation)
        return plan.index(self._levels[1], inputs.recent, inputs.run)

    def step(self, situation: Situation, granted: int | None, frozen: bool) -> None:
        self._enter(situation.task, frozen)
        number = NOBODY if granted is None else granted
        self._is_open = not frozen and len(situation.activity) > 0
        if self._is_open:
            self._log(situation, number)
        self.inputs.advance(number)
        self._levels = None

    def reward(self, value: float) -> float:
        """Returns the part of this step's reward that is too rare and large to be fitted here."""
        if self._is_open:
            step = self.log.steps[-1]
            step["reward"] += value
            step["rewarded"] = self.is_rewarded = True
            self._smoothed += value / SHORTEST_INTERVAL
            if self.task.headroom is None or step["ended"]:
                self._work()
            if not step["ended"]:
                return self.task.posterior.range.excess(float(step["reward"]))
        return 0.0

    def end_episode(self, frozen: bool, was_varied: bool) -> None:
        self.inputs.recent = ()
        if self._is_open and not frozen:
            step = self.log.steps[-1]
            step["ended"], step["explored"] = True, self.task.explores or was_varied
            self.reward(0.0)
            self.task.begin_episode(self._rng)
            self._draw()

    def add_module(self) -> None:
        self.inputs.ages = np.append(self.inputs.ages, 1)
        self.log.add_module()
        self._keep(self.log)
        self._levels, self._since_surprise = None, 0
        self._draw()

    def add(self, other: "Regression") -> None:
        """Joins the logs, and fits each task at once."""
        self.library = dict([*(other.library | self.library).items()][-hyper.SHORTLIST :])
        self.is_rewarded |= other.is_rewarded
        theirs, numbers = other.log[np.arange(other.log.length)], []
        for name, task in list(other.tasks.items()):
            self._enter(self.name_for(name), False)
            self.task.inherited = task.inherited | self.task.inherited
            numbers.append(self.task.number)
        theirs.steps["task"] = np.array(numbers, int)[theirs.steps["task"]]
        self._keep(self.log + theirs)
        self._forget()
        for task in [self.common] * (len(self.tasks) > 1) + list(self.tasks.values()):
            for _ in range(3):  # each fit builds on the terms and the noise of the last
                list(self._fitting(task, may_change=False))
        self._is_open = False

    def name_for(self, task: str | None, frozen: bool = False) -> str | None:
        is_full = frozen or len(self.tasks) - (None in self.tasks) >= hyper.MOST_TASKS
        return OTHER_TASKS if is_full and task is not None and task not in self.tasks else task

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
        worth = np.mean(worths, axis=0) if worths else np.zeros(modules)
        return np.where(abs(worth) > 1e-4 * abs(worth).max(initial=0), worth, 0.0)

    def _usual_task(self) -> Task:
        """What a task is taken to be like before it has evidence of its own."""
        first = next(iter(self.tasks.values()), self.common)
        return self.common if self.common.posterior.weights else first

    def _shared(self, task: Task | None = None) -> Effects:
        """The effects of all tasks together, each as likely as the other tasks bear it out."""
        others = [each.posterior.effects for each in self.tasks.values() if each is not task]
        return {
            term: effect._replace(chance=effect.chance * agreeing / (len(others) + 1.5))
            for term, effect in self._usual_task().posterior.effects.items()
            if (agreeing := sum(term in found or not found for found in others))
        }

    def _enter(self, name: str | None, frozen: bool) -> None:
        task = self.tasks.get(name) or (self._usual_task() if frozen else None)
        if task is self.task and frozen == self._is_frozen:
            return
        if task is None:
            shared, last = self._shared(), self._usual_task().posterior
            likely = {term: effect.mean for term, effect in shared.items() if effect.chance > 0.5}
            posterior = replace(last, effects={}, weights=likely, rivals=[], hunches=shared)
            task = self.tasks[name] = Task(len(self.tasks), 0, posterior)
            task.grants = np.zeros(self.log.modules + 1)
            task.allow()
        self.task, self._is_frozen, self._is_open = task, frozen, False
        self._draw()

    def _log(self, situation: Situation, granted: int) -> None:
        self._idle += 1
        self._since_draw += 1
        if self.is_rewarded and self.task.headroom is None:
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
        is_read = self._levels and self._levels[0] is situation
        levels = self._levels[1] if self._levels and is_read else self.inputs.levels(situation)
        self.log.append(levels, granted, self.task.number)
        self.task.grants[granted] += 1
        if self.task.grants[granted] > self.task.allowance[granted]:
            self.task.is_due = True
        for task in (self.task, self.common):
            task.steps, task.unfitted = task.steps + 1, task.unfitted + 1
        if not self.log.length % OVERDUE:
            self._forget()

    def _work(self) -> None:
        """One slice of a fit for each step since the last call, and a new draw if one is due."""
        slices = self._idle * (1 + 500 // (self.task.steps or 1))  # they are short if steps are few
        self._idle = 0
        for task in (self.task, self.common)[: len(self.tasks)]:
            interval = hyper.REFIT_GROWTH * task.steps
            if task is self.task and task.headroom is None:
                calm = self._since_surprise - task.unfitted  # from a surprise to the last fit
                interval = min(interval, 2 * calm + 12) * (not task.is_due)
            elif task is self.task and abs(self._headroom(task) - (task.headroom or 0)) > 0.2:
                interval = 0
            if not self._fit and task.unfitted >= max(interval, SHORTEST_INTERVAL):
                self._fit, task.unfitted = self._fitting(task, task is self.task), 0
        if (running := self._fit) and any(next(running, True) for _ in range(slices)):
            self._fit = None
        if self._since_draw >= max(self.log.modules, SHORTEST_INTERVAL):
            self._draw()

    def _own(self, task: Task) -> NDArray[np.intp]:
        """The task's steps. The log's last step is left out, as more reward may come for it."""
        steps = self.log.steps[:-1]
        own = ((steps["task"] == task.number) | (task is self.common)).nonzero()[0]
        # A silence far longer than those that followed means that nobody was giving reward yet.
        given = steps["rewarded"][own].nonzero()[0]
        if len(given) > 16 and given[0] * len(given) > 16 * (len(own) - given[0]):
            own = own[given[0] :]
        return own[-hyper.MOST_STEPS :]

    def _headroom(self, task: Task) -> float:
        """How far the last 30 episodes were from the best outcome: 1 if all had the worst."""
        own = self._own(task)
        ends = self.log.steps[own[self.log.steps["ended"][own]]]
        if not len(ends) or not (span := np.ptp(ends["reward"])):
            return 1.0
        # Exploration itself may make an episode fail, so such a one counts for little.
        weights = 1 - 0.95 * ends["explored"][-30:]
        shortfall = np.average(ends["reward"].max() - ends["reward"][-30:], None, weights)
        return min(float(shortfall / span), 1.0)  # rounding may give more

    def _fitting(self, task: Task, may_change: bool) -> Iterator[None]:
        log, own, known = self.log[:-1], self._own(task), self.library | task.inherited
        if task is not self.common:
            known = self._shared(task) | known
            task.allow()
        posterior = yield from fit(log, own, task.posterior, known, self._rng)
        task.headroom = self._headroom(task) if is_terminal(self.log.steps[own]) else None
        task.explores |= task.headroom is None
        if posterior.change and may_change:
            if self._use_library:
                earlier = own[: posterior.change]
                self._shelve((yield from fit(log, earlier, task.posterior, {}, self._rng)).effects)
            self._drop(task, own[posterior.change])
            posterior = Posterior(timing=posterior.timing, noise=posterior.noise)
            task.inherited, task.unfitted = {}, task.steps
        task.posterior, posterior.change = posterior, 0
        self._draw()

    def _forget(self) -> None:
        """Drops the oldest quarter of a task that is too long. What it showed is the prior."""
        while True:
            task = max(self.tasks.values(), key=lambda each: each.steps, default=self.common)
            if max(task.steps, self.log.length / 4) <= hyper.MOST_STEPS:
                return
            task.inherited = task.posterior.effects
            own = (self.log.steps["task"] == task.number).nonzero()[0]
            self._drop(task, own[task.steps // 4 + 1])

    def _drop(self, task: Task, before: int) -> None:
        is_later = np.arange(self.log.length) >= before
        self._keep(self.log[(is_later | (self.log.steps["task"] != task.number)).nonzero()[0]])

    def resume(self, log: History) -> None:
        """Goes on from a stored log. A fit is not stored, so the first one gets a head start."""
        self._keep(log)
        self.is_rewarded, self._idle = bool(log.steps["rewarded"].any()), OVERDUE // 2
        self._rng.random(log.length)  # or each restart with one seed would repeat the same draws
        for task in self.tasks.values():
            task.begin_episode(self._rng)

    def _keep(self, log: History) -> None:
        """Takes this log in place of its own."""
        self.log, self._fit, self.common.steps = log, None, log.length
        counts = np.zeros((len(self.tasks), log.modules + 1))
        np.add.at(counts, (log.steps["task"], log.steps["granted"]), 1)
        for task in self.tasks.values():
            task.steps, task.grants = int(counts[task.number].sum()), counts[task.number]
            task.allow()

    def _shelve(self, effects: Effects) -> None:
        kept = [(term, effect) for term, effect in self.library.items() if term not in effects]
        kept += [(term, e._replace(chance=hyper.RETURN_CHANCE)) for term, e in effects.items()]
        self.library = dict(kept[-hyper.SHORTLIST :])

    def _draw(self) -> None:
        """For about a round, the plan takes each hunch for true with its chance."""
        posterior, self._since_draw = self.task.posterior, 0
        weights, jitter = posterior.weights, 0.0
        if self.task.explores and not self._is_frozen:
            hunches = posterior.hunches.items()
            if len(posterior.rivals) > 1:
                chances = np.cumsum([chance for chance, _ in posterior.rivals])
                drawn = chances.searchsorted(self._rng.uniform(0, chances[-1]))
                _, weights = posterior.rivals[drawn]
            weights = weights | {t: e.mean * (self._rng.random() < e.chance) for t, e in hunches}
            jitter = self.task.jitter(self.log.modules) * posterior.unexplained
        paces = np.exp(jitter * self._rng.normal(size=self.inputs.ages.shape))
        self._plan = Plan(weights, paces) if any(weights.values()) else None
