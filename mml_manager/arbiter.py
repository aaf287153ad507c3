"""One resource, shared between named modules by a learner."""

import math
from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import compress
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mml_core.errors import MmlError, blaming, shown, unknown
from mml_core.geometry import clamp
from mml_core.plugins import reference_to
from mml_core.sampling import stream
from mml_manager.learners import Learner, Situation, find_learner
from mml_manager.learners.base import Floats
from mml_manager.strategy import Strategy
from mml_manager.waits import DEFAULT_FACTOR, Waits

MOST_MODULES = 1000
LONGEST_TASK_NAME = 1000
SMALLEST_REWARD, LARGEST_REWARD = 1e-100, 1e12
LARGEST_COST = 1e100
REHEARSED_STEPS = 600

ByModule = Mapping[str, float]


def _held_for(name: str, steps: int) -> dict[str, int]:
    """The module's entry in `run_times`. One that needs a single step has none."""
    if not (isinstance(steps, Real) and steps >= 1 and float(steps).is_integer()):
        raise MmlError(f"The run time of '{name}' must be a whole number of steps, not {steps!r}")
    return {name: int(steps)} if steps > 1 else {}


class Arbiter:
    """Grants one module at a time, and learns from reward whom to grant.

    Args:
        modules: The modules' names.
        learner: A learner's name, or a subclass of `Learner`.
        seed: Fixes the learner's random choices.
        run_times: For modules that need it, for how many steps a grant is held.
        max_wait_factor: No module that asks waits more than this many times as long as round
            robin would make it wait. `None` lifts the bound. Unless you give it, it is 4 for
            the default learner, and lifted for the others.
        options: Options of the learner. `importance` maps modules to how much they are thought
            to matter before reward has spoken, and a module that it leaves out has 1.

    Raises:
        MmlError: For a name, a number or an option that cannot be used.
    """

    def __init__(
        self,
        modules: Iterable[str],
        learner: str | type[Learner] = "default",
        seed: int = 0,
        run_times: Mapping[str, int] | None = None,
        max_wait_factor: float | Literal["auto"] | None = "auto",
        **options: Any,
    ) -> None:
        self.modules: list[str] = []
        self.grants: dict[str, int] = {}
        self.costs: dict[str, float] = {}  # of each module's latest grant, if that was given
        self._numbers: dict[str, int] = {}
        if isinstance(modules, str):
            raise MmlError(f"Give the modules as a list of names, such as ['{modules}']")
        for name in modules:
            self._register(name)
        self.learner_name = reference_to(learner) if isinstance(learner, type) else learner
        self._options = {
            name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
            for name, value in options.items()
        }
        self.run_times: dict[str, int] = {}
        for name, steps in (run_times or {}).items():
            self._number(name)
            self.run_times |= _held_for(name, steps)
        kind = learner if isinstance(learner, type) else find_learner(learner)
        options = dict(self._options)
        if isinstance(importance := options.get("importance"), Mapping):
            options["importance"] = [1.0] * len(self.modules)
            for name, value in importance.items():
                options["importance"][self._number(name)] = value
        try:
            self.learner = kind(len(self.modules), stream(seed, "arbiter"), **options)
        except TypeError as error:
            raise MmlError(f"Wrong options for learner '{self.learner_name}': {error}") from error
        self._holder: int | None = None
        self._task: str | None = None  # of the last step
        self._steps_owed = 0
        self._given_factor = max_wait_factor
        if max_wait_factor == "auto":
            max_wait_factor = DEFAULT_FACTOR if kind is find_learner("default") else None
        elif max_wait_factor is not None and not (
            isinstance(max_wait_factor, Real) and max_wait_factor >= 1
        ):
            raise MmlError(f"max_wait_factor must be 1 or more, or None, not {max_wait_factor!r}")
        self.max_wait_factor = None if max_wait_factor in (None, math.inf) else max_wait_factor
        self._waits = Waits({}, self.max_wait_factor)
        self._steps = 0

    def grant(
        self,
        requests: ByModule,
        hints: ByModule | None = None,
        context: ByModule | None = None,
        costs: ByModule | None = None,
        task: str | None = None,
    ) -> str | None:
        """Decides one step. In each mapping, a module that is left out counts as 0.

        Args:
            requests: How strongly each module asks, from 0 to 1.
            hints: How much a policy wants each module, from 0 to 1.
            context: How sure memory is of each module's last report, as 1 / (1 + its age).
            costs: What one grant to each module takes from a budget.
            task: What the robot is doing. The default learner learns each task's needs.

        Returns:
            The module that gets the resource, or None if nobody asks.

        Raises:
            MmlError: For an unknown module, or a task's name that is not text.
        """
        situation = self.situation(requests, hints, context, costs, task)
        winner = self._winner(situation)
        self.record(situation, winner)
        return winner

    def situation(
        self,
        requests: ByModule,
        hints: ByModule | None = None,
        context: ByModule | None = None,
        costs: ByModule | None = None,
        task: str | None = None,
        importance: ByModule | None = None,
    ) -> Situation:
        """The arguments of `grant` as a learner sees them. A module left out counts as 0.

        `importance` multiplies the option of that name for this step. There the default is 1.
        """
        if task is not None and not (isinstance(task, str) and len(task) <= LONGEST_TASK_NAME):
            raise MmlError(
                f"A task's name must be text of at most {LONGEST_TASK_NAME} characters, "
                f"not {shown(repr(task))}"
            )
        return Situation(
            self._by_number(requests, most=1.0),
            None if hints is None else self._by_number(hints, most=1.0),
            None if context is None else self._by_number(context, most=1.0),
            None if costs is None else self._by_number(costs),
            task,
            self._by_number(dict.fromkeys(self.modules, 1.0) | {**importance})
            if importance
            else None,
        )

    def suggest(self, situation: Situation) -> str | None:
        """The first half of `grant`, for a caller that holds runs and bounds waits itself."""
        winner = self.learner.choose(situation) if np.count_nonzero(situation.activity) else None
        if winner is not None and not (
            0 <= winner < len(self.modules) and situation.activity[winner]
        ):
            raise MmlError(f"'{self.learner_name}' chose {winner}, which is no module that asks")
        return None if winner is None else self.modules[winner]

    def record(self, situation: Situation, granted: str | None, time: float | None = None) -> None:
        """The second half of `grant`: tells the learner that a step has passed.

        Args:
            situation: What was known then, as the method `situation` gives it.
            granted: The module that had the resource, whoever decided it, or None.
            time: When the step began, in seconds on any clock. Give it if steps differ in length.

        Raises:
            MmlError: For an unknown module.
        """
        number = None if granted is None else self._number(granted)
        held = number == self._holder and self._is_held(situation)
        if time is not None:
            self.learner.note_time(time)
        self.learner.record(situation, number, held)
        self._holder, self._task = number, situation.task
        self._steps += 1
        if granted is not None:
            self.grants[granted] += 1
            if situation.costs is not None and (cost := float(situation.costs[number])):
                self.costs[granted] = cost
            self._steps_owed = (self._steps_owed if held else self.run_times.get(granted, 1)) - 1

    def reward(self, value: float) -> None:
        """Credits the recent grants. Call it at any time, and any number of times.

        Args:
            value: Of any scale and sign; more is better. Beyond ±10¹² it is clipped, and
                within ±10⁻¹⁰⁰ it counts as 0.

        Raises:
            MmlError: For NaN or infinity, which change nothing.
        """
        if not math.isfinite(value):
            raise MmlError(f"A reward must be a finite number, not {value}")
        value = clamp(float(value), -LARGEST_REWARD, LARGEST_REWARD)
        self.learner.reward(value if abs(value) > SMALLEST_REWARD else 0.0)

    def end_episode(self) -> None:
        """Ends an episode. A reward that comes before the next grant still belongs to it."""
        self._holder = None
        self.learner.end_episode()

    def add_module(self, name: str, run_time: int = 1) -> None:
        """Adds a module, and keeps what was learned about the others.

        Args:
            name: Its name.
            run_time: For how many steps its grant is held.

        Raises:
            MmlError: If the name is taken or is no text, there are 1,000 modules already, or the
                run time is no whole number from 1.
        """
        held = _held_for(name, run_time)
        self._register(name)
        self.learner.add_module()
        self.run_times |= held

    def add_evidence(self, other: "Arbiter") -> None:
        """Adds what another arbiter has seen, such as the same one on another robot.

        Args:
            other: An arbiter with the same learner and modules. It is not changed.

        Raises:
            MmlError: If their learners or modules differ, or the learner cannot add up evidence.
        """
        if other.modules != self.modules or type(other.learner) is not type(self.learner):
            raise MmlError(
                "Evidence adds up only for the same learner and the same list of modules"
            )
        self.learner.add_evidence(other.learner)
        self.costs = other.costs | self.costs
        self.grants = {name: count + other.grants[name] for name, count in self.grants.items()}

    def wanted_shares(self, task: str | None = None) -> dict[str, float]:
        """Plays the strategy on a copy, in which all ask all the time and nothing is tried out.

        Args:
            task: The task for which the strategy is played.

        Returns:
            Each module's part of the steps, from 0 to 1.
        """
        rehearsal = deepcopy(self)
        rehearsal.learner.frozen = True
        costs = self.costs if len(self.costs) == len(self.modules) else None
        everyone = rehearsal.situation(dict.fromkeys(self.modules, 1.0), costs=costs, task=task)
        steps = REHEARSED_STEPS + 4 * len(self.modules)
        for _ in range(steps):
            winner = rehearsal._winner(everyone)
            rehearsal.record(everyone, winner)
        return {name: (rehearsal.grants[name] - n) / steps for name, n in self.grants.items()}

    def table(self, task: str | None = None) -> str:
        """Shows what was learned.

        Args:
            task: The task for which the shares are shown.

        Returns:
            Text with each module's worth, wanted share and grants, then the reasons in words.
        """
        width = max(map(len, ["module", *self.modules]))
        task = self._task if task is None else task
        shares = self.wanted_shares(task)
        lines = [
            f"{name:{width}}  {worth:9.3g}  {shares[name]:6.0%}  {self.grants[name]:8}"
            for name, worth in zip(self.modules, self.learner.worth(), strict=True)
        ]
        header = f"{'module':{width}}      worth  wanted    grants"
        header += "" if task is None else f"  (wanted in task {task!r})"
        return "\n".join([header, *lines, *self.learner.reasons(self.modules)])

    def strategy(self) -> Strategy:
        return Strategy(
            learner=self.learner_name,
            options=self._options,
            modules=self.modules,
            run_times=self.run_times,
            max_wait_factor="auto" if self._given_factor == "auto" else self.max_wait_factor,
            grants=self.grants,
            costs=self.costs,
            worth=dict(zip(self.modules, self.learner.worth().tolist(), strict=True)),
            state=self.learner.state(),
        )

    def save(self, path: str | Path) -> None:
        """Writes the strategy to `path` as JSON, atomically. Raises an `MmlError` if it cannot."""
        self.strategy().save(Path(path))

    @classmethod
    def load(cls, path: str | Path, seed: int = 0) -> "Arbiter":
        """Opens a strategy that this or an earlier release saved.

        Args:
            path: The file.
            seed: Fixes the learner's random choices from here on.

        Returns:
            An arbiter with the saved modules, learner and options, which goes on learning.

        Raises:
            MmlError: If the file is unreadable, damaged or from a later release, or its learner is
                not available.
        """
        stored = Strategy.load(Path(path))
        with blaming(path):
            arguments = stored.modules, stored.learner, seed, stored.run_times
            arbiter = cls(*arguments, stored.max_wait_factor, **stored.options)
            arbiter.learner.restore(stored.state)
        arbiter.grants = {name: stored.grants.get(name, 0) for name in stored.modules}
        arbiter.costs = {n: cost for n, cost in stored.costs.items() if n in arbiter.grants}
        arbiter._waits.served = {name for name, grants in arbiter.grants.items() if grants}
        return arbiter

    def _winner(self, situation: Situation) -> str | None:
        is_held = self._is_held(situation)
        choice = self.modules[self._holder or 0] if is_held else self.suggest(situation)
        if self.max_wait_factor is None:
            return choice
        turns = dict.fromkeys(compress(self.modules, situation.activity.tolist()), 1)
        turns.update((name, steps) for name, steps in self.run_times.items() if name in turns)
        self._waits.advance(self._steps)
        self._waits.follow(turns)
        if not is_held:
            choice = self._waits.overrule(turns, choice, turns.get(choice or "", 1))
        self._waits.serve(choice)
        return choice

    def _register(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise MmlError(f"A module's name must be text, not {name!r}")
        if name in self._numbers:
            raise MmlError(f"Module '{name}' is listed twice")
        if len(self.modules) == MOST_MODULES:
            raise MmlError(f"An arbiter takes at most {MOST_MODULES} modules")
        self._numbers[name] = len(self.modules)
        self.modules.append(name)
        self.grants[name] = 0

    def _number(self, name: str) -> int:
        if name not in self._numbers:
            raise unknown("module", name, self.modules)
        return self._numbers[name]

    def _by_number(self, values: ByModule, most: float = LARGEST_COST) -> Floats:
        ordered = [0.0] * len(self.modules)
        for name, value in values.items():
            # NaN and negative values fail the comparison, and count as 0.
            ordered[self._number(name)] = (value if value < most else most) if value > 0 else 0.0
        return np.array(ordered, dtype=np.float64)

    def _is_held(self, situation: Situation) -> bool:
        holder = self._holder
        return holder is not None and self._steps_owed > 0 and situation.activity[holder] > 0
