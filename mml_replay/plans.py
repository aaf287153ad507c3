"""What of an arbiter's file can be run again on a recording, and why the rest cannot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mml_analysis.moments import Claim
from mml_bringup.settings import validated
from mml_core.errors import MmlError
from mml_manager.gate.config import Config, Worker
from mml_manager.gate.conflicts import conflicts, full_topic
from mml_manager.gate.loading import DEFAULT_NODE, load_config
from mml_manager.recordings import SENT
from mml_replay.footage import Footage, Source, built_in_detectors, notes_in
from mml_replay.played_gate import ROUND_ROBIN, THROTTLE
from mml_replay.recorded_nodes import Answers
from world_bridges.bag.reader import Bag

DEFAULT_BUDGET = 0.25
BASELINES = (ROUND_ROBIN, THROTTLE)
LEAST_SHARE_RELAYED = 0.9  # a recorder meets some topics later than others
LEAST_BUSY_SHARE = 0.5  # a node that skips inputs only because it is slow is busy for longer
TASK_REWARDS = ("topic", "success", "failure", "action")
LIVE_RESOURCE_KEYS = ("locks", "strategy", "keep_free", "tasks")
LIVE_MODULE_KEYS = ("activity", "hint", "observations", "tasks")


class Unsound(MmlError):  # noqa: N818 - the question has no answer; nothing went wrong
    """The recording cannot tell what would have happened."""


class Plan(NamedTuple):
    config: Config  # of budgeted resources alone
    sources: dict[Claim, Source]
    left_out: list[str]  # the file's keys that were not applied
    baseline: str | None = None
    rates: dict[str, float] | None = None  # of the throttle, if the file states any


class _File(NamedTuple):
    values: dict[str, Any]
    node: str
    topic: Callable[[str], str]  # from its name in the file to its name in the bag


def _file_for(bag: Bag, path: Path | None) -> _File | None:
    """The one at `path`, or else the one with which an arbiter recorded the bag."""
    notes = notes_in(bag)
    if path:
        loaded = load_config(path)
        config, node = loaded.config, loaded.full_name
    elif notes:
        config, node = validated(Config, notes.keys, f"key in {bag.path}:"), notes.node
    else:
        return None
    topic = notes.topic if notes else partial(full_topic, node=node)
    return _File(config.model_dump(exclude_defaults=True), node, topic)


def inputs_named(bag: Bag, paths: Sequence[Path | None]) -> Iterator[str]:
    """The names in the bag of the inputs of these files' modules."""
    for file in filter(None, (_file_for(bag, path) for path in paths or [None])):
        for resource in file.values["resources"].values():
            modules = resource.get("modules", {}).values()
            yield from (file.topic(module["input"]) for module in modules if "input" in module)


def plan_for(
    footage: Footage, file: Path | None, learner: str | None, budget: float | None
) -> Plan:
    """`learner` and `budget` replace the file's. With no file, every built-in detector runs.

    `learner` may also be one of the `BASELINES`.
    """
    values, node, topic = _file_for(footage.bag, file) or _File(
        one_cpu_for(built_in_detectors(), DEFAULT_BUDGET, footage.radius), f"/{DEFAULT_NODE}", str
    )
    rates = values.pop("compare", {}).get("rates")
    left_out = _keep_replayable(values)
    baseline = learner if learner in BASELINES else None
    learner = ROUND_ROBIN if baseline else learner
    if learner and learner != values.get("learner", "default"):
        values.update(learner=learner, learner_options={})
    if budget is not None:
        spent_on_modules = [each for each in values["resources"].values() if each.get("modules")]
        if len(spent_on_modules) > 1:
            raise MmlError(f"{file} has several budgets, so change them in the file")
        spent_on_modules[0]["budget"] = budget
    config = validated(Config, values, "setting")
    if conflict := next(conflicts(config, node), None):
        raise MmlError(conflict)
    resources: Any = config.resources  # all are budgeted
    workers = {Claim(r, m): keys for r in resources for m, keys in resources[r].modules.items()}
    if len({claim.module for claim in workers}) < len(workers):
        raise MmlError(f"{file} uses one name for two modules")
    answered = {full_topic(worker.done, node) for worker in workers.values() if worker.done}
    for (_, name), worker in workers.items():
        if full_topic(worker.input, node) in answered:
            raise Unsound(f"The input of {name} is another module's answer, so depends on grants")
    is_judged = config.reward.memory is not None
    sources = {c: _source(footage, c.module, keys, topic, is_judged) for c, keys in workers.items()}
    return Plan(config, sources, left_out, baseline, rates)


