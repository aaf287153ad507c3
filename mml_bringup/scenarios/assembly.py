"""Closes the loop around a scenario's own parts: world, memory, arbiter, film and journal."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mml_analysis.film import Film
from mml_analysis.journal import Journal
from mml_analysis.tables import epochs_writer
from mml_bringup.scenarios.arbiter import gate_part
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Carries, Node, Part, Topic, check_wiring
from mml_manager.gate_part import GatePart
from mml_manager.learners import LEARNERS
from task_policies.policy import Policy, SavedPolicy
from task_policies.q_table import load_tables
from world_bridges.world import World, WorldPart

FILMED = Topic("film/epochs_done", Carries.NUMBER)
NO_POLICY = Node("policy", Policy, [], [])  # for a task that attention alone decides


@dataclass
class Scenario:
    """What differs between scenarios. `nodes` turns it into the graph that every runner uses."""

    world: Callable[[], World]
    senses: Sequence[Topic]
    commands: Sequence[Topic]
    modules: Sequence[Node]  # each outputs its request, then its observations
    memory: Callable[[], Part]
    monitor: Node
    policy: Node = NO_POLICY
    hinted: Sequence[str] = ()  # the modules for which the policy outputs a hint
    useful: Sequence[str] = ()  # which modules matter, if not all: for experts, never learners
    run_times: Mapping[str, int] = field(default_factory=dict)
    learner_defaults: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # its options
    # The baselines that are no learner: one that is told the truth, one that replaces the arbiter.
    baselines: Sequence[str] = ()
    memory_sources: Sequence[Topic] | None = None
    arbiter: Callable[[], Part] | None = None
    robot_step: float | None = None  # the most seconds between a real robot's ticks

    @property
    def module_names(self) -> list[str]:
        return [module.name for module in self.modules]

    def nodes(self, settings: Settings) -> list[Node]:
        if self.arbiter and (settings.strategy or settings.learner_options or settings.arbiter):
            raise MmlError(
                f"'{settings.learner}' learns nothing, so it takes no strategy or options"
            )
        names = self.module_names
        sources = self.memory_sources or [topics.observations_of(name) for name in names]
        world = Node(
            "world",
            lambda: WorldPart(self.world(), self.commands, self.senses),
            [topics.OUTCOME, topics.EPOCHS_DONE, list(self.commands)],
            [topics.TICK, *self.senses],
        )
        memory = Node("memory", self.memory, [topics.TICK, list(sources)], [topics.MEMORY])
        arbiter = Node(
            "arbiter",
            self.arbiter or partial(self._arbiter, settings),
            [
                topics.TICK,
                [topics.request_of(name) for name in names],
                [topics.hint_for(name) for name in self.hinted],
                topics.MEMORY,
                topics.REWARD,
                topics.OUTCOME,
            ],
            [topics.GRANT, topics.GAZE],
            None if self.arbiter else _reporting,
        )
        policies = [] if self.policy is NO_POLICY else [self.policy]
        working = [world, *self.modules, memory, self.monitor, *policies, arbiter]
        observers = self._observers(settings, working)
        awaited = [*self.commands, *(node.outputs[0] for node in observers)]
        journal = Node(
            "journal",
            partial(self._journal, settings),
            [topics.GRANT, topics.REWARD, topics.OUTCOME, awaited],
            [topics.EPOCHS_DONE],
        )
        nodes = [*working, *observers, journal]
        check_wiring(nodes)
        return nodes

    def _observers(self, settings: Settings, working: list[Node]) -> list[Node]:
        """Nodes that only watch. The journal waits for each one's answer, so none falls behind."""
        if settings.out is None:
            return []
        observers = []
        body = topics.HAND if topics.HAND in self.senses else topics.ODOMETRY
        filmed = [topics.FRAME, topics.CAMERA, topics.MEMORY, topics.TRUTH, body]
        if set(filmed) <= {*self.senses, topics.MEMORY}:
            inputs = [topics.TICK, *filmed, topics.GRANT, topics.OUTCOME]
            film = partial(Film, settings.out / "film.json")
            observers.append(Node("film", film, inputs, [FILMED]))
        if settings.record:
            from mml_bringup.recording import recorder_node

            observers.append(recorder_node(settings, working))
        return observers

    def _arbiter(self, settings: Settings) -> Part:
        learner = settings.learner or "default"
        if not settings.strategy:
            if learner not in LEARNERS.built_in and not LEARNERS.is_outside(learner):
                raise LEARNERS.unknown(learner, *self.baselines)
            options = {**self.learner_defaults.get(learner, {}), **settings.learner_options}
            settings = settings.model_copy(update={"learner_options": options})
        return gate_part(settings, self.module_names, self.hinted, self.run_times, self.robot_step)

    def _journal(self, settings: Settings) -> Journal:
        journal = Journal(self.module_names, settings.epochs)
        if settings.out:
            from mml_analysis.progress import live_progress

            journal.report_to(epochs_writer(settings.out / "epochs.csv", self.module_names))
            journal.report_to(live_progress(settings.epochs))
        return journal


def _reporting(node: Any, part: GatePart) -> AbstractContextManager[None]:
    from mml_manager.node.in_scenario import reporting

    return reporting(node, part)


def gaze_node(name: str, build: Callable[[], Part]) -> Node:
    outputs = [topics.request_of(name), topics.observations_of(name)]
    return Node(name, build, [topics.TICK, topics.FRAME, topics.CAMERA], outputs)


def compute_node(name: str, build: Callable[[], Part]) -> Node:
    inputs = [topics.TICK, topics.GRANT, topics.FRAME, topics.CAMERA]
    return replace(gaze_node(name, build), inputs=inputs)


def with_files(policy: Policy, settings: Settings) -> Part:
    if settings.policy_file and policy.tables():
        load_tables(settings.policy_file, policy.tables())
    path = settings.output("policy.json")
    return SavedPolicy(policy, path) if path and policy.tables() else policy
