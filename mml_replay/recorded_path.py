"""A rover's recording under another learner: what it would have known along the same path."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from mml_analysis.moments import Claim, Moment
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.graph import Carries, Node, Part, Topic
from mml_core.records import Observation, Tick
from mml_replay.recorded_run import ARBITER, MEMORY, Rerun, rebuilt_graph, scenario_of
from mml_replay.replay import Replay
from scene_memory.detections import Detection
from scene_memory.track_memory import TrackMemory
from world_bridges.bag.reader import Bag

CORRECTION = Topic("correction", Carries.NUMBER)
RADIUS = 0.2  # metres


class _Correction(Part):
    """Stands in for the task's reward, which belongs to the recorded grants."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._modules, self._memory = modules, TrackMemory(radius=RADIUS)

    def step(self, tick: Tick, reports: Sequence[Sequence[Observation]]) -> tuple[float]:
        if tick.starts_epoch:
            self._memory.forget()
        corrections = (
            self._memory.correct(name, [Detection(place=each.position) for each in seen], tick.time)
            for name, seen in zip(self._modules, reports, strict=True)
            if seen
        )
        return (sum(corrections, 0.0),)


class RecordedPath(Replay):
    """The policy runs for its hints alone: its commands go nowhere."""

    reward_is = "How much each look corrected what its module saw before."
    radius = RADIUS

    def __init__(self, bag: Bag, settings: Settings, learner: str) -> None:
        fresh: dict[str, object] = {"learner": learner, "learner_options": {}, "strategy": None}
        settings = settings.model_copy(update=fresh)
        scenario, self._learner = scenario_of(settings), learner
        self.sources = scenario.module_names
        self.claims = [Claim("cpu", name) for name in self.sources]
        reports = [topics.observations_of(name) for name in self.sources]
        judge = Node(
            "correction", partial(_Correction, self.sources), [topics.TICK, reports], [CORRECTION]
        )
        graph, place = rebuilt_graph(settings)
        arbiter = graph[place]
        inputs = [CORRECTION if entry == topics.REWARD else entry for entry in arbiter.inputs]
        graph[place : place + 1] = judge, replace(arbiter, inputs=inputs)
        hinting = [scenario.policy.name] if scenario.hinted and not scenario.arbiter else []
        self._rerun = Rerun(bag, graph, [*self.sources, MEMORY, judge.name, *hinting, ARBITER], [])

    def moments(self) -> Iterator[Moment]:
        loop = self._rerun.loop
        for seconds in self._rerun.steps():
            asking = [c for c in self.claims if loop[topics.request_of(c.module)].activity > 0]
            granted = [claim for claim in asking if claim.module == loop[topics.GRANT]]
            yield Moment(seconds, asking, granted, loop[topics.MEMORY], loop[CORRECTION])

    def verdict(self) -> str:
        return f"Learner {self._learner}, along the recorded path."
