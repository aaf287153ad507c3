"""Which topics a file makes the arbiter read, and what the running graph says of them."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, LivelinessPolicy, QoSProfile

from mml_core.errors import MmlError
from mml_manager.gate.config import Budgeted, Config, Requester, Worker
from mml_manager.node.messages import BOOL, GOAL_STATUS, NUMBERS, message_class

Role = Literal[
    "lock", "request", "input", "together", "done", "observations", "activity", "hint",
    "reward", "success", "failure", "action", "task",
]  # fmt: skip
TYPES: dict[Role, Sequence[str]] = {
    "lock": [BOOL],
    "activity": NUMBERS,
    "hint": NUMBERS,
    "reward": NUMBERS,
    "action": [GOAL_STATUS],
    "task": ["std_msgs/msg/String"],
}
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
STATUS_OF_ACTION = "/_action/status"
LONGEST_FINITE_NANOSECONDS = 10**18  # middlewares differ in how they write infinity


class Reading(NamedTuple):
    """One use of a topic. `name` is the module's or the lock's."""

    role: Role
    topic: str
    resource: str = ""
    name: str = ""
    member: str = ""  # its name under `together`

    @property
    def is_input(self) -> bool:
        return self.role in ("input", "together")

    @property
    def outlet(self) -> str:
        """The name of the output that it is relayed to. An exclusive resource has one, ""."""
        return ".".join(filter(None, (self.name, self.member))) if self.is_input else ""

    @property
    def key(self) -> str:
        if self.role == "task":
            return "task.topic"
        key: str = "topic" if self.role in ("lock", "request", "reward") else self.role
        key = f"together.{self.member}.input" if self.member else key
        group = "locks" if self.role == "lock" else "modules"
        return (
            f"resources.{self.resource}.{group}.{self.name}.{key}" if self.name else f"reward.{key}"
        )


def readings(config: Config) -> Iterator[Reading]:
    """Locks come first, so that they are heard before what they are to hold back."""
    for resource, keys in config.resources.items():
        yield from (Reading("lock", lock.topic, resource, n) for n, lock in keys.locks.items())
    reward = config.reward
    topics: dict[Role, str | None] = {
        "reward": reward.topic,
        "success": reward.success,
        "failure": reward.failure,
        "task": config.task.topic if config.task else None,
    }
    yield from (Reading(role, topic) for role, topic in topics.items() if topic)
    yield from (Reading("action", action + STATUS_OF_ACTION) for action in reward.action)
    for resource, keys in config.resources.items():
        for name, module in keys.modules.items():
            topics = {"activity": module.activity, "hint": module.hint}
            is_used = reward.memory or isinstance(module, Worker)
            topics["observations"] = module.observations if is_used else None
            if isinstance(module, Requester):
                topics["request"] = module.topic
            elif isinstance(module, Worker):
                topics |= {"done": module.done, "input": module.input}
            yield from (Reading(role, t, resource, name) for role, t in topics.items() if t)
            for member, ends in module.together.items() if isinstance(module, Worker) else ():
                yield Reading("together", ends.input, resource, name, member)


def outputs_by_outlet(keys: Budgeted) -> dict[str, str]:
    """The topics of a budgeted resource's outputs, by `Reading.outlet`."""
    outputs = {}
    for name, worker in keys.modules.items():
        outputs[name] = worker.output
        outputs |= {f"{name}.{member}": ends.output for member, ends in worker.together.items()}
    return outputs


def type_of(topic: str, publishers: Sequence[Any], wanted: Sequence[str] = ()) -> str:
    """The one type that its publishers send. ROS itself would just not connect the others."""
    senders = {each.topic_type: each.node_name for each in publishers}
    if len(senders) > 1:
        both = " and ".join(f"{kind} from {sender}" for kind, sender in sorted(senders.items()))
        raise MmlError(f"{topic} carries {both}")
    (kind,) = senders
    if wanted and kind not in wanted:
        raise MmlError(f"{topic} carries {kind}, but {' or '.join(wanted)} is needed")
    message_class(kind)
    return kind


def foreign_listeners(
    topic: str, kind: str, listeners: Sequence[Any], latched: bool = False
) -> list[str]:
    """The problems of an output's subscribers that ROS would just not connect."""
    return [
        f"{topic} carries {kind}, but {listener.node_name} expects {listener.topic_type}"
        for listener in listeners
        if listener.topic_type != kind
    ] + [
        f"{listener.node_name} gets nothing from {topic}: it {demand}"
        for listener in listeners
        for demand in _unmet_demands(listener.qos_profile, latched)
    ]


def _unmet_demands(qos: QoSProfile, latched: bool) -> Iterator[str]:
    """An output is silent whenever nobody asks, so it can promise no rate."""
    if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL and not latched:
        yield "takes only transient_local messages, and outputs are not latched"
    if qos.liveliness == LivelinessPolicy.MANUAL_BY_TOPIC:
        yield "asks for manual liveliness in its QoS, and outputs offer automatic"
    for name, span in (
        ("deadline", qos.deadline),
        ("liveliness lease", qos.liveliness_lease_duration),
    ):
        if 0 < span.nanoseconds < LONGEST_FINITE_NANOSECONDS:
            seconds = span.nanoseconds / 1e9
            yield f"asks for a {name} of {seconds:g} s in its QoS, and outputs offer none"


def sender_of(publisher: Any) -> str:
    return f"{publisher.node_namespace.rstrip('/')}/{publisher.node_name}"


def is_named(endpoint: Any) -> bool:
    """Discovery brings a node's endpoints first, and its name later."""
    return bool(endpoint.node_name != "_NODE_NAME_UNKNOWN_")


def rivals(node: Node, topic: str, arbiter: str | None) -> list[str]:
    """The problems of other publishers on an output. One of them may be the named `arbiter`."""
    senders = [sender_of(each) for each in node.get_publishers_info_by_topic(topic)]
    if arbiter in senders:
        senders.remove(arbiter)
    return [
        f"{'a second ' * (sender == arbiter)}{sender} publishes {topic} too, past the arbiter and "
        "its locks. Remap or stop that node"
        for sender in sorted(set(senders))
    ]


def nearest_topic(node: Node, topic: str, excluded: set[str]) -> str:
    """A sentence that names the topic that was probably meant, or ""."""
    known = {name for name, _ in node.get_topic_names_and_types()} - excluded
    nearest = get_close_matches(topic, known, n=1, cutoff=0.8)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def output_type(stated: str | None, sent: Sequence[str], listeners: Sequence[Any]) -> str | None:
    """Where modules disagree, the one is right that the listeners agree with."""
    expected = [listener.topic_type for listener in listeners]
    return stated or next((kind for kind in sent if kind in expected), next(iter(sent), None))
