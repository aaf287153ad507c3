"""Runs a scenario by direct calls, with no ROS."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mml_bringup.scenarios import graph_of
from mml_bringup.settings import Settings
from mml_core.graph import DirectLoop, Node
from mml_core.records import SUCCESS, EpochResult, percent


class RunResult(NamedTuple):
    """What a run by direct calls leaves behind."""

    epochs: list[EpochResult]
    parts: dict[str, Any]  # by node name, as they were at the end

    @classmethod
    def of(cls, loop: DirectLoop) -> "RunResult":
        parts: dict[str, Any] = loop.parts
        return cls(parts["journal"].results, parts)

    def percent(self, outcome: str = SUCCESS, first: int = 0, stop: int | None = None) -> float:
        return percent(self.epochs[first:stop], outcome)


def open_loop(settings: Settings) -> DirectLoop:
    return DirectLoop(graph_of(settings))


def run_graph(graph: Sequence[Node]) -> RunResult:
    with DirectLoop(graph) as loop:
        loop.run()
    return RunResult.of(loop)


def run_direct(settings: Settings) -> RunResult:
    return run_graph(graph_of(settings))
