"""Notes all that a resource tells its learner, so that another can learn the same later."""

from collections.abc import Callable, Mapping
from typing import Any

from mml_manager.arbiter import ByModule
from mml_manager.gate.resource import Adviser
from mml_ros.log.records import EpisodeEnd, Lesson, Reward, Step


class TappedAdviser:
    """An `Adviser` that passes everything on. `moment` gives the log's time and the arm."""

    def __init__(
        self,
        adviser: Adviser,
        resource: str,
        moment: Callable[[], tuple[float, str]],
        note: Callable[[Lesson], None],
    ) -> None:
        self._adviser, self._resource, self._moment, self._note = adviser, resource, moment, note

    @property
    def grants(self) -> Mapping[str, int]:
        return self._adviser.grants

    def situation(
        self,
        requests: ByModule,
        hints: ByModule | None = None,
        context: ByModule | None = None,
        costs: ByModule | None = None,
        task: str | None = None,
        importance: ByModule | None = None,
    ) -> Any:
        arguments = (requests, hints, context, costs, task, importance)
        # A caller may change its mappings before the log's thread reads them.
        copies = [None if each is None else dict(each) for each in (*arguments[:4], importance)]
        return self._adviser.situation(*arguments), copies, task

    def suggest(self, situation: Any) -> str | None:
        return self._adviser.suggest(situation[0])

    def record(self, situation: Any, granted: str | None, time: float) -> None:
        own, given, task = situation
        self._adviser.record(own, granted, time)
        logged_at, arm = self._moment()
        self._note(Step._make((logged_at, self._resource, granted, *given, task, arm)))

    def reward(self, value: float) -> None:
        self._adviser.reward(value)
        self._note(Reward(self._moment()[0], self._resource, value))

    def end_episode(self) -> None:
        self._adviser.end_episode()
        self._note(EpisodeEnd(self._moment()[0], self._resource))

    def add_module(self, name: str) -> None:
        self._adviser.add_module(name)
