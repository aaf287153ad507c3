"""Runs of a scenario in which the arbiter gets false hints, or is restarted."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mml_bringup.direct import RunResult, run_graph
from mml_bringup.scenarios import describe, graph_of
from mml_bringup.scenarios.arbiter import gate_part
from mml_bringup.settings import Settings
from mml_core.graph import Part

EPOCHS_BETWEEN_RESTARTS = 15


class Restarted(Part):
    """Now and then the arbiter is saved to a file, and a new one is loaded from that."""

    def __init__(self, settings: Settings) -> None:
        scenario = describe(settings)
        self._wiring = scenario.module_names, scenario.hinted, scenario.run_times
        self._settings, self._epochs = settings, 0
        self.part = gate_part(settings, *self._wiring)

    def step(self, *inputs: Any) -> Any:
        answer, outcome = self.part.step(*inputs), inputs[-1]
        self._epochs += bool(outcome)
        if outcome and self._epochs % EPOCHS_BETWEEN_RESTARTS == 0:
            self.part.close()
            with TemporaryDirectory() as folder:
                self.part.arbiter.save(path := Path(folder, "strategy.json"))
                stored = {"strategy": path, "learner_options": {}, "seed": self._epochs}
                self.part = gate_part(self._settings.model_copy(update=stored), *self._wiring)
        return answer

    def close(self) -> None:
        self.part.close()


def run_misled(settings: Settings) -> RunResult:
    """The arbiter takes each of the policy's hints to be for a useless module."""
    scenario = describe(settings)
    names = scenario.module_names
    useless = [name for name in names if name not in scenario.useful][-len(scenario.hinted) :]
    return _run_with(settings, partial(gate_part, settings, names, useless, scenario.run_times))


def run_restarted(settings: Settings) -> RunResult:
    return _run_with(settings, partial(Restarted, settings))


def _run_with(settings: Settings, arbiter: Callable[[], Part]) -> RunResult:
    graph = [
        replace(node, build=arbiter) if node.name == "arbiter" else node
        for node in graph_of(settings)
    ]
    return run_graph(graph)
