"""The arbiter as a ROS 2 node."""

import shlex
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from functools import partial

from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.time import Time as RosTime

from mml_core.errors import MmlError
from mml_core.geometry import clamp
from mml_core.saved_locks import SavedLocks
from mml_manager.gate.background import SWITCH_INTERVAL
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.learning import Learning
from mml_manager.gate.loading import ConfigFile
from mml_manager.gate.probes import with_room_for_probes
from mml_manager.gate.recorder import Recorder
from mml_manager.gate.store import Store, default_folder, home_folder
from mml_manager.learners.base import OTHER_TASKS
from mml_manager.node.helpers import SimulatedClock, serving
from mml_manager.node.inspection import Inspection
from mml_manager.node.parameters import Parameters
from mml_manager.node.recording import Record, Recording, probing
from mml_manager.node.reporting import Reporter
from mml_manager.node.signals import Signals
from mml_manager.node.status import Status
from mml_manager.node.wiring import SECONDS_FOR_DISCOVERY, Wiring
from mml_ros.log.reader import FOLDER_IN_STATE_DIR
from mml_ros.network import make_room_for_large_frames
from mml_ros.spinning import ros_context

SECONDS_BETWEEN_SURVEYS = 0.25, 3.0  # the least and the most
SHARE_OF_CORE_FOR_SURVEYS = 0.01
SURVEYS_REMEMBERED = 8
TOPICS_AT_A_TIME = 8
SECONDS_BETWEEN_CLOCK_READINGS = 0.02
SECONDS_TO_DELIVER_STOP = 0.5


def arbitrate(
    file: ConfigFile, should_stop: Callable[[], bool], record: Record | None = None
) -> None:
    make_room_for_large_frames()
    sys.setswitchinterval(SWITCH_INTERVAL)
    with ExitStack() as running:
        try:
            running.enter_context(ros_context(file.ros_arguments))
        except RuntimeError as error:
            raise MmlError(f"ROS does not start: {error}") from error
        node, config = Node(file.node, namespace=file.namespace), file.config
        running.callback(node.destroy_node)
        folder = config.state_dir or default_folder(file.path, node.get_fully_qualified_name())
        learning = Learning(config, Store(folder, config))
        running.callback(learning.close)
        # A lock belongs to its topic, so it must outlive a move of the file too.
        graph_folder = home_folder() / f"domain-{node.context.get_domain_id()}"
        saved_locks = SavedLocks(config.state_dir or graph_folder, read_only=config.shadow)
        running.callback(saved_locks.close)
        for note in learning.store.notes:
            node.get_logger().warning(note)
        shell = ArbiterNode(node, config, learning, saved_locks, record)
        running.callback(shell.close)
        running.enter_context(serving(node, learning))
        signals = Signals()
        running.enter_context(signals.handled())
        running.callback(shell.stop_outputs, "the arbiter has shut down")
        shell.spin(should_stop, signals)


