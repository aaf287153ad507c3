"""Compares a file's topics and types with the running graph."""

import time
from collections.abc import Iterator

from rclpy.node import Node

from mml_core.errors import MmlError
from mml_manager.adapters import adapter_for
from mml_manager.gate.config import Config, Exclusive, Worker
from mml_manager.gate.loading import ConfigFile
from mml_manager.node.action_names import action_mistakes
from mml_manager.node.awaited import Awaited, awaited_topics
from mml_manager.node.feeds import unstamped
from mml_manager.node.messages import message_class, stop_message
from mml_manager.node.topics import (
    TYPES,
    Reading,
    foreign_listeners,
    nearest_topic,
    output_type,
    outputs_by_outlet,
    readings,
    rivals,
    type_of,
)
from mml_ros.spinning import ros_context
from mml_ros.stamps import has_header


def graph_mistakes(file: ConfigFile, seconds: float) -> tuple[list[str], list[str]]:
    """The mistakes and the warnings, each as `key: problem`.

    It waits up to `seconds` for discovery to bring what is missing.
    """
    with ros_context(file.ros_arguments):
        node = Node(f"_{file.node}_check", namespace=file.namespace, enable_rosout=False)
        check, began = _Check(node, file), time.monotonic()
        time.sleep(min(seconds, 1.0))
        while (
            mistakes := list(check.mistakes(file.config))
        ) and time.monotonic() < began + seconds:
            time.sleep(0.2)
        warnings = [each.text for each in check.awaited(file.config) if not each.is_vital]
        node.destroy_node()
    return mistakes, warnings


class _Check:
    def __init__(self, node: Node, file: ConfigFile) -> None:
        self._node, self._arbiter = node, file.full_name
        topics = [reading.topic for reading in readings(file.config)]
        topics += [topic for *_, topic in _outputs(file.config)]
        self._named = set(map(self._resolved, topics))

    def mistakes(self, config: Config) -> Iterator[str]:
        sent: dict[tuple[str, str], dict[str, str]] = {}
        sets = {(at.resource, at.name) for at in readings(config) if at.member}
        for reading in readings(config):
            topic = self._resolved(reading.topic)
            if not (publishers := self._node.get_publishers_info_by_topic(topic)):
                yield f"{reading.key}: nobody publishes {topic}.{self._guess(topic)}"
                continue
            try:
                kind = type_of(topic, publishers, TYPES.get(reading.role, ()))
            except MmlError as error:
                yield f"{reading.key}: {error}"
                continue
            if cause := _unreadable(config, reading, kind):
                yield f"{reading.key}: {cause}"
            if reading.is_input or reading.role == "request":
                sent.setdefault((reading.resource, reading.outlet), {})[reading.key] = kind
            if (reading.resource, reading.name) in sets and reading.is_input:
                stamped = has_header(message_class(kind))
                yield from [] if stamped else [f"{reading.key}: {unstamped(topic, kind)}"]
        for key, resource, module, topic in _outputs(config):
            keys = config.resources[resource]
            exclusive = keys if isinstance(keys, Exclusive) else None
            yield from self._of_output(key, topic, sent.get((resource, module), {}), exclusive)
        yield from (each.text for each in self.awaited(config) if each.is_vital)
        yield from action_mistakes(self._node, config, self._arbiter, self._resolved)

    def awaited(self, config: Config) -> Iterator[Awaited]:
        return awaited_topics(self._node, config, self._resolved)

    def _of_output(
        self, key: str, topic: str, sent: dict[str, str], exclusive: Exclusive | None
    ) -> Iterator[str]:
        topic = self._resolved(topic)
        if not (listeners := self._node.get_subscriptions_info_by_topic(topic)):
            yield f"{key}: nobody listens to {topic}.{self._guess(topic)}"
        yield from (f"{key}: {each}" for each in rivals(self._node, topic, self._arbiter))
        stated = exclusive.type if exclusive else None
        expected = (listener.topic_type for listener in listeners)
        if kind := output_type(stated, list(sent.values()), listeners) or next(expected, None):
            yield from (f"{key}: {each}" for each in foreign_listeners(topic, kind, listeners))
            for source, other in sent.items():
                if other != kind:
                    yield f"{source}: it carries {other}, but {topic} carries {kind}"
            try:
                stop_message(kind, exclusive.stop if exclusive else "none")
            except MmlError as error:
                yield f"{key.removesuffix('output')}stop: {error}"

    def _resolved(self, topic: str) -> str:
        return self._node.resolve_topic_name(topic.replace("~", self._arbiter))

    def _guess(self, topic: str) -> str:
        return nearest_topic(self._node, topic, self._named)


def _unreadable(config: Config, at: Reading, kind: str) -> str | None:
    """Why the file cannot rely on a module's answers, as far as their type tells."""
    if at.role not in ("done", "observations"):
        return None
    keys = config.resources[at.resource].modules[at.name]
    is_needed = config.reward.memory or (isinstance(keys, Worker) and keys.tracked)
    if is_needed and not keys.fields and not (at.role == "done" and keys.observations):
        try:
            adapter_for(kind).read(message_class(kind)())
        except MmlError as error:
            return f"its {kind} cannot be read: {error}"
    return None


def _outputs(config: Config) -> Iterator[tuple[str, str, str, str]]:
    """Each output's key, resource, `Reading.outlet` and topic."""
    for name, keys in config.resources.items():
        if isinstance(keys, Exclusive):
            if keys.output:
                yield f"resources.{name}.output", name, "", keys.output
        else:
            for outlet, topic in outputs_by_outlet(keys).items():
                at = outlet.replace(".", ".together.")
                yield f"resources.{name}.modules.{at}.output", name, outlet, topic
