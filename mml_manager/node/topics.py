"""Which topics a file makes the arbiter read, and what the running graph says of them."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from rclpy.qos import DurabilityPolicy

from mml_core.errors import MmlError
from mml_manager.gate.config import Config, Requester, Worker
from mml_manager.node.messages import BOOL, GOAL_STATUS, NUMBERS, message_class

Role = Literal[
    "lock", "request", "input", "done", "observations", "activity", "hint",
    "reward", "success", "failure", "action",
]  # fmt: skip
TYPES: dict[Role, Sequence[str]] = {
    "lock": [BOOL],
    "activity": NUMBERS,
    "hint": NUMBERS,
    "reward": NUMBERS,
    "action": [GOAL_STATUS],
}


class Reading(NamedTuple):
    """One use of a topic. `name` is the module's or the lock's."""

    role: Role
    topic: str
    resource: str = ""
    name: str = ""

    @property
    def key(self) -> str:
        key = "topic" if self.role in ("lock", "request", "reward") else self.role
        group = "locks" if self.role == "lock" else "modules"
        return (
            f"resources.{self.resource}.{group}.{self.name}.{key}" if self.name else f"reward.{key}"
        )


def readings(config: Config) -> Iterator[Reading]:
    """Locks come first, so that they are heard before what they are to hold back."""
    for resource, keys in config.resources.items():
        yield from (Reading("lock", lock.topic, resource, n) for n, lock in keys.locks.items())
    reward, status = config.reward, f"{config.reward.action}/_action/status"
    topics: dict[Role, str | None] = {
        "reward": reward.topic,
        "success": reward.success,
        "failure": reward.failure,
        "action": reward.action and status,
    }
    yield from (Reading(role, topic) for role, topic in topics.items() if topic)
    for resource, keys in config.resources.items():
        for name, module in keys.modules.items():
            topics = {"activity": module.activity, "hint": module.hint}
            topics["observations"] = module.observations if reward.memory else None
            if isinstance(module, Requester):
                topics["request"] = module.topic
            elif isinstance(module, Worker):
                topics |= {"done": module.done, "input": module.input}
            yield from (Reading(role, t, resource, name) for role, t in topics.items() if t)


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


def foreign_listeners(topic: str, kind: str, listeners: Sequence[Any]) -> list[str]:
    """The problems of an output's subscribers that ROS would just not connect."""
    return [
        f"{topic} carries {kind}, but {listener.node_name} expects {listener.topic_type}"
        for listener in listeners
        if listener.topic_type != kind
    ] + [
        f"{topic} is not latched, but {listener.node_name} takes only transient_local messages"
        for listener in listeners
        if listener.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
    ]


def output_type(stated: str | None, sent: Sequence[str], listeners: Sequence[Any]) -> str | None:
    """Where modules disagree, the one is right that the listeners agree with."""
    expected = [listener.topic_type for listener in listeners]
    return stated or next((kind for kind in sent if kind in expected), next(iter(sent), None))
