"""Fits a strategy to recorded decisions and rewards."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mml_bringup.recording import recorded_settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_manager import Arbiter
from mml_manager.learners import find_learner
from mml_replay.recorded_run import ARBITER, Rerun, rebuilt_graph, scenario_of
from world_bridges.bag.reader import Bag
from world_bridges.world import Signals


class OfflineFit:
    """The scenario's own arbiter sees each recorded situation, and is told who was granted.

    No module runs and no frame is decoded.
    """

    def __init__(self, learner: str | None = None, strategy: Path | None = None) -> None:
        find_learner(learner or "default")
        self.steps = self.epochs = self.rewards = 0
        self._changes: dict[str, Any] = {
            "learner": learner,
            "learner_options": {},
            "strategy": strategy and strategy.expanduser(),
        }
        self._part: Any = None
        self._modules: list[str] = []
        self._recorded: Signals = {}

    @property
    def arbiter(self) -> Arbiter:
        """To save; it grants only what was recorded."""
        return self._part.arbiter

    def learn_from(self, bag: Bag) -> None:
        with recorded_settings(bag) as settings:
            if settings is None:
                raise MmlError(f"{bag.path} holds no decisions: `mml run --record` did not make it")
            scenario = scenario_of(settings)
        if scenario.arbiter:
            raise MmlError(f"{bag.path} was run under '{settings.learner}', which is no learner")
        graph, place = rebuilt_graph(settings.model_copy(update=self._changes))
        if self._part is None:
            self._part, self._modules = graph[place].build(), scenario.module_names
            self._part.arbiter.suggest = lambda situation: self._recorded[topics.GRANT]
        elif scenario.module_names != self._modules:
            raise MmlError(f"{bag.path} has other modules than the bag before it")
        graph[place] = replace(graph[place], build=lambda: self._part)
        rerun = Rerun(bag, graph, [ARBITER], [topics.GRANT, topics.REWARD, topics.OUTCOME])
        self._recorded = rerun.recorded
        for _ in rerun.steps():
            self.steps += 1
            self.epochs += bool(rerun.recorded[topics.OUTCOME])
            self.rewards += bool(rerun.recorded[topics.REWARD])
        self.arbiter.end_episode()
