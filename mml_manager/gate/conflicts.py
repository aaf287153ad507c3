"""The mistakes that no single key shows: loops, broken references and impossible guarantees."""

from collections.abc import Iterator, Mapping

from mml_core.errors import MmlError, shown, unknown
from mml_manager.arbiter import Arbiter
from mml_manager.gate.action_keys import crossed_actions, mistakes_of_kind
from mml_manager.gate.baselines import comparison_mistakes
from mml_manager.gate.budget import TOLERANCE, Budget
from mml_manager.gate.config import Budgeted, Config, Exclusive, Module, Worker
from mml_manager.gate.floors import Floors
from mml_manager.gate.tasks import named_tasks, task_mistakes
from mml_manager.waits import ROUNDING


def full_topic(topic: str, node: str) -> str:
    if topic.startswith("~"):
        return node + topic[1:]
    return topic if topic.startswith("/") else f"{node.rpartition('/')[0]}/{topic}"


def conflicts(config: Config, node: str) -> Iterator[str]:
    """Each as `key: problem`. `node` is the full name against which topics resolve."""
    try:
        Arbiter(["module"], config.learner, config.seed, **config.learner_options)
    except (MmlError, TypeError, ValueError) as error:
        yield f"learner: {error}"
    if "max_wait_factor" in config.learner_options:
        yield "learner_options.max_wait_factor: it is a key of each resource"
    yield from _crossed_topics(config, node)
    yield from comparison_mistakes(config)
    yield from crossed_actions(config, lambda name: full_topic(name, node))
    for name, resource in config.resources.items():
        if resource.strategy and not resource.strategy.is_file():
            yield f"resources.{name}.strategy: there is no file {resource.strategy}"
        yield from resource_conflicts(config, name)
    yield from task_mistakes(config)
    success, failure = config.reward.success, config.reward.failure
    if success and failure and full_topic(success, node) == full_topic(failure, node):
        yield f"reward.failure: {failure} is also reward.success, so the two would cancel"
    watched = (
        module.observations or getattr(module, "done", None)
        for resource in config.resources.values()
        for module in resource.modules.values()
    )
    if config.reward.memory and not any(watched):
        yield "reward.memory: no module has `done` or `observations`, so there is nothing to judge"


def resource_conflicts(config: Config, name: str) -> Iterator[str]:
    """Those of one resource, in each task."""
    keys = config.resources[name]
    usual = list(_of_resource(config, name, keys.in_task(None), None))
    yield from (f"resources.{name}.{problem}" for problem in usual)
    others = (task for each in config.resources.values() for task in named_tasks(each))
    for task in dict.fromkeys(others) if _also_charged(config) else named_tasks(keys):
        for problem in _of_resource(config, name, keys.in_task(task), task):
            if problem not in usual:
                key, _, cause = problem.partition(": ")
                yield f"resources.{name}.{key}: in task '{shown(task)}', {cause}"


def _crossed_topics(config: Config, node: str) -> Iterator[str]:
    written: dict[str, str] = {}
    answered: dict[str, str] = {}
    outputs, inputs, dones = [], [], []
    for name, resource in config.resources.items():
        at = f"resources.{name}"
        seen = ((n, m.observations) for n, m in resource.modules.items())
        inputs += [(f"{at}.modules.{n}.observations", topic) for n, topic in seen if topic]
        if isinstance(resource, Exclusive):
            outputs += [(f"{at}.output", resource.output)] if resource.output else []
            asking = ((n, m.topic) for n, m in resource.modules.items())
            inputs += [(f"{at}.modules.{n}.topic", topic) for n, topic in asking if topic]
            continue
        for module_name, worker in resource.modules.items():
            outputs.append((f"{at}.modules.{module_name}.output", worker.output))
            inputs.append((f"{at}.modules.{module_name}.input", worker.input))
            for member, ends in worker.together.items():
                key = f"{at}.modules.{module_name}.together.{member}"
                outputs.append((f"{key}.output", ends.output))
                inputs.append((f"{key}.input", ends.input))
            dones += [(f"{at}.modules.{module_name}.done", worker.done)] if worker.done else []
            if worker.tracked:
                key = f"{at}.modules.{module_name}.tracked"
                outputs += [(key, worker.tracked), (f"{key}'s tracks", f"{worker.tracked}/tracks")]
    for key, topic in outputs:
        if (other := written.setdefault(full_topic(topic, node), key)) != key:
            yield (
                f"{key}: {topic} is also {other}. A module that needs two resources is listed "
                "with `needs` or `also_costs`"
            )
    for key, topic in dones:
        if (other := answered.setdefault(full_topic(topic, node), key)) != key:
            yield f"{key}: {topic} is also {other}, so their runs could not be told apart"
    for key, topic in inputs + dones:
        if other := written.get(full_topic(topic, node), ""):
            yield f"{key}: {topic} is also {other}, so the arbiter would hear its own messages"


