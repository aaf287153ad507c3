"""An arbiter's file in which fixed shares take the place of the learner."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from mml_manager.explain.rehearsal import Rates
from mml_manager.gate.config import MOST_TASKS, Budgeted, Config
from mml_manager.gate.tasks import actions_are_tasks, named_tasks, task_name, task_of_action
from mml_manager.learners.base import OTHER_TASKS

OF_LEARNING = ("learner", "learner_options", "seed", "frozen", "compare")
LEAST_PERCENT = 0.1
HEADER = """\
# Fixed rates, written by `mml explain`. Nothing is learned, and the guarantees hold as before.
# Each importance is the module's percentage of the turns while all modules ask.
"""

ByTask = Mapping[str | None, Rates]


def fixed_file(config: Config, node: str, rates: Mapping[str, ByTask]) -> str:
    """The text of a whole file. `rates` are by resource and task."""
    keys = config.model_dump(exclude_unset=True, exclude_none=True, exclude=set(OF_LEARNING))
    for name, by_task in rates.items():
        resource, own = config.resources[name], keys["resources"][name]
        own.pop("strategy", None)
        if resource.max_wait_factor is None:
            own["max_wait_factor"] = math.inf
        if isinstance(resource, Budgeted) and _has_default_ceiling(resource):
            del own["budget"]
        tasks = [*named_tasks(resource), *(task for task in by_task if _can_run(config, task))]
        for task in [None, *list(dict.fromkeys(tasks))[:MOST_TASKS]]:
            for module, share in by_task[task].shares.items():
                place = own["modules"][module]
                if task is not None:
                    place = place.setdefault("tasks", {}).setdefault(task, {})
                place["importance"] = max(round(100 * share, 1), LEAST_PERCENT)
    document = {node: {"ros__parameters": {"learner": "weighted", **_plain(keys)}}}
    return HEADER + yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)


def _has_default_ceiling(keys: Budgeted) -> bool:
    """That depends on the machine, so it must not be written down."""
    if keys.keep_free is None:
        return False
    return keys.budget == Budgeted.model_validate({"keep_free": keys.keep_free}).budget


def _can_run(config: Config, task: str | None) -> bool:
    if actions_are_tasks(config):
        return task in [task_of_action(action) for action in config.reward.action]
    return bool(config.task and task and task != OTHER_TASKS and task == task_name(task))


def _plain(value: Any) -> Any:
    """Without paths as objects, and with no part shared, since ROS refuses anchors."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, Path) else value
