"""Runs a frozen strategy under a file's guarantees, to find the rates that it gives."""

import math
import re
from collections import Counter
from copy import deepcopy
from typing import NamedTuple

from mml_manager.arbiter import REHEARSED_STEPS, Arbiter
from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.config import WORD, Budgeted, Exclusive, Requester
from mml_manager.gate.exclusive import ExclusiveResource

INSTANT = 1e-9


class Rates(NamedTuple):
    """Of each module that is on, if all of them asked all the time."""

    shares: dict[str, float]  # of the turns
    seconds: float | None = None  # of a mean turn, if that is known


def with_discovered(keys: Exclusive | Budgeted, arbiter: Arbiter) -> Exclusive | Budgeted:
    """Lists the modules that the strategy has met through `discover`."""
    if not (isinstance(keys, Exclusive) and keys.discover):
        return keys
    met = [name for name in arbiter.modules if re.fullmatch(WORD, name)]
    found = {name: Requester(topic=keys.discover.replace("*", name)) for name in met}
    return keys.model_copy(update={"modules": keys.modules | found | keys.modules})


def rates_in(task: str | None, arbiter: Arbiter, keys: Exclusive | Budgeted | None) -> Rates:
    """With no `keys`, under the strategy's own wait bound alone. `arbiter` is not changed."""
    if keys is None:
        return Rates(arbiter.wanted_shares(task))
    keys = keys.in_task(task)
    if not (on := [name for name, m in keys.modules.items() if m.enabled and not m.override]):
        return Rates({})
    adviser = deepcopy(arbiter)
    adviser.learner.frozen = True
    resource: ExclusiveResource | BudgetedResource
    if isinstance(keys, Exclusive):
        resource, is_timed = _exclusive(keys, on, adviser), keys.action is None
    else:
        costs = {n: keys.modules[n].stated_cost or arbiter.costs.get(n, 0.0) for n in on}
        resource, is_timed = _budgeted(keys, costs, adviser), all(costs.values())
    resource.configure(resource.config, task, 0.0)  # type: ignore[arg-type]
    # The first turns are left out: they pay off the last task, and fill an empty account.
    began = _run(resource, 0.0, 20 + 4 * len(on))
    resource.grants = Counter()
    ended = _run(resource, began, REHEARSED_STEPS + 4 * len(on))
    turns = resource.grants.total()
    shares = {name: resource.grants[name] / (turns or 1) for name in on}
    return Rates(shares, (ended - began) / turns if is_timed and turns else None)


def _exclusive(keys: Exclusive, on: list[str], adviser: Arbiter) -> ExclusiveResource:
    modules = {name: keys.modules[name].model_copy(update={"timeout": math.inf}) for name in on}
    resource = ExclusiveResource(keys.model_copy(update={"modules": modules, "locks": {}}), adviser)
    for name in on:
        resource.hear(name, None, 0.0)
    return resource


def _budgeted(keys: Budgeted, costs: dict[str, float], adviser: Arbiter) -> BudgetedResource:
    """A cost that is not known counts as a usual one."""
    usual = max(costs.values()) or keys.budget / 100
    modules = {
        name: keys.modules[name].model_copy(update={"cost": cost or usual, "done": None})
        for name, cost in costs.items()
    }
    return BudgetedResource(keys.model_copy(update={"modules": modules, "locks": {}}), adviser)


def _run(resource: ExclusiveResource | BudgetedResource, now: float, turns: int) -> float:
    """Returns the time after that many turns. It gives up on a learner that grants nobody."""

    def feed(name: str, _: object = None) -> None:
        assert isinstance(resource, BudgetedResource)
        resource.offer(name, None, now)

    is_budgeted = isinstance(resource, BudgetedResource)
    if isinstance(resource, BudgetedResource):
        resource.relay = feed  # at once, or a burst of runs would go round them all
    for _ in range(20 * turns):
        if resource.grants.total() >= turns or now == math.inf:
            break
        for name in resource.modules if is_budgeted else ():
            feed(name)
        now = max(resource.update(now), now) + INSTANT
    return now
