"""Finds the topics that the modules' nodes subscribe to, and that nobody will publish."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from rclpy.node import Node, NodeNameNonExistentError

from mml_manager.gate.config import Budgeted, Config, Requester, Worker
from mml_manager.node.camera_infos import info_topics, mixed_cameras
from mml_manager.node.topics import CAMERA_INFO, nearest_topic

OF_EVERY_NODE = ("/parameter_events",)


class Awaited(NamedTuple):
    """`is_vital` unless the node may well do without it, as without a topic that turns it off."""

    text: str
    is_vital: bool


def awaited_topics(node: Node, config: Config, resolved: Callable[[str], str]) -> Iterator[Awaited]:
    """Each as `key: problem`. It counts on the arbiter, whether or not that runs yet."""
    written: set[str] = set()
    infos: dict[str, dict[str, None]] = {}  # the sources of each, in order
    for keys in config.resources.values():
        if not isinstance(keys, Budgeted):
            written |= {keys.output} if keys.output else set()
            continue
        for worker in keys.modules.values():
            ends = [(resolved(each.input), resolved(each.output)) for each in worker.ends]
            written |= {output for _, output in ends}
            written |= {worker.tracked, f"{worker.tracked}/tracks"} if worker.tracked else set()
            for topic, source in info_topics(ends).items():
                infos.setdefault(topic, {})[source] = None
    written = {*map(resolved, written), *OF_EVERY_NODE}
    for resource, keys in config.resources.items():
        for name, module in keys.modules.items():
            key = f"resources.{resource}.modules.{name}"
            for waiter, topic, kinds in _subscriptions(node, module, resolved):
                if topic not in written and (cause := _cause(node, topic, infos.get(topic, ()))):
                    text = f"{key}: its node {waiter} waits for {topic}{cause}"
                    yield Awaited(text, is_vital=CAMERA_INFO in kinds and topic in infos)


def _cause(node: Node, topic: str, sources: Collection[str]) -> str | None:
    if len(sources) > 1 and not node.count_publishers(topic):
        return f". {mixed_cameras('That', sources)}"
    for source in sources:
        if not node.count_publishers(source):
            return f", which follows {source}, and nobody publishes that"
    if sources or node.count_publishers(topic):
        return None
    return f", and nobody publishes that.{nearest_topic(node, topic, {topic})}"


def _subscriptions(
    node: Node, module: Requester | Worker, resolved: Callable[[str], str]
) -> Iterator[tuple[str, str, list[str]]]:
    """The node, topic and types of each subscription of the nodes that are this module."""

    def nodes(find: Callable[[str], list[Any]], topic: str | None) -> set[tuple[str, str]]:
        found = {(e.node_name, e.node_namespace) for e in find(resolved(topic))} if topic else ()
        # An endpoint has no real namespace until its node is discovered, or if it is bare DDS.
        return {(name, namespace) for name, namespace in found if namespace.startswith("/")}

    if isinstance(module, Worker):
        listening = nodes(node.get_subscriptions_info_by_topic, module.output)
        # A viewer may listen too.
        answering = nodes(node.get_publishers_info_by_topic, module.done)
        own = listening & answering or listening or answering
    else:
        own = nodes(node.get_publishers_info_by_topic, module.topic)
    for name, namespace in sorted(own):
        with suppress(NodeNameNonExistentError):  # it has just left
            for topic, kinds in node.get_subscriber_names_and_types_by_node(name, namespace):
                yield f"{namespace.rstrip('/')}/{name}", topic, kinds