class ArbiterNode:
    """Runs a gate between its topics, on one thread."""

    def __init__(
        self,
        node: Node,
        config: Config,
        learning: Learning,
        saved_locks: SavedLocks,
        record: Record | None,
    ) -> None:
        self._node, self._learning = node, learning
        self._simulated = config.use_sim_time
        robot_clock = SimulatedClock(node) if self._simulated else None
        gate = partial(Gate, clock=time.monotonic, robot_clock=robot_clock)
        if record and not config.shadow:
            roomy = with_room_for_probes(config, record.factor)
            self._gate = gate(roomy, advisers=probing(config, learning.advisers))
        else:
            self._gate = gate(config, advisers=learning.advisers, comparison=learning.comparison)
        Parameters(node, self._gate)
        for adviser in learning.advisers.values():  # saved tasks count towards the limit
            for task in adviser.arbiter.learner.tasks().keys() - {OTHER_TASKS}:
                self._gate.task_count.add(task)
        self._wiring = Wiring(node, self._gate, self._stamp_now, saved_locks)
        for name, resource in self._gate.exclusive.items():
            resource.run_times = learning.advisers[name].arbiter.run_times
            if learning.store.was_abandoned and name in self._wiring.actions:
                self._wiring.actions[name].owes_cancels = True
            elif learning.store.was_abandoned:
                self._wiring.outlets[name][""].owe(resource.stop)
        self._executor = EventsExecutor()
        self._executor.add_node(node)
        folder = learning.store.folder / FOLDER_IN_STATE_DIR
        is_logged = config.log and not config.shadow
        full_name = node.get_fully_qualified_name()
        self._recorder = Recorder(self._gate, folder if is_logged else None, full_name, live=True)
        inlets = self._wiring.inlet_of
        self._recording = (
            Recording(node, self._gate, config, inlets, record.folder) if record else None
        )
        inspection = Inspection(node, self._gate, self._wiring, self._recording)
        status = Status(
            full_name,
            self._gate,
            learning,
            inspection.problems,
            self._wiring.cores.values,
            self._recorder,
        )
        self._reporter = Reporter(node, status, self._stamp_now)
        self._reporter.announce_decisions(self._gate)

    def spin(self, should_stop: Callable[[], bool], signals: Signals) -> None:
        self._node.get_logger().info(self._greeting())
        if self._recording:
            self._node.get_logger().info(self._recording.greeting())
        chores, next_chore = self._chores(), 0.0
        longest = SECONDS_BETWEEN_CLOCK_READINGS if self._simulated else SECONDS_BETWEEN_SURVEYS[0]
        while not (should_stop() or signals.quit_asked):
            if signals.suspend_asked:
                self._suspend(signals)
            if self._simulated:
                self._wiring.standstill.update()
            self._wiring.is_catching_up()
            if time.monotonic() >= next_chore:
                next_chore = next(chores)
            wait = self._wiring.updates.seconds_to_wait()
            wait = min(wait, next_chore - time.monotonic(), longest)
            self._executor.spin_once(timeout_sec=max(wait, 1e-4))

    def close(self) -> None:
        self._executor.shutdown()
        self._wiring.tracking.close()
        self._recorder.close()
        if self._recording:
            self._recording.close()

    def stop_outputs(self, reason: str) -> None:
        self._wiring.is_stopped = True
        for actions in self._wiring.actions.values():
            actions.close(reason)
        for resource in self._gate.exclusive.values():
            resource.clear(reason)
            resource.on_decision()
        for name in self._gate.exclusive.keys() - self._gate.goals.keys():
            self._wiring.outlets[name][""].flush(Duration(seconds=SECONDS_TO_DELIVER_STOP))
        for actions in self._wiring.actions.values():
            actions.wind_down(lambda: self._executor.spin_once(timeout_sec=0.02))

    def _suspend(self, signals: Signals) -> None:
        self.stop_outputs("the arbiter is suspended")
        signals.suspend()
        self._wiring.is_stopped = False
        for actions in self._wiring.actions.values():
            actions.reopen()
        self._wiring.drop_queued_commands()
        for resource in self._gate.exclusive.values():
            resource.restart_clock()  # it forgets the commands from before

    def _greeting(self) -> str:
        learning, folder = self._learning, self._learning.store.folder
        sentences = [f"Arbitrating {', '.join(self._gate.resources)}"]
        if learning.resumed:
            sentences.append(f"Resumed {', '.join(learning.resumed)} from {folder}")
        others = {n: k for n, k in self._gate.config.resources.items() if n not in learning.resumed}
        sentences += [f"{n} starts from {k.strategy}" for n, k in others.items() if k.strategy]
        if self._gate.config.shadow:
            return ". ".join([*sentences, "In shadow mode: nothing is sent, learned or saved"])
        if new := [name for name, keys in others.items() if not keys.strategy]:
            sentences.append(
                f"No strategy is saved for {', '.join(new)} in {folder}. If the file was moved or "
                "copied, set its state_dir to the earlier folder to go on from there"
            )
        if learning.frozen:
            sentences.append(f"Learning is frozen until {self._node.get_name()}/resume is called")
        if writer := self._recorder.writer:
            sentences.append(f"To see what it has done: mml report {shlex.quote(str(writer.path))}")
        return ". ".join(sentences)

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
                self._wiring.cores.follow_load()
                next_report = self._reporter.update()
            yield min(next_survey, next_report)

    def _survey(self) -> Generator[float, None, float]:
        """Returns its processor time."""
        spent, began = 0.0, time.thread_time()
        for topics, _ in enumerate(self._wiring.survey(), start=1):
            if topics % TOPICS_AT_A_TIME == 0:
                spent += time.thread_time() - began
                yield 0.0
                began = time.thread_time()
        if self._recording:
            self._recording.follow_graph()
        return spent + time.thread_time() - began

    def _stamp_now(self) -> Time:
        if self._simulated:
            return RosTime(nanoseconds=round(max(0.0, self._gate.latest_time) * 1e9)).to_msg()
        return self._node.get_clock().now().to_msg()
