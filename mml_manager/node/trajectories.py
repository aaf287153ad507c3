"""How long a message or a goal of any type takes, read from the trajectories that it holds."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message, serialize_message

from mml_manager.gate.holds import Command
from mml_manager.node.messages import message_class
from mml_manager.node.outlet import LATEST_STAMP, Relayed

SECONDS_UNNOTICED = 0.01  # a shorter wait leaves the message as it is


def duration_of(message: Any, now: Time, longest_lead: float) -> float:
    """The seconds from `now` to its end; 0 if it does not say.

    A trajectory's stamp is its start. One further ahead than `longest_lead` is on another clock.
    """
    ends = [
        min(max(0.0, _seconds(each.header.stamp) - _seconds(now)), longest_lead)
        + _seconds(each.points[-1].time_from_start)
        for each in _trajectories(message)
        if each.points
    ]
    least = getattr(message, "min_duration", None)  # of PointHead
    return max(0.0, _seconds(least) if hasattr(least, "nanosec") else 0.0, *ends)


def postpone(message: Any, seconds: float) -> None:
    """Moves the start of its trajectories, since a controller skips what lies in the past.

    A zero stamp means "on arrival". A target's stamp says when it was seen. Both stay.
    """
    for each in _trajectories(message) if seconds > SECONDS_UNNOTICED else ():
        stamp = each.header.stamp
        if start := stamp.sec * 10**9 + stamp.nanosec:
            later = min(start + round(seconds * 1e9), LATEST_STAMP)
            stamp.sec, stamp.nanosec = divmod(later, 10**9)


def as_request(relayed: Relayed, now: Callable[[], Time], longest_lead: float) -> Relayed | Command:
    """A topic's message as the gate takes it. Only a type with a trajectory is decoded."""
    if not _has_trajectory(relayed[0]):
        return relayed
    message = deserialize_message(relayed[1], message_class(str(relayed[0])))
    return Command(relayed, duration_of(message, now(), longest_lead))


def as_relayed(request: Relayed | Command, now: float) -> Relayed:
    """The reverse of `as_request`, at the time `now` on the resource's clock."""
    if not isinstance(request, Command):
        return request
    kind, data = request.content
    if now - request.heard_at > SECONDS_UNNOTICED:
        message = deserialize_message(data, message_class(kind))
        postpone(message, now - request.heard_at)
        data = serialize_message(message)
    return kind, data


@cache
def _has_trajectory(type_name: str) -> bool:
    return any(True for _ in _trajectories(message_class(type_name)()))


def _trajectories(message: Any) -> Iterator[Any]:
    if type(message).__module__.startswith("trajectory_msgs.") and hasattr(message, "points"):
        yield message
    else:
        for name in getattr(message, "get_fields_and_field_types", dict)():
            yield from _trajectories(getattr(message, name))


def _seconds(time: Any) -> float:
    return time.sec + time.nanosec / 1e9
