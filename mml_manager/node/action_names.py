"""The five names of an action, and what the running graph says of them."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any

from rclpy.node import Node

from mml_core.errors import MmlError
from mml_manager.gate.config import Config, Exclusive
from mml_manager.node.messages import message_class
from mml_manager.node.topics import sender_of

SERVICES = ("send_goal", "get_result", "cancel_goal")
FEEDBACK = "/_action/feedback"


def servers_of(node: Node, action: str) -> list[Any]:
    return list(node.get_publishers_info_by_topic(action + FEEDBACK))


def clients_of(node: Node, action: str) -> list[Any]:
    return list(node.get_subscriptions_info_by_topic(action + FEEDBACK))


def type_of_action(endpoint: Any) -> str:
    return str(endpoint.topic_type).removesuffix("_FeedbackMessage")


def served_type(node: Node, action: str, expected: str | None) -> str | None:
    """The type that the action's server takes, or None if there is no server."""
    kinds = sorted({type_of_action(server) for server in servers_of(node, action)})
    if other := next((kind for kind in kinds if kind != (expected or kinds[0])), None):
        raise MmlError(f"{action} takes {other}, but {expected or kinds[0]} is expected")
    if kinds:
        message_class(kinds[0])
    return kinds[0] if kinds else None


def bypassers(node: Node, action: str, arbiter: str) -> list[str]:
    """The problems of clients that reach the real server directly. A recorder only listens."""
    names = [sender_of(client) for client in clients_of(node, action)]
    if node.count_clients(f"{action}/_action/send_goal") <= names.count(arbiter):
        return []
    return [
        f"{name} is a client of {action} too, past the arbiter and its locks. Remap all five of "
        "the action's names in that node (see docs/actions.md), or stop it"
        for name in sorted(set(names) - {arbiter})
    ]


def misfits(node: Node, action: str, kind: str | None, arbiter: str) -> list[str]:
    """The problems on a module's action: clients of another type, and other servers."""
    return [
        f"{sender_of(client)} sends {type_of_action(client)} to {action}, but {kind} is needed"
        for client in clients_of(node, action)
        if kind and type_of_action(client) != kind
    ] + [
        f"{name} serves {action} too. Give the module a name that only the arbiter serves"
        for name in sorted(set(map(sender_of, servers_of(node, action))) - {arbiter})
    ]


def action_mistakes(
    node: Node, config: Config, arbiter: str, resolved: Callable[[str], str]
) -> Iterator[str]:
    """For `mml check --live`, each as `key: problem`."""
    for name, keys in config.resources.items():
        if not (isinstance(keys, Exclusive) and keys.action):
            continue
        key, action, kind = f"resources.{name}.action", resolved(keys.action), keys.type
        servers = sorted(map(sender_of, servers_of(node, action)))
        if not servers:
            yield f"{key}: nobody serves {action}.{_guess(node, action)}"
        elif servers[1:]:
            yield f"{key}: {' and '.join(servers)} both serve {action}"
        try:
            kind = served_type(node, action, kind) or kind
        except MmlError as error:
            yield f"{key}: {error}"
        yield from (f"{key}: {each}" for each in bypassers(node, action, arbiter))
        for module, own in keys.modules.items():
            key, action = f"resources.{name}.modules.{module}.action", resolved(str(own.action))
            yield from (f"{key}: {each}" for each in misfits(node, action, kind, arbiter))
            yield from (f"{key}: {each}" for each in _missing_client(node, action))


def _missing_client(node: Node, action: str) -> Iterator[str]:
    used = {part: node.count_clients(f"{action}/_action/{part}") for part in SERVICES}
    for part in ("feedback", "status"):
        used[part] = node.count_subscribers(f"{action}/_action/{part}")
    missing = [part for part, count in used.items() if not count]
    if missing == list(used):
        yield (
            f"no client sends goals to {action}. Jazzy ignores a remap of an action's own name: "
            f"remap NAME/_action/PART to {action}/_action/PART for each of {', '.join(used)}"
        )
    elif missing:
        yield f"the client of {action} lacks a remap for _action/{', _action/'.join(missing)}"


def _guess(node: Node, action: str) -> str:
    topics = (name for name, _ in node.get_topic_names_and_types() if name.endswith(FEEDBACK))
    served = [name.removesuffix(FEEDBACK) for name in topics if node.count_publishers(name)]
    nearest = get_close_matches(action, served, n=1, cutoff=0.8)
    return f" Did you mean {nearest[0]}?" if nearest else ""