def _of_resource(
    config: Config, name: str, resource: Exclusive | Budgeted, task: str | None
) -> Iterator[str]:
    for module_name, module in resource.modules.items():
        problems = list(_of_module(config, module_name, module))
        if isinstance(resource, Budgeted) and isinstance(module, Worker):
            problems += _of_worker(config, resource, module, task)
        yield from (f"modules.{module_name}.{problem}" for problem in problems)
    for lock, keys in resource.locks.items():
        users = list(resource.modules) or _also_charged(config).get(name, [])
        for spared in keys.spares if not getattr(resource, "discover", None) else ():
            if spared not in users:
                yield f"locks.{lock}.spares: {unknown('module', spared, users)}"
    learned = {n: m for n, m in resource.modules.items() if m.enabled and not m.override}
    if isinstance(resource, Exclusive):
        yield from mistakes_of_kind(resource)
        if not resource.modules and not resource.discover:
            yield "modules: list at least one, or set `discover`"
        step = resource.step_seconds()
        turns = {n: max(step, resource.dwell_of(n)) for n in learned}
        turns |= {"a discovered module": max(step, resource.min_dwell)} if resource.discover else {}
        yield from _broken_waits(learned, turns)
    else:
        if not resource.modules and name not in _also_charged(config):
            yield "modules: list at least one, or name this budget in a module's `also_costs`"
        costs = {
            n: worker.stated_cost or 0.0 for n, worker in resource.modules.items() if n in learned
        }
        promised = {n: wait for n, module in learned.items() if (wait := module.promised_wait)}
        carried = Floors(promised, costs, Budget(resource.budget, resource.window)).carried
        needed = sum(costs[n] / wait for n, wait in promised.items())
        for name in [name for name in promised if name not in carried]:
            yield (
                f"modules.{name}.max_wait: {promised[name]:g} s cannot be promised, since the "
                f"runs of {', '.join(promised)} would take {needed:g} a second. "
                "Raise max_wait, or the budget"
            )


def _also_charged(config: Config) -> dict[str, list[str]]:
    """By budget, the modules that name it in their `also_costs`."""
    users: dict[str, list[str]] = {}
    for resource in config.resources.values():
        for name, worker in resource.modules.items() if isinstance(resource, Budgeted) else ():
            for budget in worker.also_costs:
                users.setdefault(budget, []).append(name)
    return users


def _of_module(config: Config, name: str, module: Module) -> Iterator[str]:
    exclusive = {n: each for n, each in config.resources.items() if isinstance(each, Exclusive)}
    for needed in module.needs:
        if needed not in exclusive:
            yield f"needs: {unknown('exclusive resource', needed, exclusive)}"
        elif name not in exclusive[needed].modules:
            yield f"needs: resources.{needed} has no module called {name}"
        elif any(other.needs for other in exclusive[needed].modules.values()):
            yield f"needs: resources.{needed} has a module with `needs` itself"
    if module.importance != 1 and module.override:
        yield "importance: it has no meaning beside `override`"
    if module.promised_wait and module.override:
        yield "max_wait: it has no meaning beside `override`"
    elif module.promised_wait and (module.needs or getattr(module, "also_costs", None)):
        yield "max_wait: it cannot be promised to a module that also waits for another resource"


def _of_worker(
    config: Config, resource: Budgeted, worker: Worker, task: str | None
) -> Iterator[str]:
    if not worker.done and not worker.stated_cost:
        yield "done: give this, so that runs are measured, or state their `cost`"
    if worker.slop is not None and not worker.together:
        yield "slop: it has no meaning without `together`"
    if worker.tracked and not (worker.done or worker.observations):
        yield "tracked: give `done` too, or there are no answers to track"
    pure = {
        name: each
        for name, each in config.resources.items()
        if isinstance(each, Budgeted) and not each.modules
    }
    costs = {"cost": (worker.stated_cost or 0.0, resource)}
    for name, cost in worker.also_costs.items():
        if name in pure:
            costs[f"also_costs.{name}"] = cost, pure[name].in_task(task)
        else:
            yield f"also_costs: {unknown('budget without modules of its own', name, pure)}"
    for key, (cost, payer) in costs.items():
        if (
            cost > payer.budget * payer.window * (1 + TOLERANCE)
            and worker.enabled
            and not worker.override
        ):
            yield (
                f"{key}: one run costs {cost:g}, more than the {payer.budget * payer.window:g} "
                f"that the budget allows in {payer.window:g} s. Raise budget or window"
            )


def _broken_waits(modules: Mapping[str, Module], turns: dict[str, float]) -> Iterator[str]:
    """The condition under which `Waits` keeps every promise, whatever is asked and when."""
    promised = {name: wait for name, module in modules.items() if (wait := module.promised_wait)}
    others = [name for name in turns if name not in promised]
    ahead = [*promised, *([max(others, key=turns.__getitem__)] if others else [])]
    total = sum(turns[name] for name in ahead)
    for name, max_wait in promised.items():
        worst = total - turns[name]
        if worst > max_wait + ROUNDING:
            before = [other for other in ahead if other != name]
            listed = ", ".join(before[:5]) + (", ..." if before[5:] else "")
            yield (
                f"modules.{name}.max_wait: {max_wait:g} s cannot be promised, since the turns of "
                f"{listed} may take {worst:g} s. Raise max_wait, or lower period or min_dwell"
            )
