"""Learns on the thread that decides, so that a seed gives the same run on any machine."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from mml_manager.arbiter import Arbiter
from mml_manager.learners import Situation


class InStepArbiter:
    """Stands for a `BackgroundArbiter` in simulations, whose clock waits for the learner."""

    choices_missed = lessons_lost = 0
    failure: str | None = None  # a learner's error ends the run instead

    def __init__(self, arbiter: Arbiter) -> None:
        self.arbiter = arbiter
        self._in_use = threading.Lock()  # services and the saver have threads of their own

    @property
    def grants(self) -> dict[str, int]:
        return dict(self.arbiter.grants)

    def situation(self, *arguments: Any, **keys: Any) -> Situation:
        return self.arbiter.situation(*arguments, **keys)

    def suggest(self, situation: Situation) -> str | None:
        with self._in_use:
            return self.arbiter.suggest(situation)

    def record(self, situation: Situation, granted: str | None, time: float) -> None:
        with self._in_use:
            self.arbiter.record(situation, granted, time)

    def reward(self, value: float) -> None:
        with self._in_use:
            self.arbiter.reward(value)

    def end_episode(self) -> None:
        with self._in_use:
            self.arbiter.end_episode()

    def add_module(self, name: str) -> None:
        self.call(lambda arbiter: arbiter.add_module(name))

    def call(self, function: Callable[[Arbiter], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        with self._in_use:
            future.set_result(function(self.arbiter))
        return future

    def close(self) -> None:
        """It has no thread to end."""
