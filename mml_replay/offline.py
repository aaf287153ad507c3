"""Fits a strategy to recorded decisions and rewards."""

from pathlib import Path
from typing import Any

from mml_bringup.recording import recorded_settings
from mml_bringup.runs import nodes_of
from mml_bringup.scenarios import describe
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Node, Part, producer
from mml_manager import Arbiter
from mml_manager.learners import find_learner
from mml_replay.recorded_run import claims_in, steps_in
from mml_replay.replay import Replay
from world_bridges.bag.reader import Bag


class OfflineFit(Part):
    """The scenario's own learner sees each recorded situation, and is told who was granted.

    No module runs and no frame is decoded.
    """

    arbiter: Arbiter  # once it has learned from a bag

    def __init__(self, learner: str | None = None, strategy: Path | None = None) -> None:
        find_learner(learner or "default")
        self.steps = self.epochs = self.rewards = 0
        self._changes: Any = {"learner": learner, "learner_options": {}, "strategy": strategy}
        self._part: Any = None

    def learn_from(self, bag: Bag) -> None:
        with recorded_settings(bag) as settings:
            if settings is None:
                raise MmlError(f"{bag.path} holds no decisions: `mml run --record` did not make it")
            if describe(settings.model_copy(update={"world": "embedded"})).arbiter:
                raise MmlError(
                    f"{bag.path} was run under '{settings.learner}', which is no learner"
                )
        graph = nodes_of(settings.model_copy(update=self._changes))
        recorded = producer(graph, topics.GRANT)
        if self._part is None:
            self._part, self._claims = recorded.build(), claims_in(graph)
            self.arbiter = self._part.arbiter
        elif claims_in(graph) != self._claims:
            raise MmlError(f"{bag.path} has other modules than the bag before it")
        learner = Node("offline learner", lambda: self, [topics.GRANT, *recorded.inputs], [])
        graph.insert(graph.index(recorded) + 1, learner)
        self.steps += sum(1 for _ in Replay(steps_in(bag), graph, [learner.name]).play())
        self.arbiter.end_episode()

    def step(self, grant: str | None, _tick: object, *inputs: Any) -> tuple[()]:
        """Takes the recorded grant, and then the arbiter's own inputs."""
        *situation, reward, outcome = inputs
        if reward:
            self.rewards += 1
            self.arbiter.reward(reward)
        if outcome:
            self.epochs += 1
            self.arbiter.end_episode()
        else:
            self.arbiter.record(self._part.situation(*situation), grant)
        return ()
