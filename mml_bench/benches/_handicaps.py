"""Runs of a scenario in which the arbiter gets false hints, or is restarted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mml_bringup.direct import RunResult
from mml_bringup.scenarios import describe, graph_of
from mml_bringup.settings import Settings
from mml_core.graph import DirectLoop, Part
from mml_manager import Arbiter
from mml_manager.arbiter_part import ArbiterPart

EPOCHS_BETWEEN_RESTARTS = 15


class Restarted(Part):
    """Now and then the arbiter is saved to a file, and a new one is loaded from that."""

    def __init__(self, arbiter: Arbiter, modules: Sequence[str], hinted: Sequence[str]) -> None:
        self._names = modules, hinted
        self.part = ArbiterPart(arbiter, modules, hinted, None)
        self._epochs = 0

    def step(self, *inputs: Any) -> Any:
        answer, outcome = self.part.step(*inputs), inputs[-1]
        self._epochs += bool(outcome)
        if outcome and self._epochs % EPOCHS_BETWEEN_RESTARTS == 0:
            with TemporaryDirectory() as folder:
                self.part.arbiter.save(path := Path(folder, "strategy.json"))
                self.part = ArbiterPart(Arbiter.load(path, self._epochs), *self._names, None)
        return answer


def run_misled(settings: Settings) -> RunResult:
    """The arbiter takes each of the policy's hints to be for a useless module."""
    scenario = describe(settings)
    names = scenario.module_names
    useless = [name for name in names if name not in scenario.useful][-len(scenario.hinted) :]
    return _run_with(settings, lambda arbiter: ArbiterPart(arbiter, names, useless, None))


def run_restarted(settings: Settings) -> RunResult:
    scenario = describe(settings)
    names = scenario.module_names
    return _run_with(settings, lambda arbiter: Restarted(arbiter, names, scenario.hinted))


def _run_with(settings: Settings, rewired: Callable[[Arbiter], Part]) -> RunResult:
    graph = graph_of(settings)
    place = [node.name for node in graph].index("arbiter")
    plain: Any = graph[place].build()
    graph[place] = replace(graph[place], build=lambda: rewired(plain.arbiter))
    with DirectLoop(graph) as loop:
        loop.run()
    return RunResult.of(loop)
