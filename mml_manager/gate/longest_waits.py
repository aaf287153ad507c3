"""The longest that each module of a file can be made to wait, for `mml check`."""

import math

from mml_core.errors import shown
from mml_manager.gate.config import Budgeted, Config, Exclusive
from mml_manager.gate.tasks import named_tasks


def longest_waits(config: Config) -> dict[str, dict[str, str]]:
    """In words, by resource and then by module. Locks and overrides come on top."""
    return {name: _in_each_task(resource) for name, resource in config.resources.items()}


def _in_each_task(resource: Exclusive | Budgeted) -> dict[str, str]:
    keys = resource.in_task(None)
    usual = {name: _longest_wait(keys, name) for name in keys.modules}
    waits = dict(usual)
    for task in named_tasks(resource):
        keys = resource.in_task(task)
        for name in keys.modules:
            if (wait := _longest_wait(keys, name)) != usual[name]:
                waits[name] += f"; in task '{shown(task)}', {wait}"
    return waits


def _longest_wait(resource: Exclusive | Budgeted, name: str) -> str:
    module, factor = resource.modules[name], resource.max_wait_factor or math.inf
    if not module.enabled:
        return "it is off"
    if module.override:
        overrides = [n for n, each in resource.modules.items() if each.override and each.enabled]
        if isinstance(resource, Exclusive) and (before := overrides[: overrides.index(name)]):
            return f"no bound, as an override that comes after {before[-1]}"
        return "none, as an override"
    if module.promised_wait:
        return f"{module.promised_wait:g} s, its max_wait"
    if module.max_wait or factor == math.inf:
        return "no bound"
    rivals = {n: each for n, each in resource.modules.items() if each.enabled and not each.override}
    rounds = f"{factor:g} rounds"
    if module.needs or getattr(module, "also_costs", None):
        rounds += ", counted while its other resources are free"
    if isinstance(resource, Exclusive):
        turns = {n: max(resource.step_seconds(), resource.dwell_of(n)) for n in rivals}
        if resource.action:
            whole = factor * sum(max(t, resource.max_hold) for n, t in turns.items() if n != name)
            return f"{rounds} of the others' goals: {whole:g} s if each takes max_hold"
        seconds = max(
            factor * (sum(turns.values()) - turns[name]), _behind_promises(resource, turns)
        )
        more = ", and more for each discovered module" if resource.discover else ""
        more += ", and more behind a trajectory" if "Trajectory" in str(resource.type) else ""
        return f"{seconds:.3g} s, {rounds}{more}"
    workers = {n: worker for n, worker in resource.modules.items() if n in rivals}
    turns = {n: (w.stated_cost or w.timeout) / resource.budget for n, w in workers.items()}
    seconds = factor * sum(turns.values())
    if all(worker.stated_cost for worker in workers.values()):
        return f"{seconds:.3g} s, {rounds}"
    return f"{rounds} of the measured costs: {seconds:.3g} s if each run takes its whole timeout"


def _behind_promises(resource: Exclusive, turns: dict[str, float]) -> float:
    """Tight limits go first, and may leave one turn in each of their rounds to all the others."""
    limits = {n: wait for n in turns if (wait := resource.modules[n].promised_wait)}
    others = [turn for name, turn in turns.items() if name not in limits]
    if not limits or len(others) < 2:
        return 0.0
    promised = sum(turns[name] for name in limits)
    at_once = max(1, (min(limits.values()) + min(turns.values()) - promised) // max(others))
    return math.ceil(len(others) / at_once) * promised + sum(others) - min(others)
