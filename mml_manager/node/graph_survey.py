"""Lists the topics and actions of the running graph, for `mml init`."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from rclpy.node import Node

from mml_manager.drafting.findings import NAMELESS, Channel, with_nameless
from mml_manager.node.discovery import OUR_NAMESPACES
from mml_manager.node.topics import is_named, sender_of
from mml_ros.spinning import ros_node

FEEDBACK, FEEDBACK_TYPE = "/_action/feedback", "_FeedbackMessage"
# These watch, record or poke at a robot, and are no part of it.
TOOLS = re.compile(r"_|rviz|rqt|rosbag2_recorder|foxglove|rosbridge|launch_ros|plotjuggler")
BARE_DDS = "_CREATED_BY_BARE_DDS_APP_"  # a micro-ROS board, for example
SECONDS_OF_CALM = 1.0
LONGEST_EXTRA_WAIT = 10.0


def surveyed(seconds: float) -> list[Channel]:
    """Waits for `seconds`, and longer while discovery still brings news."""
    with ros_node("_mml_init", enable_rosout=False) as node:
        time.sleep(max(0.0, seconds - SECONDS_OF_CALM))
        deadline = time.monotonic() + LONGEST_EXTRA_WAIT
        before, channels = None, list(channels_of(node))
        while (channels != before or with_nameless(channels)) and time.monotonic() < deadline:
            time.sleep(SECONDS_OF_CALM)
            before, channels = channels, list(channels_of(node))
    return channels


def channels_of(node: Node) -> Iterator[Channel]:
    """As far as this node has discovered them."""
    for topic, kinds in sorted(node.get_topic_names_and_types()):
        name = topic.removesuffix(FEEDBACK)
        if "/_" in name or OUR_NAMESPACES.match(name):
            continue
        publishers = node.get_publishers_info_by_topic(topic)
        subscribers = node.get_subscriptions_info_by_topic(topic)
        if name != topic:  # feedback flows from the server to the clients
            publishers, subscribers = subscribers, publishers
        for kind in sorted(kinds):
            senders = tuple(each for each in _nodes(publishers, kind) if BARE_DDS not in each)
            yield Channel(
                name, kind.removesuffix(FEEDBACK_TYPE), senders, _nodes(subscribers, kind)
            )


def _nodes(endpoints: Sequence[Any], kind: str) -> tuple[str, ...]:
    names = {
        sender_of(each) if is_named(each) else NAMELESS
        for each in endpoints
        if each.topic_type == kind
        and (each.node_name == BARE_DDS or not is_named(each) or not TOOLS.match(each.node_name))
    }
    return tuple(sorted(names))
