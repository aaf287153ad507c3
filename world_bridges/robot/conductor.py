"""Paces the steps on a robot, and decides when it may move. It knows no ROS and reads no clock."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Topic
from world_bridges.robot.robot import STALE_SECONDS, VERDICT, WORLD, Robot, RobotSettings
from world_bridges.world import Signals

ANSWER_DEADLINE = 0.4  # seconds after the tick; without a decision by then, the robot stands still
MOST_MISSED_STEPS = 3
LATE_UPDATE = 0.1  # seconds after the one before
SECONDS_TO_SETTLE = 1.0  # for DDS to connect the nodes' other topics
SECONDS_TO_GO_HOME = 20.0
SILENT = "is silent"


class State(StrEnum):
    CONNECTING = "connecting"
    HOMING = "homing"
    RUNNING = "running"
    WAITING = "waiting"  # for the operator to set up the next epoch
    STOPPED = "stopped"


@dataclass(frozen=True)
class Wiring:
    nodes: Collection[str]  # all must be up before the first step
    watched: Collection[str]  # those whose silence is a fault
    commands: Collection[Topic]
    awaited: dict[Topic, str]  # the answers that make a step, and who gives each


class Conductor:
    """After any fault the robot stays stopped until `arm` is called.

    Without `may_move` nothing is sent to the robot, and there is no need to be armed.
    """

    def __init__(
        self,
        robot: Robot,
        settings: RobotSettings,
        wiring: Wiring,
        publish: Callable[[bool, Signals], None],  # whether an epoch starts, and the senses
        may_move: bool,
        restarted: bool,
    ) -> None:
        self.state, self.reason = State.CONNECTING, ""
        self.other_problem: str | None = None
        self._robot, self._settings, self._wiring = robot, settings, wiring
        self._publish, self._may_move = publish, may_move
        self._heard = dict.fromkeys(wiring.nodes, -math.inf)
        self._since = self._troubled_at = self._ticked_at = self._updated_at = math.nan
        self._awaited: set[Topic] = set()
        self._missed_steps = 0
        self._starts_epoch, self._is_catching_up = True, False
        self._verdict: str | None = None
        if restarted:
            self.halt(f"node '{WORLD}' was restarted")

    def heard_from(self, node: str, now: float) -> None:
        if node in self._heard:
            self._heard[node] = now

    def answered(self, topic: Topic, value: Any, now: float) -> None:
        self._notice_a_stall(now)
        if topic == topics.OUTCOME and value:
            self._end_epoch(value)
        elif topic in self._awaited:
            self._awaited.remove(topic)
            if topic in self._wiring.commands and self._may_move:
                self._robot.command(topic, value)
            if not self._awaited:
                self._missed_steps = 0

    def judge(self, verdict: str) -> str | None:
        """Ends the epoch in the next step. Returns why not, if it cannot."""
        if self.state is not State.RUNNING or self._starts_epoch:
            return "no epoch is running"
        self._verdict = self._verdict or verdict
        self._stand_still()
        return None

    def halt(self, cause: str) -> None:
        if self.state is not State.STOPPED:
            self._enter(State.STOPPED, cause)
            self._stand_still()

    def arm(self, now: float) -> str | None:
        """Returns why not, if it cannot."""
        if self._notice_a_stall(now):  # so the call may be an old one
            return self.reason
        if self.state not in (State.STOPPED, State.WAITING):
            return f"it is {self.state}"
        # A node that has never been heard, such as the journal, is still starting.
        unheard = [node for node, at in self._heard.items() if at == -math.inf]
        if problem := self._problem(now, [*self._wiring.watched, *unheard]):
            return problem
        self._go_on(now)
        return None

    def update(self, now: float) -> None:
        """Call at least every 20 ms."""
        self._notice_a_stall(now)
        # Held up for less than that, it first lets in the messages that have queued meanwhile.
        self._is_catching_up = now - self._updated_at > LATE_UPDATE and not self._is_catching_up
        self._updated_at = now
        if self._is_catching_up:
            return
        verdict = self._robot.verdict()
        if self.state is State.CONNECTING:
            self._connect(now)
        elif self.state in (State.STOPPED, State.WAITING):
            if self.reason.endswith(SILENT):  # a node's death can hold up the others for a moment
                self.reason = self._silence(now, self._wiring.watched) or self.reason
            if not self._may_move:
                self.arm(now)
        elif problem := self._problem(now, self._wiring.watched):
            self.halt(problem)
        elif self.state is State.HOMING:
            if not self._may_move or self._robot.go_home():
                self._enter(State.RUNNING)
            elif now - self._since > SECONDS_TO_GO_HOME:
                self.halt(f"it did not get home within {SECONDS_TO_GO_HOME:g} s")
        else:
            if verdict:
                self.judge(verdict)
            self.reason = self._robot.hindrance() or ""
            self._run(now)

    def _notice_a_stall(self, now: float) -> bool:
        """After one, queued messages make everything look fresh, though the robot was unwatched."""
        stalled = (gap := now - self._updated_at) > STALE_SECONDS
        if stalled and self.state in (State.HOMING, State.RUNNING):
            self.halt(f"node '{WORLD}' was held up for {gap:.1f} s")
        elif stalled:
            self._troubled_at = now
        return stalled

    def _connect(self, now: float) -> None:
        if math.isnan(self._since):
            self._since = self._troubled_at = now
        if problem := self._problem(now, self._wiring.nodes):
            self._troubled_at, self.reason = now, problem
            if now - self._since > (limit := self._settings.seconds_to_connect):
                raise MmlError(f"The robot was not ready within {limit:g} s: {problem}")
        elif now - self._troubled_at > SECONDS_TO_SETTLE:
            self._go_on(now)

    def _go_on(self, now: float) -> None:
        self._since, self._missed_steps = now, 0
        self._ticked_at = -math.inf
        self._enter(State.HOMING if self._starts_epoch else State.RUNNING)

    def _run(self, now: float) -> None:
        if self._awaited and now - self._ticked_at > ANSWER_DEADLINE:
            late = next(who for t, who in self._wiring.awaited.items() if t in self._awaited)
            self._missed_steps += 1
            self._stand_still()
            if self._missed_steps == MOST_MISSED_STEPS:
                self.halt(f"node '{late}' did not answer {MOST_MISSED_STEPS} steps in a row")
        elif now - self._ticked_at >= self._settings.step_seconds:
            try:
                senses = self._robot.senses()
            except MmlError as error:
                self.halt(str(error))
                return
            self._ticked_at = now
            # Once there is a verdict, no command is taken until the monitor has ended the epoch.
            self._awaited = set() if self._verdict else set(self._wiring.awaited)
            self._publish(self._starts_epoch, {**senses, VERDICT: self._verdict})
            self._starts_epoch = False

    def _end_epoch(self, outcome: str) -> None:
        self._starts_epoch, self._verdict = True, None
        if self.state is State.RUNNING:
            self._stand_still()
            if self._robot.needs_operator:
                self._enter(State.WAITING, f"the epoch ended in {outcome}")
            else:
                self._go_on(self._ticked_at)

    def _stand_still(self) -> None:
        self._awaited = set()
        if self._may_move:
            self._robot.stop()

    def _problem(self, now: float, nodes: Collection[str]) -> str | None:
        return self.other_problem or self._robot.problem() or self._silence(now, nodes)

    def _silence(self, now: float, nodes: Collection[str]) -> str | None:
        quietest = min(nodes, key=self._heard.__getitem__)
        is_silent = now - self._heard[quietest] > STALE_SECONDS
        return f"node '{quietest}' {SILENT}" if is_silent else None

    def _enter(self, state: State, reason: str = "") -> None:
        self.state, self.reason = state, reason
