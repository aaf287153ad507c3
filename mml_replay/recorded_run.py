"""Replays a recording of one of our scenarios through that scenario's own graph."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mml_analysis.moments import Claim, Moment
from mml_bringup.robots import ROBOT_WORLDS
from mml_bringup.runs import nodes_of
from mml_bringup.settings import Settings
from mml_bringup.worlds import require_ros
from mml_core import topics
from mml_core.graph import Carries, Node, Part, Topic, producer
from mml_core.records import Observation, Tick
from mml_replay.replay import Replay, Source
from scene_memory.detections import Detection
from scene_memory.track_memory import TrackMemory
from world_bridges.bag.reader import Bag

REPLAYED_GRANT = Topic("replayed/grant", Carries.TEXT)
CORRECTION = Topic("correction", Carries.NUMBER)
RADIUS = 0.2  # metres
EVERY_MODULE = "unconstrained"  # the baseline under which all modules run in every step


def steps_in(bag: Bag) -> Source:
    require_ros()
    from world_bridges.bag.playback import recorded_steps

    return partial(recorded_steps, bag)


def claims_in(graph: Sequence[Node]) -> list[Claim]:
    """The modules that ask the arbiter, each with what it asks for."""
    resource = "gaze" if topics.GAZE in graph[0].subscriptions() else "cpu"
    heard = producer(graph, topics.GRANT).subscriptions()
    return [Claim(resource, topic.name) for topic in heard if topic.carries is Carries.REQUEST]


class RecordedRun(Replay):
    """Runs the modules, the memory and the arbiter again, and compares them with the recording.

    The modules and the analysis follow the recorded grants, to which the frames and outcomes
    belong. So a recording stays of use after the learner has changed.
    """

    reward_is = "As the task monitor gave it."

    def __init__(self, bag: Bag, settings: Settings) -> None:
        self.differences = {"grant": 0, "memory": 0}  # in how many steps
        self._first_difference: int | None = None
        self._settings, graph = settings, nodes_of(settings)
        claims, arbiter = claims_in(graph), producer(graph, topics.GRANT)
        unread = [topic._replace(name=f"replayed/{topic.name}") for topic in arbiter.outputs]
        again = replace(arbiter, name="replayed arbiter", outputs=unread)
        graph.insert(graph.index(arbiter), again)
        live = [
            *(claim.module for claim in claims),
            producer(graph, topics.MEMORY).name,
            again.name,
        ]
        shown = [topics.FRAME, topics.GRANT, topics.MEMORY, topics.REWARD, topics.OUTCOME]
        super().__init__(steps_in(bag), graph, live, claims, shown)

    def play(self) -> Iterator[float]:
        pairs = {"grant": (REPLAYED_GRANT, topics.GRANT), "memory": (topics.MEMORY, topics.MEMORY)}
        for step, seconds in enumerate(super().play()):
            for what, (replayed, recorded) in pairs.items():
                if self.loop[replayed] != self[recorded]:
                    self.differences[what] += 1
                    if self._first_difference is None:
                        self._first_difference = step
            yield seconds

    def verdict(self) -> str:
        run = f"{self._settings.scenario} in the {self._settings.world} world"
        if self._first_difference is None:
            return f"Replayed {self.steps} steps of {run}: every grant and memory is as recorded."
        cause = "another release or machine may have recorded it"
        if self._settings.world in ROBOT_WORLDS:
            cause = "on a robot, a module may miss its deadline and a node may be restarted"
        return (
            f"Replayed {self.steps} steps of {run}. From step {self._first_difference} on, the "
            f"grant differs in {self.differences['grant']} and the memory in "
            f"{self.differences['memory']}: {cause}. "
            "The analysis shows the recorded ones."
        )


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
    """A rover's recording under another learner: what it would have known along the same path.

    The policy runs for its hints alone: its commands go nowhere.
    """

    radius = RADIUS

    def __init__(self, bag: Bag, settings: Settings, learner: str) -> None:
        fresh: dict[str, Any] = {"learner": learner, "learner_options": {}, "strategy": None}
        self._learner, graph = learner, nodes_of(settings.model_copy(update=fresh))
        claims, arbiter = claims_in(graph), producer(graph, topics.GRANT)
        names = [claim.module for claim in claims]
        senses: Any = [topics.TICK, [topics.observations_of(name) for name in names]]
        judge = Node("correction", partial(_Correction, names), senses, [CORRECTION])
        inputs = [CORRECTION if entry == topics.REWARD else entry for entry in arbiter.inputs]
        place = graph.index(arbiter)
        graph[place : place + 1] = judge, replace(arbiter, inputs=inputs)
        hints = [] if learner == EVERY_MODULE else [topics.hint_for(name) for name in names]
        needed = {topics.GRANT, topics.MEMORY, CORRECTION, *senses[1], *hints}
        live = [node.name for node in graph if not needed.isdisjoint(node.outputs)]
        super().__init__(steps_in(bag), graph, live, claims)

    def moments(self, reward: Topic = CORRECTION) -> Iterator[Moment]:
        return super().moments(reward)

    def verdict(self) -> str:
        return f"Learner {self._learner}, along the recorded path."
