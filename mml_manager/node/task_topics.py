"""Follows the topic that names the task, and the status of the actions that give reward."""

import math
import time
from functools import partial

from mml_core.locks import SECONDS_TO_BE_HEARD
from mml_manager.gate.gate import Gate
from mml_manager.gate.rewards import RunningActions
from mml_manager.gate.tasks import actions_are_tasks, task_of_action
from mml_manager.node.inlet import Inlet
from mml_manager.node.topics import STATUS_OF_ACTION, Reading


class TaskTopics:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._actions = gate, RunningActions()
        self._actions_are_tasks = actions_are_tasks(gate.config)
        self._topic: Inlet | None = None  # until it has been heard
        self._due = math.inf
        self._statuses: dict[str, Inlet] = {}
        self._served: set[str] = set()  # the actions that had a server at the last look

    def add(self, at: Reading, inlet: Inlet) -> None:
        if at.role == "task":
            self._topic = inlet
            inlet.listeners.append(partial(self._hear_task, inlet))
        else:
            action = task_of_action(at.topic.removesuffix(STATUS_OF_ACTION))
            self._statuses[action] = inlet
            inlet.listeners.append(partial(self._hear_status, action))

    def follow_graph(self) -> None:
        """A server that dies never says that its goal has ended."""
        if self._topic and self._topic.published:
            self._due = min(self._due, time.monotonic() + SECONDS_TO_BE_HEARD)
        before = self._served
        self._served = {action for action, inlet in self._statuses.items() if inlet.published}
        for action in before - self._served:
            self._actions.stop(action)
        self._tell_task()

    def warnings(self) -> list[str]:
        if not self._topic or time.monotonic() < self._due:
            return []
        return [f"no task has come on {self._topic.topic} yet. Latch that topic, or repeat it"]

    def _hear_task(self, inlet: Inlet, data: bytes) -> None:
        self._topic = None
        self._gate.set_task(inlet.decoded(data).data)

    def _hear_status(self, action: str, data: bytes) -> None:
        statuses = self._statuses[action].decoded(data).status_list
        goals = ((bytes(each.goal_info.goal_id.uuid), each.status) for each in statuses)
        for value in self._actions.rewards(action, goals):
            self._gate.outcome(value)
        self._tell_task()

    def _tell_task(self) -> None:
        if self._actions_are_tasks:
            self._gate.set_task(self._actions.running)
