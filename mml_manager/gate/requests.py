"""What each module of an exclusive resource has asked for, and until when that stands."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mml_manager.gate.config import SHORTEST_PERIOD, Module
from mml_manager.gate.holds import Command
from mml_manager.gate.resource import LATENESS, NEVER_HEARD, ignore
from mml_manager.waits import ROUNDING, Waits

SECONDS_BETWEEN_STREAMED = 0.5
# A goal outlasts its duration: the server must end the one before it, and the joints must settle.
SECONDS_TO_SETTLE = 3.0
DOES_NOT_ASK = "does not ask"


class Requests:
    """A target stands for its module's `timeout`. A `Command` stands until it has run.

    `on_drop` gets each command that will never start, and the reason.
    """

    def __init__(self, modules: Mapping[str, Module], max_hold: float) -> None:
        self.latest: dict[str, Any] = {}
        self.fresh_until: dict[str, float] = {}
        self.silences: dict[str, float] = {}  # the latest between each slow publisher's messages
        self.commands: dict[str, Command] = {}  # those of `latest` that are commands
        self.on_drop: Callable[[Any, str], None] = ignore
        self._modules, self._max_hold = modules, max_hold
        self._idle: dict[str, str] = {}  # the state of a module that has no request
        self._took: dict[str, float] = {}  # the seconds of each module's last goal

    def hear(self, name: str, message: Any, now: float) -> None:
        module, before = self._modules[name], self.commands.pop(name, None)
        self.latest[name] = message
        self.fresh_until[name] = now + module.timeout
        if isinstance(message, Command):
            self.commands[name], message.heard_at = message, now
            message.is_streamed = bool(before and now < before.heard_at + SECONDS_BETWEEN_STREAMED)
            is_patient = message.is_goal or not message.is_streamed
            if is_patient and "timeout" not in module.model_fields_set:
                self.fresh_until[name] = math.inf
        if before and before.started_at is None:
            self.on_drop(before, "a newer one of the same module has replaced it")

    def tick(self, names: Iterable[str]) -> None:
        """Just these modules ask, until the next tick."""
        self.fresh_until = dict.fromkeys(names, math.inf)
        self._idle = dict.fromkeys(self._modules, DOES_NOT_ASK)

    def start(self, name: str, now: float) -> float:
        """The module's command goes out. Returns the time up to which it may keep the resource."""
        command = self.commands[name]
        command.started_at = now
        as_target = command.heard_at + self._modules[name].timeout
        ends = math.inf if command.is_goal else max(now + command.duration, as_target)
        self.fresh_until[name] = ends
        return now if command.is_streamed else now + self._longest(command)

    def finish(self, name: str, now: float, asks_until: float) -> None:
        """The module's goal has ended at the server."""
        self._took[name] = min(now - (self.commands[name].started_at or 0.0), self._max_hold)
        self.drop(name)
        self.fresh_until[name] = asks_until

    def drop(self, name: str, why: str = "") -> None:
        command = self.commands.pop(name, None)
        for each in (self.latest, self.fresh_until, self.silences):
            each.pop(name, None)
        self._idle[name] = DOES_NOT_ASK
        if command and command.started_at is None:
            self._idle[name] = f"its last command was dropped: {why}"
            self.on_drop(command, why)

    def leave(self, name: str) -> None:
        """The module has lost the grant. A target goes on asking, but no command is sent twice."""
        if self.has_started(name) or (name in self._took and name not in self.latest):
            self.drop(name)

    def waiting(self) -> list[str]:
        return [name for name, command in self.commands.items() if command.started_at is None]

    def age(self, name: str, now: float, refusal: str | None, block: str | None) -> None:
        """Drops a waiting command if it is refused or stale. A `block` stops its waiting clock."""
        command = self.commands[name]
        since = now if command.blocked_since is None else command.blocked_since
        command.blocked_since = since if block else None
        if refusal:
            self.drop(name, refusal)
        elif now >= self.fresh_until[name]:
            self.drop(name, "it waited for longer than its module's timeout")
        elif block and now >= since + self._max_hold:
            self.drop(name, f"it waited for max_hold, and {block}")

    def clear(self, why: str) -> None:
        for name in list(self.fresh_until):
            self.drop(name, why)
            self._idle[name] = "silent since a pause or a jump in time"

    def has_started(self, name: str) -> bool:
        return name in self.commands and self.commands[name].started_at is not None

    def begins_turn(self, name: str) -> bool:
        """Whether the module waits with a command that will hold the resource."""
        command = self.commands.get(name)
        return command is not None and command.started_at is None and not command.is_streamed

    def is_overdue(self, name: str, now: float) -> bool:
        """Whether its goal has run for as long as it may while others wait."""
        command = self.commands.get(name)
        if command is None or command.started_at is None or not command.is_goal:
            return False
        return now >= command.started_at + self._longest(command)

    def seconds_of(self, name: str) -> float:
        """For how long the module's command is expected to keep the others waiting."""
        command = self.commands.get(name)
        if command is None or command.is_streamed:
            return 0.0
        return command.duration or self._took.get(name, 0.0)

    def lapsed(self, now: float) -> Iterable[str]:
        return (name for name, end in self.fresh_until.items() if now >= end)

    def silence_of(self, name: str, now: float) -> str | None:
        """In words, why the module has no request, if it has none."""
        if name not in self.fresh_until:
            return self._idle.get(name, NEVER_HEARD)
        over = now - self.fresh_until[name]
        return f"silent for {over + self._modules[name].timeout:.1f} s" if over >= 0 else None

    def would_be_missed(self, waits: Waits, now: float, dwell: float) -> bool:
        """Whether a slow publisher that is due would come and go within a dwell from now."""
        for name, silence in self.silences.items() if dwell else ():
            lapses = self.fresh_until[name] + silence + self._modules[name].timeout
            in_the_way = self.fresh_until[name] <= now < lapses <= now + dwell + LATENESS
            due = waits.slack(name) < lapses + silence - now or not waits.has(name)
            if in_the_way and due:
                return True
        return False

    def next_due(self, waits: Waits, now: float, period: float) -> float:
        """When a module must go that cannot wait a period. If late, before its message is old."""
        pause = math.inf
        for name, end in self.fresh_until.items():
            if (slack := waits.slack(name)) < period - ROUNDING and now < end:
                pause = min(pause, slack if slack > 0 else (end - now) / 2)
        return now + max(pause, SHORTEST_PERIOD)

    def late(self, waits: Waits, now: float) -> list[str]:
        """Who has waited past its limit. A module that fell silent before that is owed nothing."""
        return [
            name
            for name, end in self.fresh_until.items()
            if waits.lateness(name) > LATENESS + max(0.0, now - end)
            and now < end + 2 * self.silences.get(name, 0.0)
        ]

    def _longest(self, command: Command) -> float:
        if not command.is_goal:
            return command.duration
        return max(self._max_hold, command.duration and command.duration + SECONDS_TO_SETTLE)
