"""The goals of an action, between the modules' clients and the real server. It knows no ROS."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mml_manager.gate.exclusive import ExclusiveResource
from mml_manager.gate.holds import Command
from mml_manager.gate.resource import ignore

# The status codes of action_msgs/GoalStatus.
ACCEPTED, EXECUTING, CANCELING, SUCCEEDED, CANCELED, ABORTED = range(1, 7)
ENDS = (SUCCEEDED, CANCELED, ABORTED)

# On the wall clock, since a server answers even while simulated time stands still.
SECONDS_TO_ANSWER = 5.0
SECONDS_TO_CANCEL = 2.0
SECONDS_BETWEEN_CANCELS = 0.5
MOST_GOALS_AT_SERVER = 100
NO_SERVER = "the action's server is not there"


@dataclass(eq=False)
class Goal(Command):
    """One goal of a module's client. It has the same `id` on both sides of the arbiter."""

    is_goal: bool = True
    module: str = ""
    id: bytes = b""
    sent_at: float | None = None
    is_accepted: bool = False  # by the real server
    is_told: bool = False  # its client has the result. If the server still has it, it is a stray
    cancelled_at: float | None = None  # the first time
    next_cancel: float = math.inf
    is_cancel_refused: bool = False


class GoalRelay:
    """Gives every goal exactly one result, and leaves none running without the grant.

    The owner reports what clients and the server do, sets the three functions below, and calls
    `Gate.update` after each event.

    Args:
        resource: Decides whose goal runs.
        clock: The wall clock, in seconds.
        robot_clock: The resource's clock.
        shadow: Send nothing, and abort each goal when it would have ended.
    """

    def __init__(
        self,
        resource: ExclusiveResource,
        clock: Callable[[], float],
        robot_clock: Callable[[], float],
        shadow: bool = False,
    ) -> None:
        self.send: Callable[[Goal], None] = ignore
        self.cancel: Callable[[Goal], None] = ignore
        # Gets the goal, its status, and the server's result or else the reason for having none.
        self.tell: Callable[[Goal, int, Any, str], None] = ignore
        self.at_server: dict[bytes, Goal] = {}  # sent, and not known to have ended
        self.closed_because: str | None = None
        self.has_server = False
        self._resource, self._shadow = resource, shadow
        self._clock, self._robot_clock = clock, robot_clock
        self._next: Goal | None = None  # granted, while the server ends the one before it
        resource.forward = self._take
        resource.stop = lambda: self._cut(resource.reason)
        resource.requests.on_drop = self._drop

    def refusal(self, module: str, id: bytes = b"") -> str | None:
        """Why a goal of this module must be rejected now, if it must."""
        others = [*self._resource.requests.commands.values(), self._next, self.at_server.get(id)]
        if any(isinstance(goal, Goal) and goal.id == id for goal in others):
            return "another goal has the same id"
        if (now := self._robot_clock()) == -math.inf:
            return "/clock was never heard"
        absent = None if self.has_server else NO_SERVER
        return self.closed_because or self._resource.refusal(module, now) or absent

    def submit(self, goal: Goal) -> None:
        """Takes a goal that has been accepted, since there was no `refusal`."""
        self._resource.hear(goal.module, goal, self._robot_clock())

    def withdraw(self, goal: Goal) -> None:
        """Its client has cancelled it."""
        if goal.is_told:
            return
        if goal.sent_at is not None and not self._shadow:
            self._cancel(goal)
        elif goal.started_at is None:
            self._tell(goal, CANCELED)
            self._resource.requests.drop(goal.module, "its client has cancelled it")
        else:
            self.ended(goal, CANCELED)

    def accepted(self, goal: Goal) -> None:
        goal.is_accepted = True
        if goal.cancelled_at is not None:  # that cancel may have overtaken the goal
            self.at_server[goal.id], goal.is_cancel_refused = goal, False
            self._cancel(goal)

    def ended(self, goal: Goal, status: int, result: Any = None, why: str = "") -> None:
        """The server has given its result, has rejected it, or does not know it."""
        self.at_server.pop(goal.id, None)
        if goal is self._next:
            self._next = None
        if not goal.is_told:
            self._tell(goal, status, result, why)
            if goal.is_accepted and goal is self._resource.requests.commands.get(goal.module):
                self._cut("a newer goal of the same module has replaced it")
            self._note_end(goal.module)

    def cancel_refused(self, goal: Goal) -> None:
        goal.is_cancel_refused = goal.is_accepted
        if goal.is_accepted and not goal.is_told:  # only its client asked, so it runs on
            goal.cancelled_at, goal.next_cancel = None, math.inf

    def unknown(self, goal: Goal) -> None:
        """The server does not know the goal, though it may not have read it yet."""
        if goal.is_accepted or self._clock() >= (goal.sent_at or 0.0) + SECONDS_TO_ANSWER:
            self.ended(goal, ABORTED, why="the server has lost it")

    def see(self, statuses: Mapping[bytes, int], adopt: bool = False) -> None:
        """Takes the server's list. With `adopt`, its other goals are an earlier arbiter's."""
        for id, status in statuses.items():
            goal = self.at_server.get(id)
            if goal and goal.is_told and status in ENDS:
                del self.at_server[id]
            elif adopt and not goal and status not in ENDS and not self._shadow:
                self.at_server[id] = Goal(None, id=id, is_accepted=True, is_told=True)
                self._cancel(self.at_server[id])

    def lose_goals(self, why: str) -> None:
        """The server has gone or restarted, so no result may ever come for what it was sent."""
        self._cut(why)
        self._note_end(self._resource.holder)
        for module in [] if self.has_server else list(self._resource.requests.commands):
            self._resource.requests.drop(module, why)

    def end_overdue(self) -> None:
        """Aborts the goals for which the server is too late. Call it before a decision."""
        for goal in list(self.at_server.values()):
            limit, why = self._limit_of(goal)
            if self._clock() >= limit:
                self._abandon(goal, why)
                self._note_end(goal.module)

    def update(self) -> float:
        """Sends the goal and the cancels that are due. Returns the seconds until more is."""
        due = self._send_next()
        for goal in list(self.at_server.values()):
            if self._clock() >= goal.next_cancel:
                self._cancel(goal)
            due = min(due, self._limit_of(goal)[0], goal.next_cancel)
        return max(0.0, due - self._clock())

    def errors(self) -> list[str]:
        """What may keep the robot moving against the arbiter's will."""
        now = self._clock()
        return [
            f"the server {'refuses to cancel' if goal.is_cancel_refused else 'has not ended'} a "
            f"goal of {goal.module or 'an earlier arbiter'}, so the robot may still be moving"
            for goal in self.strays()
            if self.has_server and now >= self._handover_at(goal)
        ]

    def _take(self, goal: Goal) -> None:
        if self._next:
            self._tell(self._next, ABORTED, why=f"a goal of {goal.module} has replaced it")
        self._next = None
        # A module's own earlier goal is the server's to replace, which it does without a jolt.
        self._cut(f"{goal.module} took over: {self._resource.reason}", spared=goal.module)
        self._next = goal
        self._send_next()

    def _send_next(self) -> float:
        """Returns when to try again. Some servers reject a goal, or run both, while one is live."""
        if not (goal := self._next):
            return math.inf
        free_at = max(map(self._handover_at, self.strays()), default=-math.inf)
        if (now := self._clock()) < free_at:
            return free_at
        if len(self.at_server) >= MOST_GOALS_AT_SERVER:
            oldest = next(iter(self.at_server.values()))
            self._abandon(oldest, "the server never ended it")
            self.at_server.pop(oldest.id, None)
        self._next, goal.sent_at, self.at_server[goal.id] = None, now, goal
        if not self._shadow:
            self.send(goal)
        return math.inf

    def _limit_of(self, goal: Goal) -> tuple[float, str]:
        """When to stop waiting for the server, and what to tell the client then."""
        if goal.is_told or goal.sent_at is None:
            return math.inf, ""
        if self._shadow:
            seconds = goal.duration or self._resource.config.step_seconds()
            return goal.sent_at + seconds, "the arbiter is in shadow mode"
        if not goal.is_accepted:
            return goal.sent_at + SECONDS_TO_ANSWER, "the server did not answer"
        cancelled_at = math.inf if goal.cancelled_at is None else goal.cancelled_at
        return cancelled_at + SECONDS_TO_ANSWER, "the server did not end it after a cancel"

    def strays(self) -> list[Goal]:
        """The goals that the server may still run, though no client waits for them."""
        return [goal for goal in self.at_server.values() if goal.is_told]

    def _handover_at(self, stray: Goal) -> float:
        patience = 0.0 if stray.is_cancel_refused else SECONDS_TO_CANCEL
        return (stray.cancelled_at or 0.0) + patience

    def _cut(self, why: str, spared: str | None = None) -> None:
        for goal in list(self.at_server.values()):
            if not goal.is_told and goal.module != spared:
                self._abandon(goal, why)
        if self._next:
            self._tell(self._next, ABORTED, why=why)
            self._next = None

    def _abandon(self, goal: Goal, why: str) -> None:
        if self._shadow:
            del self.at_server[goal.id]
        else:
            self._cancel(goal)  # first, since telling a dead client may take time
        self._tell(goal, ABORTED, why=why)

    def _cancel(self, goal: Goal) -> None:
        now = self._clock()
        goal.cancelled_at = now if goal.cancelled_at is None else goal.cancelled_at
        goal.next_cancel = now + SECONDS_BETWEEN_CANCELS
        self.cancel(goal)

    def _drop(self, goal: Goal, why: str) -> None:
        self._tell(goal, ABORTED, why=why)

    def _tell(self, goal: Goal, status: int, result: Any = None, why: str = "") -> None:
        if not goal.is_told:
            goal.is_told = True
            self.tell(goal, status, result, why)

    def _note_end(self, module: str | None) -> None:
        if module and not self._next and all(goal.is_told for goal in self.at_server.values()):
            self._resource.finish(module, self._robot_clock())
