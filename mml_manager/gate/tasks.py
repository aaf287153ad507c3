"""What the robot is doing, and what the file says for that."""

import re
from collections.abc import Iterator
from zlib import crc32

from mml_core.errors import shown, unknown
from mml_manager.gate.config import LONGEST_TASK, MOST_TASKS, Budgeted, Config, Exclusive


def task_name(text: str | None) -> str | None:
    """Without the space around it, and None if nothing is left. Long ones stay distinct."""
    name = (text or "").strip()
    if len(name) > LONGEST_TASK:
        name = f"{name[: LONGEST_TASK - 11]}...{crc32(name.encode(errors='replace')):08x}"
    return re.sub("[\ud800-\udfff]", "\ufffd", name) or None  # no file could hold these


def task_of_action(action: str) -> str:
    return action.lstrip("~/")


def named_tasks(keys: Exclusive | Budgeted) -> list[str]:
    """Those for which a resource or one of its modules has settings."""
    own = keys.tasks if isinstance(keys, Budgeted) else {}
    return list(dict.fromkeys([*own, *(t for each in keys.modules.values() for t in each.tasks)]))


def actions_are_tasks(config: Config) -> bool:
    """A lone action tells no tasks apart, unless the file has settings for it."""
    has_settings = any(map(named_tasks, config.resources.values()))
    return not config.task and (len(config.reward.action) > 1 or has_settings)


def switches_off(config: Config) -> bool:
    """Whether some task switches a module off that is on while no task is known."""
    modules = (module for keys in config.resources.values() for module in keys.modules.values())
    return any(m.enabled and own.enabled is False for m in modules for own in m.tasks.values())


def task_mistakes(config: Config) -> Iterator[str]:
    """Settings for a task that can never run, each as `key: problem`."""
    actions = [task_of_action(action) for action in config.reward.action]
    if len(set(actions)) < len(actions):
        yield "reward.action: an action is listed twice, so its goals would count twice"
    for name, keys in config.resources.items() if not config.task else ():
        for task in named_tasks(keys):
            if not actions:
                yield (
                    f"resources.{name}: it has settings for task '{shown(task)}', but nothing says "
                    "which task is running. Add `task: {topic: /task}`"
                )
            elif task not in actions:
                yield f"resources.{name}: {unknown('task', task, actions)}"


class TaskCount:
    """Notices when there are more distinct tasks than a learner keeps apart."""

    def __init__(self) -> None:
        self.seen: set[str | None] = {None}
        self.warning: str | None = None

    def add(self, task: str | None) -> None:
        if len(self.seen) <= MOST_TASKS:
            self.seen.add(task)
        elif task not in self.seen and not self.warning:
            self.warning = (
                f"there are more than {MOST_TASKS} tasks, so new ones such as '{shown(task)}' "
                "share one strategy. Keep numbers and times out of a task's name"
            )
