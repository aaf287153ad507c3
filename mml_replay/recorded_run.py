"""Replays a recording of one of our scenarios through that scenario's own graph."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mml_analysis.moments import Claim, Moment
from mml_bringup.robots import ROBOT_WORLDS
from mml_bringup.scenarios import describe, graph_of
from mml_bringup.scenarios.assembly import Scenario
from mml_bringup.settings import Settings
from mml_bringup.worlds import ros_problem
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import DirectLoop, Node, Part, Topic
from mml_replay.replay import Replay
from world_bridges.bag.reader import Bag
from world_bridges.world import Signals

MEMORY, ARBITER, SHADOW = "memory", "arbiter", "replayed arbiter"


class _Played(Part):
    """Answers as a node once did."""

    def __init__(self, recorded: Signals, outputs: Sequence[Topic]) -> None:
        self._recorded, self._outputs = recorded, outputs

    def step(self) -> list[Any]:
        return [self._recorded.get(topic) for topic in self._outputs]


class Rerun:
    """A graph in which only the nodes in `live` run. The bag answers for the rest.

    The world is never built, so nothing can reach a robot. `recorded` holds the step's values in
    the bag, for what the live nodes read and for the topics in `watched`.
    """

    def __init__(
        self, bag: Bag, graph: Sequence[Node], live: Collection[str], watched: Sequence[Topic]
    ) -> None:
        if problem := ros_problem():
            raise MmlError(problem)
        self.recorded: Signals = {}
        self.began = 0.0
        self._bag = bag
        running = [node for node in graph if node.name in live]
        made = {topic for node in running for topic in node.outputs}
        read = [t for node in running for t in node.subscriptions() if t not in made]
        self._wanted = [*read, *watched]
        self.loop = DirectLoop(
            [
                node if node.name in live else self._played(node)
                for node in graph
                if node.name in live or not set(node.outputs).isdisjoint(read)
            ]
        )

    def _played(self, node: Node) -> Node:
        return replace(node, build=partial(_Played, self.recorded, node.outputs), inputs=[])

    def steps(self) -> Iterator[float]:
        """After each step of the loop, the seconds since the first."""
        from world_bridges.bag.playback import recorded_steps

        with self.loop:
            for values in recorded_steps(self._bag, self._wanted):
                if not self.recorded:
                    self.began = values[topics.TICK].time
                self.recorded.update(values)
                self.loop.step()
                yield values[topics.TICK].time - self.began


def scenario_of(settings: Settings) -> Scenario:
    """For its names and wiring, which are the same in every world."""
    return describe(settings.model_copy(update={"world": "embedded"}))


def rebuilt_graph(settings: Settings) -> tuple[list[Node], int]:
    """The nodes of the recorded run, and the arbiter's place among them."""
    if settings.world in ROBOT_WORLDS:
        from mml_bringup.robots.deployment import robot_graph

        graph = robot_graph(settings)
    else:
        graph = graph_of(settings)
    return graph, [node.name for node in graph].index(ARBITER)


def resource_of(settings: Settings) -> str:
    return "gaze" if topics.GAZE in scenario_of(settings).commands else "cpu"


def _shadow(topic: Topic) -> Topic:
    """A topic that no node reads."""
    return topic._replace(name=f"replayed/{topic.name}")


class RecordedRun(Replay):
    """Runs the modules, the memory and the arbiter again, and compares them with the recording.

    The modules and the analysis follow the recorded grants, to which the frames and outcomes
    belong. So a recording stays of use after the learner has changed.
    """

    reward_is = "As the task monitor gave it."

    def __init__(self, bag: Bag, settings: Settings) -> None:
        self.sources = scenario_of(settings).module_names
        resource = resource_of(settings)
        self.claims = [Claim(resource, name) for name in self.sources]
        self.steps = 0
        self.differences = {"grant": 0, "memory": 0}  # in how many steps
        self._first_difference: int | None = None
        self._settings = settings
        watched = [topics.FRAME, topics.GRANT, topics.MEMORY, topics.REWARD, topics.OUTCOME]
        graph, place = rebuilt_graph(settings)
        arbiter = graph[place]
        graph.insert(place, replace(arbiter, name=SHADOW, outputs=[*map(_shadow, arbiter.outputs)]))
        self._rerun = Rerun(bag, graph, [*self.sources, MEMORY, SHADOW], watched)

    def moments(self) -> Iterator[Moment]:
        loop, replayed_grant = self._rerun.loop, _shadow(topics.GRANT)
        requests = [(claim, topics.request_of(claim.module)) for claim in self.claims]
        holders = {claim.module: (claim,) for claim in self.claims}
        recorded = self._rerun.recorded
        for seconds in self._rerun.steps():
            self.began, grant = self._rerun.began, recorded[topics.GRANT]
            self._compare("grant", loop[replayed_grant], grant)
            self._compare("memory", loop[topics.MEMORY], recorded[topics.MEMORY])
            self.steps += 1
            yield Moment(
                seconds,
                [claim for claim, request in requests if loop[request].activity > 0],
                holders.get(grant, ()),
                recorded[topics.MEMORY] or (),
                recorded[topics.REWARD] or 0.0,
                recorded[topics.OUTCOME],
                recorded[topics.FRAME],
            )

    def _compare(self, what: str, replayed: Any, recorded: Any) -> None:
        if replayed != recorded:
            self.differences[what] += 1
            if self._first_difference is None:
                self._first_difference = self.steps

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
