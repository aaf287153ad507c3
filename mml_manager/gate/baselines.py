"""What a live comparison runs in place of the learners."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mml_core.errors import MmlError, unknown
from mml_manager.arbiter import Arbiter
from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.carrying import loaded, renamed
from mml_manager.gate.config import Budgeted, Config
from mml_manager.gate.resource import Adviser
from mml_manager.strategy import Strategy


def baseline_files(config: Config) -> dict[str, Path]:
    """The saved strategy of each resource with modules, if the baseline is a file or a folder."""
    if not (path := config.compare and config.compare.strategy):
        return {}
    shared = [
        name
        for name, keys in config.resources.items()
        if keys.modules or getattr(keys, "discover", None)
    ]
    if path.is_dir():
        return {name: path / f"{name}.json" for name in shared}
    if not path.exists():
        raise MmlError(f"it should be round-robin, throttle or a strategy, and there is no {path}")
    if len(shared) > 1:
        files = " and ".join(f"{name}.json" for name in shared)
        raise MmlError(f"{path} is the strategy of one resource. Name a folder with {files}")
    return dict.fromkeys(shared, path)


def baseline_arbiters(config: Config) -> dict[str, Arbiter]:
    """One for each resource: its saved strategy, frozen, or else round robin."""
    files, arbiters = baseline_files(config), {}
    for name, keys in config.resources.items():
        names = [module for module, own in keys.modules.items() if not own.override]
        if name not in files:
            arbiters[name] = Arbiter(names, "round-robin")
            continue
        known = renamed(Strategy.load(files[name]), keys.modules).modules
        if names and not set(names) & set(known):
            raise MmlError(f"{files[name]} knows none of the modules of {name}")
        arbiters[name] = loaded(config, name, files[name])
        arbiters[name].learner.frozen = True
    return arbiters


def comparison_mistakes(config: Config) -> Iterator[str]:
    """Each as `key: problem`."""
    if not (keys := config.compare):
        return
    reward = config.reward
    if not (reward.is_of_task or reward.memory):
        yield "compare: there is no `reward`, so nothing could say which is better"
    elif keys.by == "episode" and not (reward.action or reward.success or reward.failure):
        yield "compare.by: no episode would end. Give reward.action, or success and failure"
    budgeted = (each for each in config.resources.values() if isinstance(each, Budgeted))
    workers = [name for each in budgeted for name, w in each.modules.items() if not w.override]
    if keys.rates and keys.baseline != "throttle":
        yield "compare.rates: they are for `baseline: throttle`"
    for name in [name for name in keys.rates if name not in workers]:
        yield f"compare.rates: {unknown('budgeted module', name, workers)}"
    try:
        baseline_arbiters(config)
    except (MmlError, OSError) as error:
        yield f"compare: {error}"


class Alternation:
    """An `Adviser` that asks the arm whose stretch it is, and tells both what happened."""

    def __init__(
        self, learner: Adviser, baseline: Adviser, is_learners: Callable[[], bool]
    ) -> None:
        self._arms, self._is_learners = (learner, baseline), is_learners

    @property
    def grants(self) -> Mapping[str, int]:
        return self._arms[0].grants

    def situation(self, *arguments: Any, **keys: Any) -> list[Any]:
        return [arm.situation(*arguments, **keys) for arm in self._arms]

    def suggest(self, situation: list[Any]) -> str | None:
        place = 0 if self._is_learners() else 1
        return self._arms[place].suggest(situation[place])

    def record(self, situation: list[Any], granted: str | None, time: float) -> None:
        for arm, own in zip(self._arms, situation, strict=True):
            arm.record(own, granted, time)

    def reward(self, value: float) -> None:
        self._arms[0].reward(value)

    def end_episode(self) -> None:
        for arm in self._arms:
            arm.end_episode()

    def add_module(self, name: str) -> None:
        for arm in self._arms:
            if name not in arm.grants:  # a saved strategy may have met it before
                arm.add_module(name)


class Throttle:
    """Whether a module's fixed rate allows another run. What one leaves, no other gets.

    The rate is the stated one, or else what an equal share of the budget buys.
    """

    def __init__(self, resource: BudgetedResource, rates: Mapping[str, float]) -> None:
        self._resource, self._rates = resource, rates
        self._sharers = sum(not keys.override for keys in resource.modules.values())

    def __call__(self, name: str, now: float) -> bool:
        runs = self._resource.runs[name]
        share = self._resource.budget.rate / self._sharers
        rate = self._rates.get(name) or (share / runs.known_cost if runs.known_cost else math.inf)
        return now >= runs.sent_at + 1 / rate
