"""Finds the topics that join a resource by its `discover` pattern."""

import re
from collections.abc import Container, Iterator, Mapping

from rclpy.node import Node

from mml_manager.gate.config import WORD
from mml_manager.node.topics import is_named, sender_of

# Where this package's other commands publish: a recording, a replay, a robot and a simulation.
OUR_NAMESPACES = re.compile(r"/(recorded|replay|mml|sim_[0-9a-f]{8})/")
OF_EVERY_NODE = ("/rosout", "/parameter_events", "/diagnostics", "/clock")
DECISIONS = "/decisions", "diagnostic_msgs/msg/DiagnosticArray"


def arbiters_among(topics: Mapping[str, Container[str]]) -> set[str]:
    """Their full names, from the types of each topic. An arbiter is known by its decisions."""
    suffix, kind = DECISIONS
    return {t.removesuffix(suffix) for t in topics if t.endswith(suffix) and kind in topics[t]}


def discovered(node: Node, pattern: str, taken: Container[str]) -> Iterator[tuple[str, str]]:
    """The name and topic of each module, which is neither in `taken` nor this package's own."""
    topics = dict(node.get_topic_names_and_types())
    arbiters = arbiters_among(topics)
    for found in filter(None, map(re.compile(pattern.replace("*", f"({WORD})")).fullmatch, topics)):
        topic = found[0]
        if topic not in taken and topic not in OF_EVERY_NODE and not OUR_NAMESPACES.match(topic):
            senders = node.get_publishers_info_by_topic(topic)
            if senders and all(is_named(s) and sender_of(s) not in arbiters for s in senders):
                yield found[1], topic
