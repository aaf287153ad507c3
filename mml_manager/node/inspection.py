"""What is wrong with the arbiter's topics, for its diagnostics."""

import time
from collections.abc import Iterator

from rclpy.node import Node

from mml_manager.gate.gate import Gate
from mml_manager.node.recording import Recording
from mml_manager.node.status import Problem
from mml_manager.node.topics import Reading, nearest_topic
from mml_manager.node.wiring import Wiring

SECONDS_TO_FIND_PEERS = 3.0
MOST_LISTED = 10


class Inspection:
    def __init__(self, node: Node, gate: Gate, wiring: Wiring, recording: Recording | None) -> None:
        self._node, self._gate, self._wiring = node, gate, wiring
        self._recording = recording
        self._began = time.monotonic()

    def problems(self, resource: str) -> Iterator[Problem]:
        """Those of one resource, or with "" those of the whole."""
        wiring = self._wiring
        inlets = {at: inlet for at, inlet in wiring.inlet_of.items() if at.resource == resource}
        outlets = wiring.outlets.get(resource, {}).values()
        errors = [inlet.problem for inlet in inlets.values()]
        errors += [problem for outlet in outlets for problem in outlet.problems]
        errors += [] if resource else [wiring.saved_locks.failure]
        errors += wiring.tracking.errors(resource) + wiring.feeds.errors(resource)
        actions = wiring.actions.get(resource)
        errors += actions.errors() if actions else []
        errors += [self._recording.failure] if self._recording and not resource else []
        yield from (Problem(error, is_error=True) for error in errors if error)
        yield from map(
            Problem, wiring.tracking.warnings(resource) + wiring.cores.warnings(resource)
        )
        yield from map(Problem, wiring.feeds.warnings(resource))
        yield from map(Problem, [] if resource else wiring.standstill.warnings())
        yield from (
            Problem(text) for at in inlets if at.role == "lock" for text in self._of_lock(at)
        )
        if time.monotonic() > self._began + SECONDS_TO_FIND_PEERS:
            missing = [i.topic for at, i in inlets.items() if at.role != "lock" and self._lacks(at)]
            yield from map(Problem, [] if resource else wiring.tasks.warnings())
            yield from _listed("nobody publishes", missing)
            yield from map(Problem, actions.warnings() if actions else [])
            yield from _listed("nobody listens to", [o.topic for o in outlets if not o.is_heard()])

    def _of_lock(self, at: Reading) -> Iterator[str]:
        inlet = self._wiring.inlet_of[at]
        if self._wiring.lock_topics[inlet.topic].restored:
            yield (
                f"lock {at.name} is still engaged from before the restart. To release it, publish "
                f'false: ros2 topic pub --once {inlet.topic} std_msgs/msg/Bool "{{data: false}}"'
            )
        if not inlet.published and time.monotonic() > self._began + SECONDS_TO_FIND_PEERS:
            named = {each.topic for each in self._wiring.inlet_of.values()}
            guess = "" if inlet.ever_published else nearest_topic(self._node, inlet.topic, named)
            yield f"nobody publishes {inlet.topic}, the topic of lock {at.name}.{guess}".rstrip(".")

    def _lacks(self, at: Reading) -> bool:
        """An override must be there when it is needed. The others may come and go."""
        inlet = self._wiring.inlet_of[at]
        vital = at.name and self._gate.resources[at.resource].modules[at.name].override
        found = inlet.published if vital else inlet.ever_published
        # While locks are sought, the inlets of commands do not look at the graph.
        return not found and not self._node.count_publishers(inlet.topic)


def _listed(words: str, topics: list[str]) -> Iterator[Problem]:
    if topics := list(dict.fromkeys(topics)):
        more = " and more" if topics[MOST_LISTED:] else ""
        yield Problem(f"{words} {', '.join(topics[:MOST_LISTED])}{more}")
