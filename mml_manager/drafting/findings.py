"""Finds what the nodes of a running graph share: what they command, and the cameras they read."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from mml_manager.adapters.choice import has_adapter
from mml_manager.node.discovery import DECISIONS

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
NAMELESS = ""  # in place of a node's name that discovery has not brought yet
# Every node may write these.
HOUSEKEEPING = re.compile(
    r"(tf2_msgs|rcl_interfaces|diagnostic_msgs|rosgraph_msgs|\w*statistics_msgs|bond"
    r"|lifecycle_msgs|action_msgs|rmw_dds_common)/"
)
# These say how things are. Where several nodes write one, all of them must be heard.
REPORTS = re.compile(
    r"(sensor_msgs|visualization_msgs|vision_msgs|map_msgs|moveit_msgs/msg)/|std_msgs/msg/Bool"
    r"|nav_msgs/msg/(Odometry|OccupancyGrid|Path)|.*(Covariance|Detection|Status|State$|Event)"
)
REPORT_NAMES = re.compile(r"(description|reward|status|state|events?|log|debug|heartbeat)$")
QUERIES = re.compile(r"/(Compute|Smooth|Get|Lookup|Wait)")  # actions that move nothing
COMMAND_NAMES = re.compile(r"cmd|command|target|goal|setpoint")
ANSWERS = re.compile(
    r"detect|object|box|tag|face|person|people|track|result|pose|point|ids|aruco|code|class|marker",
    re.I,
)
FOR_SHOW = re.compile(r"debug|dbg|vis|rviz|latency|fps|time", re.I)


class Channel(NamedTuple):
    """A topic, or an action, whose senders are its clients and whose receivers are its servers."""

    name: str
    type: str
    senders: tuple[str, ...] = ()  # the nodes' full names
    receivers: tuple[str, ...] = ()

    @property
    def is_action(self) -> bool:
        return "/action/" in self.type


class Contest(NamedTuple):
    """Several nodes command `target`. `sources` pairs each with the name that it uses now."""

    target: Channel
    sources: list[tuple[str, str]]
    also_possible: Sequence[str] = ()  # other targets that the sources would fit


class Reader(NamedTuple):
    """A node that reads cameras. `images` gives the camera of each topic that it subscribes to."""

    node: str
    images: dict[str, str]
    infos: list[str]  # the CameraInfo topics that it subscribes to
    answers: list[Channel]  # the likeliest first
    objection: str  # why it should get every frame, or ""


def with_nameless(channels: Sequence[Channel]) -> list[str]:
    """The topics and actions of nodes whose names are not known."""
    own = (each for each in channels if not HOUSEKEEPING.match(each.type))
    return [each.name for each in own if NAMELESS in (*each.senders, *each.receivers)]


def without(channel: Channel, nodes: Container[str]) -> Channel:
    return channel._replace(
        senders=tuple(node for node in channel.senders if node not in nodes),
        receivers=tuple(node for node in channel.receivers if node not in nodes),
    )


def arbiters(channels: Sequence[Channel]) -> set[str]:
    """The nodes that are known by their topic of decisions."""
    suffix, kind = DECISIONS
    named = ((each, each.name.removesuffix(suffix)) for each in channels if each.type == kind)
    return {node for each, node in named if node in each.senders and node != each.name}


def unarbitrated(channels: Sequence[Channel]) -> list[Channel]:
    """Without running arbiters, and without what they control."""
    running = arbiters(channels)
    return [without(each, running) for each in channels if running.isdisjoint(each.senders)]


def contests(channels: Sequence[Channel], readers: Sequence[Reader]) -> Iterator[Contest]:
    """Also where the nodes are remapped already, and their target has no sender left."""
    answers = {reader.answers[0].name for reader in readers if reader.answers}
    commands = [each for each in channels if _may_command(each) and each.name not in answers]
    unheard: dict[tuple[str, str], list[Channel]] = defaultdict(list)
    for each in commands:
        if each.senders and not each.receivers:
            unheard[_kind(each)].append(each)
    unfed = [each for each in commands if each.receivers and not each.senders]
    for target in sorted(commands, key=lambda each: each.name.count("/")):
        if len(target.senders) > 1 and target.receivers:
            yield Contest(target, [(node, target.name) for node in target.senders])
        elif target in unfed:
            alike = unheard[_kind(target)]
            near = [each for each in alike if _is_meant_for(each, target)]
            if len(sources := [(node, each.name) for each in near for node in each.senders]) > 1:
                alike[:] = [each for each in alike if each not in near]
                rivals = (each for each in unfed if _kind(each) == _kind(target) and each != target)
                fitting = [each.name for each in rivals if _is_meant_for(near[0], each)]
                yield Contest(target, sources, fitting)


def readers(channels: Sequence[Channel]) -> list[Reader]:
    """A node that waits on an image topic with no publisher is taken to want the nearest camera."""
    images = [each for each in channels if each.type in IMAGES]
    consumers = {node for each in images for node in each.receivers}
    cameras = [each for each in images if set(each.senders) - consumers]
    read: dict[str, dict[str, str]] = defaultdict(dict)
    for image in images:
        alike = [camera.name for camera in cameras if camera.type == image.type]
        source = image.name if image.senders else _nearest(image.name, alike)
        for node in image.receivers if source else ():
            read[node][image.name] = source
    return [_reader(node, images, channels) for node, images in sorted(read.items())]


def last_part(name: str) -> str:
    return name.rpartition("/")[2]


def _reader(node: str, images: Mapping[str, str], channels: Sequence[Channel]) -> Reader:
    written = [each for each in channels if node in each.senders and not each.is_action]
    answers = [
        each
        for each in written
        if not HOUSEKEEPING.match(each.type) and each.type not in (*IMAGES, CAMERA_INFO)
    ]
    answers.sort(key=_unlikeliness)
    objection = ""
    if any(each.type == ODOMETRY for each in written):
        objection = "it publishes odometry, which needs every frame"
    elif not answers or _unlikeliness(answers[0])[0]:
        objection = "it publishes nothing that looks like detections"
    elif len(answers[0].senders) > 1:
        objection = f"other nodes publish {answers[0].name} too. Give it a topic of its own"
    infos = [each.name for each in channels if each.type == CAMERA_INFO and node in each.receivers]
    colour_first = dict(sorted(images.items(), key=lambda item: "depth" in item[0]))
    return Reader(node, colour_first, infos, answers, objection)


def _unlikeliness(answer: Channel) -> tuple[bool, bool, bool, int, str]:
    name = last_part(answer.name)
    signs = bool(ANSWERS.search(name)) + bool(ANSWERS.search(last_part(answer.type)))
    is_drawing = answer.type.startswith("visualization_msgs/")
    is_for_show = bool(FOR_SHOW.search(name)) or not signs
    return is_for_show, is_drawing, not has_adapter(answer.type), -signs, answer.name


def _may_command(channel: Channel) -> bool:
    name = last_part(channel.name)
    if HOUSEKEEPING.match(channel.type) or channel.type in IMAGES:
        return False
    if channel.is_action:
        return not QUERIES.search(channel.type)
    is_report = REPORTS.match(channel.type) or REPORT_NAMES.search(name)
    return not is_report or bool(COMMAND_NAMES.search(name))


def _kind(channel: Channel) -> tuple[str, str]:
    return channel.type, last_part(channel.name)


def _is_meant_for(source: Channel, target: Channel) -> bool:
    """A node in another namespace may well belong to another robot."""
    return all(target.name.startswith(node.rpartition("/")[0] + "/") for node in source.senders)


def _nearest(topic: str, cameras: Sequence[str]) -> str:
    def distance(camera: str) -> tuple[bool, int, str]:
        shared = set(camera.split("/")) & set(topic.split("/"))
        return ("depth" in camera) != ("depth" in topic), -len(shared), camera

    return min(cameras, key=distance, default="")