def one_cpu_for(detectors: Iterable[str], budget: float, radius: float) -> dict[str, Any]:
    """The keys of an arbiter's file, with the reward for correcting memory."""
    modules = {n: {"input": "image", "output": n, "done": f"{n}/done"} for n in detectors}
    return {
        "resources": {"cpu": {"budget": budget, "modules": modules}},
        "reward": {"memory": {"radius": radius}},
    }


def _keep_replayable(values: dict[str, Any]) -> list[str]:
    """Removes the keys that need a live robot, and returns them."""
    reward = values.get("reward", {})
    left_out = [f"reward.{key}" for key in TASK_REWARDS if reward.pop(key, None)]
    left_out += ["task"] if values.pop("task", None) else []
    resources = values["resources"]
    exclusive = [name for name, resource in resources.items() if "budget" not in resource]
    if not any(resource.get("modules") for n, resource in resources.items() if n not in exclusive):
        raise Unsound(
            f"Other grants of {', '.join(exclusive)} would have moved the robot, "
            "and it would have seen other frames"
        )
    left_out += [f"resources.{name}" for name in exclusive if resources.pop(name)]
    for resource_name, resource in resources.items():
        at = f"resources.{resource_name}"
        live = (key for key in LIVE_RESOURCE_KEYS if resource.pop(key, None) is not None)
        left_out += [f"{at}.{key}" for key in live]
        for name, module in resource.get("modules", {}).items():
            if module.get("needs"):
                raise Unsound(f"{name} needs {module['needs'][0]}, whose grants move the robot")
            left_out += [
                f"{at}.modules.{name}.{k}" for k in LIVE_MODULE_KEYS if module.pop(k, None)
            ]
    return left_out


def _source(
    footage: Footage, name: str, worker: Worker, topic: Callable[[str], str], is_judged: bool
) -> Source:
    recorded = {stream.topic for stream in footage.bag.streams()}
    topics = topic(worker.input), topic(worker.done or "?")
    answers = Answers(*topics, worker.fields, bool(is_judged or worker.fields or worker.tracked))
    if recorded.issuperset([answers.input, answers.done + SENT]):  # silent runs are known too
        return answers
    if worker.done and recorded.issuperset(topics):
        relayed = footage.count(topic(worker.output))
        offered = footage.count(answers.input)
        if 0 < relayed < LEAST_SHARE_RELAYED * offered:
            raise Unsound(
                f"An arbiter gave {name} only {relayed} of its {offered} inputs, so its recorded "
                "answers depend on those grants. Record with `mml arbitrate --record`"
            )
        if footage.count(answers.done) < LEAST_SHARE_RELAYED * offered:
            answered, busy = footage.workload(answers)
            if answered < LEAST_SHARE_RELAYED and busy < LEAST_BUSY_SHARE:
                raise Unsound(
                    f"{name} answered {answered:.0%} of its inputs and seems busy for only "
                    f"{busy:.0%} of the time, so the bag cannot tell what its other runs would see "
                    "and cost. Record with `mml arbitrate --record`"
                )
        return answers
    if name in built_in_detectors():
        return name
    lacking = next(t for t in topics if t not in recorded) if worker.done else "a `done` topic"
    raise Unsound(
        f"What {name} would have seen is unknown: it is no built-in detector, "
        f"and the bag lacks {lacking}"
    )
