"""Joins a gate to the topics that its file names, and keeps up with the graph."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial

from builtin_interfaces.msg import Time
from rclpy.node import Node

from mml_core.errors import MmlError
from mml_core.locks import SECONDS_TO_BE_HEARD
from mml_core.saved_locks import SavedLocks
from mml_manager.arbiter import MOST_MODULES
from mml_manager.gate.config import Requester
from mml_manager.gate.gate import Gate
from mml_manager.gate.holds import Command
from mml_manager.gate.tasks import switches_off
from mml_manager.node.action_names import FEEDBACK
from mml_manager.node.actions import Actions
from mml_manager.node.calm import Calm
from mml_manager.node.cores import Cores
from mml_manager.node.discovery import discovered
from mml_manager.node.feeds import Feeds
from mml_manager.node.inlet import Inlet
from mml_manager.node.lock_topics import LockTopic
from mml_manager.node.messages import BOOL
from mml_manager.node.outlet import Outlet, Relayed
from mml_manager.node.standstill import Standstill
from mml_manager.node.task_topics import TaskTopics
from mml_manager.node.topics import TYPES, Reading, outputs_by_outlet, readings
from mml_manager.node.tracking import Tracking
from mml_manager.node.trajectories import as_relayed, as_request
from mml_manager.node.updates import Updates

RELAYED = ("request", "input", "together")
OF_DETECTORS = ("input", "together", "done", "observations")
LATCHED = ("lock", "task", "action", "activity", "hint")
SECONDS_FOR_DISCOVERY = 1.0
SECONDS_FOR_A_LATCHED_LOCK = 3.0  # its publisher may never have sent anything
SECONDS_OF_A_HANG = 1.0
SECONDS_TO_EMPTY_QUEUES = 0.5


class Wiring:
    def __init__(
        self, node: Node, gate: Gate, stamp_now: Callable[[], Time], saved_locks: SavedLocks
    ) -> None:
        self._node, self._gate, self._stamp_now = node, gate, stamp_now
        self.saved_locks, self.standstill = saved_locks, Standstill(gate)
        self.lock_topics: dict[str, LockTopic] = {}
        self.tasks = TaskTopics(gate)
        self._began = self._awake_at = self._caught_up_at = time.monotonic()
        self._discovery_works = False
        self._inlets: dict[tuple[str, bool], Inlet] = {}
        self.inlet_of: dict[Reading, Inlet] = {}
        # By resource, then by `Reading.outlet`.
        self.outlets: dict[str, dict[str, Outlet]] = {}
        outlet = partial(Outlet, node, shadow=gate.config.shadow)
        for name, exclusive in gate.exclusive.items():
            keys = exclusive.config
            self.outlets[name] = {}
            if not keys.output:
                continue
            topic = node.resolve_topic_name(keys.output)
            shared = outlet(topic, stated_type=keys.type, stop_fields=keys.stop)
            self.outlets[name][""] = shared
            exclusive.forward = partial(self._forward, shared)
            exclusive.stop = partial(shared.stop, stamp_now, gate.config.use_sim_time)
        for name, budgeted in gate.budgeted.items():
            outputs_of = outputs_by_outlet(budgeted.config).items()
            self.outlets[name] = {n: outlet(node.resolve_topic_name(t)) for n, t in outputs_of}
        self.updates = Updates(self._update)
        self.is_stopped = False  # nothing is decided any more
        self.actions = {
            name: Actions(node, gate, name, stamp_now, self.updates.now, self.is_catching_up)
            for name in gate.goals
        }
        urgent = (at.topic for at in readings(gate.config) if not self._runs_by_doubt(at))
        self._urgent = set(map(node.resolve_topic_name, urgent))
        for reading in readings(gate.config):
            self._read(reading)
        self.tracking, self.cores = Tracking(node, gate, self.inlet_of), Cores(node, gate)
        self.feeds = Feeds(node, gate, self.inlet_of, self.outlets, self.tracking.answers)
        outputs = self._outputs()
        for reading, inlet in self.inlet_of.items():
            if reading.role in RELAYED and inlet.topic in outputs:
                raise MmlError(f"{reading.key}: it is remapped to {inlet.topic}, an output")
        # A task that switches a module off holds it back as a lock does.
        sought = ("lock", "task", "action") if switches_off(gate.config) else ("lock",)
        self._locks_sought = [i for reading, i in self.inlet_of.items() if reading.role in sought]
        read = self.inlet_of.items()
        others = {i for at, i in read if at.role not in OF_DETECTORS}
        self._detectors_only = {i for _, i in read} - others
        written = [o for name in gate.budgeted for o in self.outlets[name].values()]
        written += [each.tracked for each in self.tracking.answers.values() if each.tracked]
        self._calm = Calm(
            node,
            [*(inlet.topic for inlet in self._detectors_only), *self.feeds.infos.sources],
            [*(outlet.topic for outlet in written), *self.feeds.infos.relays],
        )

    def survey(self) -> Iterator[None]:
        """Looks at the graph, one topic for each step, so that decisions can come in between."""
        began = time.monotonic()
        self._discover()
        relayed = {inlet for reading, inlet in self.inlet_of.items() if reading.role in RELAYED}
        if self._locks_sought and not self._discovery_works:
            awaited = [inlet.topic for inlet in (*relayed, *self._locks_sought)]
            awaited += [actions.action + FEEDBACK for actions in self.actions.values()]
            self._discovery_works = any(map(self._node.count_publishers, awaited))
            self._began = time.monotonic()  # on a busy machine, the first finding may take seconds
        if self._locks_sought:
            self._calm.disturb()
        is_calm = self._calm.holds()
        for inlet in self._inlets.values():
            if is_calm and inlet in self._detectors_only:
                continue
            if inlet not in relayed or self._has_found_locks(began):
                inlet.follow_graph()
                yield None
        self.tasks.follow_graph()
        for actions in self.actions.values():
            if self._has_found_locks(began):
                actions.follow_graph()
                yield None
        if not is_calm:
            yield from self.feeds.follow_graph()
            yield from self.tracking.follow_graph()
            yield from self.cores.follow_graph()
        for outlets in self.outlets.values():
            for module, outlet in outlets.items():
                if not (is_calm and module):
                    outlet.follow_graph()
                yield None
        for inlet in self.feeds.follow_listeners():
            self._calm.disturb()
            if not self._locks_sought:
                inlet.follow_graph()

    def is_catching_up(self) -> bool:
        """Call it often. After this process has hung, the commands in its queues are old."""
        before, self._awake_at = self._awake_at, time.monotonic()
        if self._awake_at - before > SECONDS_OF_A_HANG:
            self.drop_queued_commands()
        if self._awake_at - before > SECONDS_TO_BE_HEARD:  # peers may have given us up
            for resource in self._gate.resources.values():
                resource.locks.start(time.monotonic)
        return self._awake_at < self._caught_up_at

    def drop_queued_commands(self) -> None:
        self._caught_up_at = time.monotonic() + SECONDS_TO_EMPTY_QUEUES
        for resource in self._gate.resources.values():
            resource.locks.await_queue(SECONDS_TO_EMPTY_QUEUES)

    def _update(self) -> float:
        self.is_catching_up()  # a hang may end in any callback
        return math.inf if self.is_stopped else self._gate.update()

    def _forward(self, outlet: Outlet, request: Relayed | Command) -> None:
        outlet.send(as_relayed(request, self._gate.latest_time))

    def _has_found_locks(self, survey_began: float) -> bool:
        """A lock that was latched before the start must be heard before anything is relayed."""
        if self._locks_sought:
            seconds = survey_began - self._began
            awaited = any(lock.awaits_latched for lock in self._locks_sought)
            if seconds > (SECONDS_FOR_A_LATCHED_LOCK if awaited else SECONDS_FOR_DISCOVERY):
                self._locks_sought = []
        return not self._locks_sought

    def _discover(self) -> None:
        seeking = {n: each for n, each in self._gate.exclusive.items() if each.config.discover}
        if not seeking:
            return
        taken = {inlet.topic for inlet in self._inlets.values()}
        taken |= self._outputs()
        for name, resource in seeking.items():
            for module, topic in discovered(self._node, str(resource.config.discover), taken):
                if module not in resource.modules and len(resource.modules) < MOST_MODULES:
                    resource.add_module(module, Requester.model_construct(topic=topic))
                    self._read(Reading("request", topic, name, module))

    def _runs_by_doubt(self, at: Reading) -> bool:
        if at.role != "input":
            return False
        worker = self._gate.budgeted[at.resource].config.modules[at.name]
        return bool(worker.tracked or worker.skip_unchanged) and not worker.override

    def _outputs(self) -> set[str]:
        return {outlet.topic for outlets in self.outlets.values() for outlet in outlets.values()}

    def _read(self, reading: Reading) -> None:
        topic, latched = self._node.resolve_topic_name(reading.topic), reading.role in LATCHED
        if (topic, latched) not in self._inlets:
            wanted = TYPES.get(reading.role, ())
            is_urgent = latched or topic in self._urgent or reading.role == "request"
            then = self.updates.now if is_urgent else self.updates.after_doubt
            self._inlets[topic, latched] = Inlet(self._node, topic, wanted, latched, then)
        inlet = self.inlet_of[reading] = self._inlets[topic, latched]
        if reading.role in RELAYED:
            self.outlets[reading.resource][reading.outlet].sources.append(inlet)
        if reading.role == "lock":
            if topic not in self.lock_topics:
                self.lock_topics[topic] = LockTopic(inlet, self._gate, self.saved_locks)
            self.lock_topics[topic].add(reading.resource, reading.name)
        elif reading.role in ("task", "action"):
            self.tasks.add(reading, inlet)
        elif not reading.is_input:  # `Feeds` hears those
            inlet.listeners.append(partial(getattr(self, f"_on_{reading.role}"), reading, inlet))

    def _on_request(self, at: Reading, inlet: Inlet, data: bytes) -> None:
        fits = inlet.type_name == self.outlets[at.resource][""].type_name
        if fits and not self.is_catching_up():
            max_hold = self._gate.exclusive[at.resource].config.max_hold
            request = as_request((inlet.type_name, data), self._stamp_now, max_hold)
            if not isinstance(request, Command):  # which stands still with the clock
                self.standstill.hear(at.resource, at.name)
            self._gate.request(at.resource, at.name, request)

    def _on_done(self, at: Reading, inlet: Inlet, data: bytes) -> None:
        if self._gate.resources[at.resource].modules[at.name].observations:
            self._gate.done(at.resource, at.name, inlet.stamp(data))
        else:
            answers = self.tracking.answers[at.resource, at.name]
            self._gate.done(at.resource, at.name, answers.stamp(data), answers.detections(data))

    def _on_observations(self, at: Reading, inlet: Inlet, data: bytes) -> None:
        answers = self.tracking.answers[at.resource, at.name]
        if (seen := answers.detections(data)) is not None:
            self._gate.observe(at.resource, at.name, seen, answers.stamp(data))

    def _on_activity(self, at: Reading, inlet: Inlet, data: bytes) -> None:
        self._gate.activity(at.resource, at.name, inlet.decoded(data).data)

    def _on_hint(self, at: Reading, inlet: Inlet, data: bytes) -> None:
        self._gate.hint(at.resource, at.name, inlet.decoded(data).data)

    def _on_reward(self, at: Reading, inlet: Inlet, data: bytes) -> None:
        self._gate.reward(inlet.decoded(data).data)

    def _on_success(self, at: Reading, inlet: Inlet, data: bytes) -> None:
        if inlet.type_name != BOOL or inlet.decoded(data).data:
            self._gate.outcome(1.0 if at.role == "success" else -1.0)

    _on_failure = _on_success
