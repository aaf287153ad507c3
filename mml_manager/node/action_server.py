"""The action server that the arbiter offers to one module.

It is built of an action's three services and two topics. rclpy's own server would decode each
feedback, list a quarter of an hour of goals in each status, and need a task for each goal.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from action_msgs.msg import GoalInfo, GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from builtin_interfaces.msg import Time
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, qos_profile_action_status_default

from mml_manager.gate.goals import ACCEPTED, CANCELING, ENDS, EXECUTING, Goal
from mml_manager.node.action_names import FEEDBACK

RESULTS_KEPT, ENDED_GOALS_LISTED = 200, 4
SERVICE_QOS = QoSProfile(depth=100)
INVALID_GOAL = "INVALID_GOAL"  # joint_trajectory_controller's code for a goal that was replaced

Answer = Callable[[Any], None]


@dataclass
class Record:
    goal: Goal
    status: GoalStatus
    result: Any = None
    askers: list[Answer] = field(default_factory=list)


class ModuleServer:
    """Answers a module's clients.

    `admit` gets each goal's id and content, and gives its `Goal`, or None to reject it. `submit`
    gets that once the client knows, and `withdraw` gets it if the client cancels it.
    """

    def __init__(
        self,
        node: Node,
        kind: Any,
        action: str,
        stamp_now: Callable[[], Time],
        admit: Callable[[bytes, Any], Goal | None],
        submit: Callable[[Goal], None],
        withdraw: Callable[[Goal], None],
    ) -> None:
        self._node, self._kind, self._action, self._stamp_now = node, kind, action, stamp_now
        self._admit, self._submit, self._withdraw = admit, submit, withdraw
        self._live: dict[bytes, Record] = {}
        self._ended: dict[bytes, Record] = {}
        self._had_client = False
        self._held_back: list[Callable[[], None]] | None = None
        self.appear()
        self._statuses = node.create_publisher(
            GoalStatusArray, f"{action}/_action/status", qos_profile_action_status_default
        )
        self._serve(kind.Impl.GetResultService, "get_result", self._on_result_request)
        self._serve(CancelGoal, "cancel_goal", self._on_cancel)
        self._serve(kind.Impl.SendGoalService, "send_goal", self._on_goal)

    def appear(self) -> None:
        self.feedback = self._node.create_publisher(
            self._kind.Impl.FeedbackMessage,
            self._action + FEEDBACK,
            10,
            event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),  # see `Inlet`
        )

    def disappear(self) -> None:
        """Clients see no server, and get no answer until `answer_all`.

        So one that waits for the server before each goal sends none that could stay unanswered.
        """
        self._held_back = []
        self._node.destroy_publisher(self.feedback)

    def answer_all(self) -> None:
        answers, self._held_back = self._held_back or [], None
        for answer in answers:
            answer()

    def note_start(self, goal: Goal) -> None:
        if (status := self._live[goal.id].status).status == ACCEPTED:
            status.status = EXECUTING
            self._publish()

    def finish(self, goal: Goal, status: int, result: Any, why: str) -> None:
        """Without a `result` from the real server, the client gets one that says `why`."""
        record = self._ended[goal.id] = self._live.pop(goal.id)
        if result is None:
            result = self._kind.Result()
            # A blank result of FollowJointTrajectory would read as a success.
            if hasattr(result, INVALID_GOAL) and hasattr(result, "error_code"):
                result.error_code = getattr(result, INVALID_GOAL)
            if isinstance(getattr(result, "error_string", None), str):
                result.error_string = why
        record.status.status = status
        record.result = self._kind.Impl.GetResultService.Response(status=status, result=result)
        while record.askers:
            record.askers.pop()(record.result)
        if len(self._ended) > RESULTS_KEPT:
            del self._ended[next(iter(self._ended))]
        self._publish()

    def follow_graph(self) -> None:
        """A client that left while it waited for a result no longer wants its goal to start."""
        has_client = bool(self.feedback.get_subscription_count())
        if self._had_client and not has_client:
            for record in list(self._live.values()):
                if record.askers and record.goal.sent_at is None:
                    record.askers.clear()
                    self._withdraw(record.goal)
        self._had_client = has_client

    def _on_goal(self, request: Any, answer: Answer) -> None:
        id, stamp = bytes(request.goal_id.uuid), self._stamp_now()
        is_known = id in self._live or id in self._ended
        goal = None if is_known else self._admit(id, request.goal)
        answer(self._kind.Impl.SendGoalService.Response(accepted=bool(goal), stamp=stamp))
        if goal:
            info = GoalInfo(goal_id=request.goal_id, stamp=stamp)
            record = self._live[id] = Record(goal, GoalStatus(goal_info=info, status=ACCEPTED))
            self._had_client |= bool(self.feedback.get_subscription_count())
            self._submit(goal)
            if record.status.status == ACCEPTED:
                self._publish()

    def _on_result_request(self, request: Any, answer: Answer) -> None:
        id = bytes(request.goal_id.uuid)
        if id in self._live:
            self._live[id].askers.append(answer)
        elif id in self._ended:
            answer(self._ended[id].result)
        else:
            answer(self._kind.Impl.GetResultService.Response(status=GoalStatus.STATUS_UNKNOWN))

    def _on_cancel(self, request: Any, answer: Answer) -> None:
        """As action_msgs/CancelGoal says: by id, up to a time, both, or with neither all."""
        id, until = bytes(request.goal_info.goal_id.uuid), _order(request.goal_info.stamp)
        chosen = [
            record
            for own, record in self._live.items()
            if own == id
            or (_order(record.status.goal_info.stamp) <= until if any(until) else not any(id))
        ]
        response = CancelGoal.Response(goals_canceling=[r.status.goal_info for r in chosen])
        if not chosen and any(id):
            response.return_code = (
                response.ERROR_GOAL_TERMINATED
                if id in self._ended
                else response.ERROR_UNKNOWN_GOAL_ID
            )
        answer(response)
        for record in chosen:
            record.status.status = CANCELING
        self._publish()
        for record in chosen:
            if record.status.status not in ENDS:
                self._withdraw(record.goal)

    def _publish(self) -> None:
        listed = [*list(self._ended.values())[-ENDED_GOALS_LISTED:], *self._live.values()]
        self._statuses.publish(GoalStatusArray(status_list=[each.status for each in listed]))

    def _serve(self, kind: Any, part: str, take: Callable[[Any, Answer], None]) -> None:
        """An executor sends what a callback returns. Here `take` may answer later instead."""
        name = f"{self._action}/_action/{part}"
        service: Any = self._node.create_service(
            kind, name, lambda request, _: request, qos_profile=SERVICE_QOS
        )
        respond = service.send_response

        def answer(header: Any, response: Any) -> None:
            if self._held_back is not None:
                self._held_back.append(partial(answer, header, response))
                return
            with suppress(RuntimeError):  # the client has gone
                respond(response, header)

        service.send_response = lambda request, header: take(request, partial(answer, header))


def _order(stamp: Time) -> tuple[int, int]:
    return stamp.sec, stamp.nanosec
