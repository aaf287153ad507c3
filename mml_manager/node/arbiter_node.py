"""The arbiter as a ROS 2 node."""

import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from functools import partial

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.duration import Duration
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time as RosTime
from std_msgs.msg import String

from mml_core.errors import MmlError
from mml_core.geometry import clamp
from mml_manager.gate.background import SWITCH_INTERVAL
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.learning import Learning
from mml_manager.gate.loading import ConfigFile
from mml_manager.gate.store import Store, default_folder
from mml_manager.node.helpers import SimulatedClock, serving
from mml_manager.node.status import Status
from mml_manager.node.wiring import SECONDS_FOR_DISCOVERY, Wiring
from mml_ros.network import make_room_for_large_frames
from mml_ros.spinning import ros_context

SECONDS_BETWEEN_SURVEYS = 0.25, 3.0  # the least and the most
SHARE_OF_CORE_FOR_SURVEYS = 0.01
SURVEYS_REMEMBERED = 8
TOPICS_AT_A_TIME = 8
SECONDS_BETWEEN_REPORTS = 0.5
SECONDS_BETWEEN_CLOCK_READINGS = 0.02
SECONDS_TO_DELIVER_STOP = 0.5


def arbitrate(file: ConfigFile, should_stop: Callable[[], bool]) -> None:
    make_room_for_large_frames()
    sys.setswitchinterval(SWITCH_INTERVAL)
    with ExitStack() as running:
        try:
            running.enter_context(ros_context())
        except RuntimeError as error:
            raise MmlError(f"ROS does not start: {error}") from error
        node = Node(
            file.node,
            namespace=file.namespace,
            automatically_declare_parameters_from_overrides=True,
        )
        running.callback(node.destroy_node)
        _refuse_parameters(node, file)
        config = file.config
        folder = config.state_dir or default_folder(file.path, node.get_fully_qualified_name())
        learning = Learning(config, Store(folder, config))
        running.callback(learning.close)
        shell = ArbiterNode(node, file, learning)
        operations = (learning.freeze, learning.resume, learning.save, learning.reset)
        running.enter_context(serving(node, {each.__name__: each for each in operations}))
        running.callback(shell.stop_outputs)
        shell.spin(should_stop)


def _refuse_parameters(node: Node, file: ConfigFile) -> None:
    """Ignored, `-p shadow:=true` would leave the arbiter in command of the robot."""
    for name in node.get_parameters_by_prefix(""):
        if name != "use_sim_time" and name.partition(".")[0] in Config.model_fields:
            raise MmlError(f"{name} is not read as a ROS parameter. Set it in {file.path}")


class ArbiterNode:
    def __init__(self, node: Node, file: ConfigFile, learning: Learning) -> None:
        self._node, self._learning = node, learning
        self._simulated = file.config.use_sim_time or node.get_parameter("use_sim_time").value
        node.set_parameters([Parameter("use_sim_time", value=False)])  # `SimulatedClock` reads it
        robot_clock = SimulatedClock(node) if self._simulated else None
        self._gate = Gate(file.config, time.monotonic, robot_clock, learning.advisers)
        self._wiring = Wiring(node, self._gate, self._stamp_now)
        self._status = Status(node.get_fully_qualified_name(), self._gate, learning, self._wiring)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._decisions = node.create_publisher(DiagnosticArray, "~/decisions", 100)
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for name, resource in self._gate.resources.items():
            grants = node.create_publisher(String, f"~/{name}/grant", latched)
            resource.on_decision = partial(self._announce, name, grants)
        self._logged: set[str] = set()

    def spin(self, should_stop: Callable[[], bool]) -> None:
        resumed, folder = ", ".join(self._learning.resumed), self._learning.store.folder
        state = f"Resumed {resumed} from {folder}" if resumed else f"Strategies go to {folder}"
        if self._gate.config.shadow:
            state = "In shadow mode: nothing is sent, learned or saved"
        self._node.get_logger().info(f"Arbitrating {', '.join(self._gate.resources)}. {state}")
        executor = EventsExecutor()
        executor.add_node(self._node)
        chores, next_chore = self._chores(), 0.0
        longest = SECONDS_BETWEEN_CLOCK_READINGS if self._simulated else SECONDS_BETWEEN_SURVEYS[0]
        try:
            while not should_stop():
                self._wiring.is_catching_up()
                if time.monotonic() >= next_chore:
                    next_chore = next(chores)
                wait = min(self._gate.update(), next_chore - time.monotonic(), longest)
                executor.spin_once(timeout_sec=max(wait, 1e-4))
        finally:
            executor.shutdown()

    def stop_outputs(self) -> None:
        for name, resource in self._gate.exclusive.items():
            resource.release()
            resource.reason = "the arbiter has shut down"
            resource.on_decision()
            self._wiring.outlets[name][""].flush(Duration(seconds=SECONDS_TO_DELIVER_STOP))

    def _chores(self) -> Iterator[float]:
        """Does a small piece of work for each step, and gives the time for the next."""
        next_survey, next_report = 0.0, time.monotonic() + self._simulated * SECONDS_FOR_DISCOVERY
        costs = deque([0.0], maxlen=SURVEYS_REMEMBERED)
        while True:
            if time.monotonic() >= next_survey:
                costs.append((yield from self._survey()))
                # By the cheapest, since a survey that connects something is dear only once.
                pause = clamp(min(costs) / SHARE_OF_CORE_FOR_SURVEYS, *SECONDS_BETWEEN_SURVEYS)
                next_survey = time.monotonic() + pause
            if time.monotonic() >= next_report:
                self._report()
                next_report = time.monotonic() + SECONDS_BETWEEN_REPORTS
            yield min(next_survey, next_report)

    def _survey(self) -> Generator[float, None, float]:
        """Returns its processor time."""
        spent, began = 0.0, time.thread_time()
        for topics, _ in enumerate(self._wiring.survey(), start=1):
            if topics % TOPICS_AT_A_TIME == 0:
                spent += time.thread_time() - began
                yield 0.0
                began = time.thread_time()
        return spent + time.thread_time() - began

    def _report(self) -> None:
        if self._diagnostics.get_subscription_count():
            self._diagnostics.publish(self._array(self._status.report()))
        status, parts = self._status, ["", *self._gate.resources]
        problems = {each for part in parts for each in status.errors(part) + status.warnings(part)}
        for problem in sorted(problems - self._logged):
            self._node.get_logger().warning(problem)
        self._logged = problems

    def _announce(self, name: str, grants: Publisher) -> None:
        grants.publish(String(data=self._gate.resources[name].holder or ""))
        if self._decisions.get_subscription_count():
            self._decisions.publish(self._array([self._status.decision(name)]))

    def _array(self, statuses: list[DiagnosticStatus]) -> DiagnosticArray:
        array = DiagnosticArray(status=statuses)
        array.header.stamp = self._stamp_now()
        return array

    def _stamp_now(self) -> Time:
        if self._simulated:
            return RosTime(nanoseconds=round(max(0.0, self._gate.latest_time) * 1e9)).to_msg()
        return self._node.get_clock().now().to_msg()
