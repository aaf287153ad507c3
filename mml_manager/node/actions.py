"""Joins the goals of one resource to the real action server, and to its modules' clients."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.node import Node

from mml_core.errors import MmlError
from mml_core.locks import SECONDS_TO_BE_HEARD
from mml_manager.gate.gate import Gate
from mml_manager.gate.goals import ABORTED, NO_SERVER, SECONDS_TO_CANCEL, Goal
from mml_manager.node.action_client import ServerLink
from mml_manager.node.action_names import bypassers, misfits, served_type, servers_of
from mml_manager.node.action_server import ModuleServer
from mml_manager.node.messages import message_class
from mml_manager.node.trajectories import duration_of, postpone

SECONDS_BETWEEN_NOTES = 5.0  # in the log, of each module's goals that were turned away
SECONDS_FOR_NEWS = 0.25  # for clients to see that a server has gone, or to get its last answers


class Actions:
    """The modules' servers appear once the real one has, as a client that waits would expect.

    They then stay, and reject goals while it is away. `afterwards` follows each event.
    """

    def __init__(
        self,
        node: Node,
        gate: Gate,
        resource: str,
        stamp_now: Callable[[], Time],
        afterwards: Callable[[], None],
        is_catching_up: Callable[[], bool],
    ) -> None:
        self.owes_cancels = False  # an earlier arbiter's goal may still run
        self.relay, self._gate = gate.goals[resource], gate
        self._node, self._stamp_now = node, stamp_now
        self._afterwards, self._is_catching_up = afterwards, is_catching_up
        self._resource = gate.exclusive[resource]
        keys = self._resource.config
        self.action = node.resolve_topic_name(str(keys.action))
        self._names = {n: node.resolve_topic_name(str(m.action)) for n, m in keys.modules.items()}
        if self.action in self._names.values():
            raise MmlError(f"resources.{resource}: a module's action is remapped to {self.action}")
        self._type_name = keys.type
        self._link: ServerLink | None = None
        self._servers: dict[str, ModuleServer] = {}
        self._seen: set[bytes] = set()  # each start of a server has another id on the graph
        self._problems: list[str] = []
        self._noted_at: dict[str, float] = {}
        self._began = time.monotonic()
        self.relay.send, self.relay.tell = self._send, self._tell

    def follow_graph(self) -> None:
        node, own = self._node, self._node.get_fully_qualified_name()
        self._problems = [] if self._gate.config.shadow else bypassers(node, self.action, own)
        try:
            self._type_name = served_type(node, self.action, self._type_name) or self._type_name
        except MmlError as error:
            self._problems.append(str(error))
        fitting = f"{self._type_name}_FeedbackMessage"
        found = servers_of(node, self.action)
        self._follow_server({bytes(s.endpoint_gid) for s in found if s.topic_type == fitting})
        for name, action in self._names.items():
            self._problems += misfits(node, action, self._type_name, own)
            if name in self._servers:
                self._servers[name].follow_graph()
            elif self.relay.has_server and self._is_past_start(name):
                self._servers[name] = self._server_for(name, action)

    def errors(self) -> list[str]:
        return self._problems + self.relay.errors()

    def warnings(self) -> list[str]:
        return [] if self.relay.has_server else [f"nobody serves {self.action}"]

    def close(self, reason: str) -> None:
        """Call it before the resource is cleared, and `wind_down` after that."""
        if not self.relay.closed_because:
            self.relay.closed_because = reason
            for server in self._servers.values():
                server.disappear()

    def reopen(self) -> None:
        self.relay.closed_because = None
        for server in self._servers.values():
            server.appear()

    def wind_down(self, spin: Callable[[], None]) -> None:
        """Gives the clients their results, and waits for the server to end the cancelled goals."""

        def spin_until(seconds: float, condition: Callable[[], bool] = bool) -> None:
            while self._servers and time.monotonic() < began + seconds and not condition():
                spin()
                self.relay.update()

        began = time.monotonic()
        try:
            spin_until(SECONDS_FOR_NEWS)
        finally:  # also after a crash
            for server in self._servers.values():
                server.answer_all()
        spin_until(2 * SECONDS_FOR_NEWS)
        spin_until(SECONDS_TO_CANCEL, lambda: not (self.relay.at_server and self.relay.has_server))
        for error in self.relay.errors():
            self._node.get_logger().error(f"{self.action}: {error}")

    def _follow_server(self, servers: set[bytes]) -> None:
        if servers and not self._link:
            kind = message_class(str(self._type_name))
            listeners = self._feed_back, self._afterwards
            self._link = ServerLink(
                self._node, kind, self.action, self.relay, *listeners, self.owes_cancels
            )
            self.relay.cancel = self._link.cancel
        # A server that was killed stays on the graph for a time, beside its successor.
        is_new, self._seen = bool(servers - self._seen), servers
        had_server = self.relay.has_server
        self.relay.has_server = bool(
            servers and self._link and (had_server or self._link.is_ready())
        )
        if had_server and (is_new or not servers):
            self.relay.lose_goals("the action's server has restarted" if servers else NO_SERVER)

    def _is_past_start(self, module: str) -> bool:
        """Neither an unheard lock nor a slow start should cost a client its first goal."""
        has_waited = time.monotonic() > self._began + SECONDS_TO_BE_HEARD
        return (has_waited or not self.relay.refusal(module)) and not self._is_catching_up()

    def _server_for(self, module: str, action: str) -> ModuleServer:
        return ModuleServer(
            self._node,
            message_class(str(self._type_name)),
            action,
            self._stamp_now,
            partial(self._admit, module),
            partial(self._then_decide, self.relay.submit),
            partial(self._then_decide, self.relay.withdraw),
        )

    def _admit(self, module: str, id: bytes, content: Any) -> Goal | None:
        queued = "it was sent while the arbiter hung" if self._is_catching_up() else None
        if why := self.relay.refusal(module, id) or queued:
            self._note(module, f"is rejected: {why}")
            return None
        duration = duration_of(content, self._stamp_now(), self._resource.config.max_hold)
        return Goal(content, duration, module=module, id=id)

    def _then_decide(self, event: Callable[[Goal], None], goal: Goal) -> None:
        event(goal)
        self._afterwards()

    def _send(self, goal: Goal) -> None:
        assert self._link  # without it, every goal is rejected
        postpone(goal.content, self._gate.latest_time - goal.heard_at)
        self._link.send(goal)
        self._servers[goal.module].note_start(goal)

    def _feed_back(self, goal: Goal, data: bytes) -> None:
        self._servers[goal.module].feedback.publish(data)

    def _tell(self, goal: Goal, status: int, result: Any, why: str) -> None:
        self._servers[goal.module].finish(goal, status, result, why)
        if status == ABORTED and why:
            self._note(goal.module, f"is aborted: {why}")

    def _note(self, module: str, text: str) -> None:
        """Most results have no field for a reason, so the log gives it."""
        now = time.monotonic()
        if now >= self._noted_at.get(module, 0.0):
            self._noted_at[module] = now + SECONDS_BETWEEN_NOTES
            self._node.get_logger().info(f"A goal of {module} {text}")
