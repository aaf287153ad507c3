"""The arbiter as a client of the real action server."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from action_msgs.msg import GoalInfo, GoalStatusArray
from action_msgs.srv import CancelGoal
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy, qos_profile_action_status_default
from rclpy.serialization import deserialize_message
from unique_identifier_msgs.msg import UUID

from mml_manager.gate.goals import ABORTED, ENDS, Goal, GoalRelay
from mml_manager.node.action_names import FEEDBACK, servers_of
from mml_manager.node.action_server import SERVICE_QOS
from mml_manager.node.inlet import BEST_EFFORT, DEPTH, PLAIN, qos_of

ID_BYTES = slice(4, 20)  # of a feedback message, after CDR's own header
MOST_UNANSWERED = 1000


class Calls:
    """Calls one service. A server that has died never answers, so old calls are given up."""

    def __init__(self, node: Node, kind: Any, name: str, afterwards: Callable[[], None]) -> None:
        self.client = node.create_client(kind, name, qos_profile=SERVICE_QOS)
        self._request, self._afterwards = kind.Request, afterwards
        self._unanswered: dict[Any, Callable[[Any], None]] = {}

    def call(self, then: Callable[[Any], None], **fields: Any) -> None:
        future = self.client.call_async(self._request(**fields))
        self._unanswered[future] = then
        future.add_done_callback(self._answered)
        if len(self._unanswered) > MOST_UNANSWERED:
            oldest = next(iter(self._unanswered))
            del self._unanswered[oldest]
            self.client.remove_pending_request(oldest)

    def _answered(self, future: Any) -> None:
        if then := self._unanswered.pop(future, None):
            then(future.result())
            self._afterwards()


class ServerLink:
    """Sends a relay's goals and cancels, and tells it the answers. `afterwards` follows each.

    With `adopts`, the goals that the server is found to be running are cancelled.
    """

    def __init__(
        self,
        node: Node,
        kind: Any,
        action: str,
        relay: GoalRelay,
        on_feedback: Callable[[Goal, bytes], None],
        afterwards: Callable[[], None],
        adopts: bool,
    ) -> None:
        self._relay, self._afterwards, self._adopts = relay, afterwards, adopts
        self._on_feedback, part = on_feedback, f"{action}/_action/"
        self._goals = Calls(node, kind.Impl.SendGoalService, part + "send_goal", afterwards)
        self._results = Calls(node, kind.Impl.GetResultService, part + "get_result", afterwards)
        self._cancels = Calls(node, CancelGoal, part + "cancel_goal", afterwards)
        subscribe = partial(node.create_subscription, raw=True)
        offers = {each.qos_profile.reliability for each in servers_of(node, action)}
        channel = BEST_EFFORT if ReliabilityPolicy.BEST_EFFORT in offers else PLAIN
        as_offered = qos_of(channel, DEPTH)
        subscribe(kind.Impl.FeedbackMessage, action + FEEDBACK, self._hear_feedback, as_offered)
        latched = qos_profile_action_status_default
        subscribe(GoalStatusArray, part + "status", self._hear_statuses, latched)

    def is_ready(self) -> bool:
        return all(c.client.service_is_ready() for c in (self._goals, self._results, self._cancels))

    def send(self, goal: Goal) -> None:
        self._goals.call(partial(self._on_answer, goal), goal_id=_uuid(goal), goal=goal.content)

    def cancel(self, goal: Goal) -> None:
        info = GoalInfo(goal_id=_uuid(goal))
        self._cancels.call(partial(self._on_cancel_answer, goal), goal_info=info)

    def _on_answer(self, goal: Goal, response: Any) -> None:
        if response.accepted:
            self._results.call(partial(self._on_result, goal), goal_id=_uuid(goal))
            self._relay.accepted(goal)
        else:
            self._relay.ended(goal, ABORTED, why="the server rejected it")

    def _on_result(self, goal: Goal, response: Any) -> None:
        if response.status in ENDS:
            self._relay.ended(goal, response.status, response.result)
        else:
            self._relay.unknown(goal)

    def _on_cancel_answer(self, goal: Goal, response: Any) -> None:
        # ERROR_GOAL_TERMINATED is also the answer for a goal that is still being cancelled.
        if (code := response.return_code) == response.ERROR_UNKNOWN_GOAL_ID:
            self._relay.unknown(goal)
        elif not (response.goals_canceling or code == response.ERROR_GOAL_TERMINATED):
            self._relay.cancel_refused(goal)

    def _hear_feedback(self, data: bytes) -> None:
        if (goal := self._relay.at_server.get(data[ID_BYTES])) and not goal.is_told:
            self._on_feedback(goal, data)

    def _hear_statuses(self, data: bytes) -> None:
        """A busy server lists thousands of goals, so this is read only while one has strayed."""
        if self._adopts or self._relay.strays():
            listed = deserialize_message(data, GoalStatusArray).status_list
            statuses = {bytes(each.goal_info.goal_id.uuid): each.status for each in listed}
            self._relay.see(statuses, self._adopts)
            self._adopts = False
            self._afterwards()


def _uuid(goal: Goal) -> UUID:
    return UUID(uuid=np.frombuffer(goal.id, np.uint8))
