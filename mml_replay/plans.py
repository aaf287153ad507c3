"""What of an arbiter's file can be run again on a recording, and why the rest cannot."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from mml_analysis.moments import Claim
from mml_bringup.settings import validated
from mml_core.errors import MmlError
from mml_manager.gate.config import Config, Worker
from mml_manager.gate.conflicts import conflicts, full_topic
from mml_manager.gate.loading import DEFAULT_NODE, load_config
from mml_replay.footage import Answers, Footage, Source, built_in_detectors

DEFAULT_BUDGET = 0.25
LEAST_SHARE_RELAYED = 0.9  # a recorder meets some topics later than others
LEAST_BUSY_SHARE = 0.5  # a node that skips inputs only because it is slow is busy for longer
TASK_REWARDS = ("topic", "success", "failure", "action")
LIVE_RESOURCE_KEYS = ("locks", "strategy", "keep_free")
LIVE_MODULE_KEYS = ("activity", "hint", "observations")


class Unsound(MmlError):  # noqa: N818 - the question has no answer; nothing went wrong
    """The recording cannot tell what would have happened."""


class Plan(NamedTuple):
    config: Config  # of budgeted resources alone
    sources: dict[Claim, Source]
    left_out: list[str]  # the file's keys that were not applied


def plan_for(
    footage: Footage, file: Path | None, learner: str | None, budget: float | None
) -> Plan:
    """`learner` and `budget` replace the file's. With no file, every built-in detector runs."""
    if file:
        loaded = load_config(file)
        values = loaded.config.model_dump(exclude_defaults=True)
        node = f"{loaded.namespace.rstrip('/')}/{loaded.node}"
    else:
        values = one_cpu_for(built_in_detectors(), DEFAULT_BUDGET, footage.radius)
        node = f"/{DEFAULT_NODE}"
    left_out = _keep_replayable(values)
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
    sources = {c: _source(footage, c.module, keys, node, is_judged) for c, keys in workers.items()}
    return Plan(config, sources, left_out)


def one_cpu_for(detectors: Iterable[str], budget: float, radius: float) -> dict[str, Any]:
    """The keys of an arbiter's file, with the reward for correcting memory."""
    modules = {n: {"input": "image", "output": n, "done": f"{n}/done"} for n in detectors}
    return {
        "resources": {"cpu": {"budget": budget, "modules": modules}},
        "reward": {"memory": {"radius": radius}},
    }


def _keep_replayable(values: dict[str, Any]) -> list[str]:
    """Removes the keys that need a live robot, and returns them."""
    if task := [key for key in TASK_REWARDS if key in values.get("reward", {})]:
        raise Unsound(
            f"reward.{task[0]} is the outcome of a task, which other grants would have changed. "
            "Only reward.memory can be computed again"
        )
    resources = values["resources"]
    exclusive = [name for name, resource in resources.items() if "budget" not in resource]
    if not any(resource.get("modules") for n, resource in resources.items() if n not in exclusive):
        raise Unsound(
            f"Other grants of {', '.join(exclusive)} would have moved the robot, "
            "and it would have seen other frames"
        )
    left_out = [f"resources.{name}" for name in exclusive if resources.pop(name)]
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


def _source(footage: Footage, name: str, worker: Worker, node: str, is_judged: bool) -> Source:
    recorded = {stream.topic for stream in footage.bag.streams()}
    topics = full_topic(worker.input, node), full_topic(worker.done or "?", node)
    answers = Answers(*topics, worker.fields, bool(is_judged or worker.fields or worker.tracked))
    if worker.done and recorded.issuperset(topics):
        relayed = footage.count(full_topic(worker.output, node))
        offered = footage.count(answers.input)
        if 0 < relayed < LEAST_SHARE_RELAYED * offered:
            raise Unsound(
                f"An arbiter gave {name} only {relayed} of its {offered} inputs, so its recorded "
                "answers depend on those grants. Record while the nodes get every input"
            )
        if footage.count(answers.done) < LEAST_SHARE_RELAYED * offered:
            answered, busy = footage.workload(answers)
            if answered < LEAST_SHARE_RELAYED and busy < LEAST_BUSY_SHARE:
                raise Unsound(
                    f"{name} answered {answered:.0%} of its inputs and seems busy for only "
                    f"{busy:.0%} of the time, so the bag cannot tell what its other runs would see "
                    "and cost. Record with no arbiter or throttle before it, and let it answer "
                    "every input, with that input's stamp"
                )
        return answers
    if name in built_in_detectors():
        return name
    lacking = next(t for t in topics if t not in recorded) if worker.done else "a `done` topic"
    raise Unsound(
        f"What {name} would have seen is unknown: it is no built-in detector, "
        f"and the bag lacks {lacking}"
    )
