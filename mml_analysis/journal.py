"""Keeps the score of a run, epoch by epoch, and ends the run after the last."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from mml_core.graph import Finished, Part
from mml_core.records import EpochResult

Listener = Callable[[EpochResult], None]


class Journal(Part):
    """Its last input is every answer that must be in before a step counts as done."""

    def __init__(self, modules: Sequence[str], epochs: int) -> None:
        self.results: list[EpochResult] = []
        self._modules = modules
        self._epochs = epochs
        self._listeners: list[Listener] = []
        self._open = ExitStack()
        self._start_epoch()

    def report_to(self, listener: AbstractContextManager[Listener]) -> None:
        self._listeners.append(self._open.enter_context(listener))

    def step(self, grant: str | None, reward: float, outcome: str | None, _: Any) -> tuple[float]:
        self._reward += reward
        if outcome:
            result = EpochResult(
                len(self.results), outcome, self._reward, self._steps, self._grants
            )
            self.results.append(result)
            for listener in self._listeners:
                listener(result)
            if len(self.results) == self._epochs:
                raise Finished
            self._start_epoch()
        else:
            self._steps += 1
            if grant:
                self._grants[grant] += 1
        return (float(len(self.results)),)

    def close(self) -> None:
        self._open.close()

    def _start_epoch(self) -> None:
        self._reward, self._steps = 0.0, 0
        self._grants = dict.fromkeys(self._modules, 0)
