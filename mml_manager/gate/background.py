"""Keeps learning off the thread that decides, so a slow or broken learner delays nothing."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from mml_manager.arbiter import Arbiter, ByModule
from mml_manager.learners import Situation

SECONDS_TO_CATCH_UP = 0.005
# For `sys.setswitchinterval`: how long a busy learner may keep the interpreter from a decision.
SWITCH_INTERVAL = 0.0005
LONGEST_BACKLOG = 10_000


@dataclass(slots=True)
class Question:
    arguments: tuple[Any, ...]  # of `Arbiter.situation`
    situation: Situation | None = None
    asked: Arbiter | None = None

    def put_to(self, arbiter: Arbiter) -> Situation:
        if self.situation is None or self.asked is not arbiter:
            self.situation, self.asked = arbiter.situation(*self.arguments), arbiter
        return self.situation


class BackgroundArbiter:
    """An `Adviser` whose arbiter learns on a thread of its own, in the order of events.

    While it is over `patience` seconds behind, or if it fails to choose, the modules take turns.
    """

    def __init__(self, arbiter: Arbiter, patience: float = SECONDS_TO_CATCH_UP) -> None:
        self._patience = patience
        self.arbiter = arbiter  # touch it only through `call`
        self.choices_missed = self.lessons_lost = 0
        self.failure: str | None = None
        self._lessons: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self._unfinished = 0
        self._progress = threading.Condition(threading.Lock())
        self._behind = False
        self._turns: dict[str, int] = {}
        self._steps = 0
        threading.Thread(target=self._learn, name="learner", daemon=True).start()

    @property
    def grants(self) -> dict[str, int]:
        return dict(self.arbiter.grants)

    def situation(
        self,
        requests: ByModule,
        hints: ByModule | None = None,
        context: ByModule | None = None,
        costs: ByModule | None = None,
        task: str | None = None,
        importance: ByModule | None = None,
    ) -> Question:
        return Question((requests, hints and dict(hints), context, costs, task, importance))

    def suggest(self, situation: Question) -> str | None:
        requests = situation.arguments[0]
        if not requests:
            return None
        with self._progress:
            if self._unfinished and not self._behind:
                self._progress.wait_for(lambda: not self._unfinished, self._patience)
            self._behind = self._unfinished > 0
            if not self._behind:
                try:
                    return self.arbiter.suggest(situation.put_to(self.arbiter))
                except Exception as error:  # a learner may be anyone's plug-in
                    self.failure = repr(error)
        self.choices_missed += 1
        return min(requests, key=lambda name: self._turns.get(name, 0))

    def record(self, situation: Question, granted: str | None, time: float) -> None:
        self._steps += 1
        self._turns[granted or ""] = self._steps
        self._teach(lambda: self.arbiter.record(situation.put_to(self.arbiter), granted, time))

    def reward(self, value: float) -> None:
        self._teach(lambda: self.arbiter.reward(value))

    def end_episode(self) -> None:
        self._teach(lambda: self.arbiter.end_episode())

    def add_module(self, name: str) -> None:
        self.call(lambda arbiter: None if name in arbiter.modules else arbiter.add_module(name))

    def call(self, function: Callable[[Arbiter], Any]) -> Future[Any]:
        """Runs the function on the learner's thread, after everything that came before."""
        future: Future[Any] = Future()

        def job() -> None:
            try:
                future.set_result(function(self.arbiter))
            except Exception as error:
                future.set_exception(error)

        self._post(job)
        return future

    def close(self) -> None:
        self._lessons.put(None)

    def _teach(self, lesson: Callable[[], Any]) -> None:
        if self._unfinished < LONGEST_BACKLOG:
            self._post(lesson)
        else:
            self.lessons_lost += 1

    def _post(self, job: Callable[[], Any]) -> None:
        with self._progress:
            self._unfinished += 1
        self._lessons.put(job)

    def _learn(self) -> None:
        while lesson := self._lessons.get():
            try:
                lesson()
            except Exception as error:
                self.failure = repr(error)
            with self._progress:
                self._unfinished -= 1
                if not self._unfinished:
                    self._progress.notify()
