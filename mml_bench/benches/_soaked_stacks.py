"""The stacks that have a process for each node, as `mml bench soak` runs them."""

import signal
import sys
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, Twist
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from mml_analysis.tables import read_epochs
from mml_bench.benches._soaking import Stack, Witness
from mml_bench.benches.actions import HEAD_NODES, head_file
from mml_bringup.scenarios import graph_of
from mml_bringup.scenarios.navigation import Parameters, arena_setup
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.files import shared_file
from mml_core.records import STEP_SECONDS, Drive
from mml_core.supervisor import MML, Process
from mml_ros.codecs import CameraCodec, FrameCodec, OdometryCodec, to_stamp
from mml_ros.log.reader import Log
from mml_ros.log.records import Break
from world_bridges.arena import CAMERA_HEIGHT, Arena
from world_bridges.embedded.rover_world import EmbeddedRover
from world_bridges.robot.conductor import State
from world_bridges.robot.node import ARM, NAMESPACE, STATUS, STATUS_QOS
from world_bridges.robot.robot import GUARD

EXAMPLE, VIDEO_EXAMPLE = shared_file("examples/pan_tilt"), shared_file("examples/video")
ENDLESS = ("--epochs", 10**9)
CTRL_C_EXIT = 130


def _exit_code(witness: Witness, process: Process, number: int | None = None) -> int | None:
    if number:
        process.send_signal(number)
    witness.until(lambda: process.poll() is not None)
    return process.poll()


def _kill_node(run: Process, name: str) -> None:
    (node,) = (child for child in psutil.Process(run.pid).children() if child.name() == name)
    node.kill()


def _node_names(scenario: str, **more: Any) -> list[str]:
    return [node.name for node in graph_of(Settings(scenario=scenario, **more))]


class Arbitrating(Stack):
    """`mml arbitrate` before the pan-tilt example. It works when all three modules get through.

    The task changes all the time, and `sounds` is on in one task only. Every third name is new.
    """

    MODULES: Sequence[str] = ("faces", "sounds", "explore")
    SIGNS_OF_WORK: Sequence[str] = (*MODULES, "output")
    STRATEGY = "gaze.json"
    SECONDS_DEAD = 2.0
    SECONDS_OF_A_TASK = 2.0
    victims: Sequence[str] = (*MODULES, "arbiter", "head")
    seconds_between_kills = 15.0

    def __init__(self, witness: Witness, seed: int) -> None:
        config = yaml.safe_load((EXAMPLE / "arbiter.yaml").read_text())
        keys = config["arbiter"]["ros__parameters"]
        keys["task"], modules = {"topic": "/task"}, keys["resources"]["gaze"]["modules"]
        for name in self.MODULES:
            modules[name]["max_wait"] = 3.0
        modules["sounds"] |= {"enabled": False, "tasks": {"listen": {"enabled": True}}}
        modules["explore"]["tasks"] = {"search": {"max_wait": 2.0, "importance": 3.0}}
        (witness.folder / "arbiter.yaml").write_text(yaml.safe_dump(config))
        self._commands: dict[str, tuple[object, ...]] = {
            "head": (sys.executable, EXAMPLE / "head.py"),
            **{name: (sys.executable, EXAMPLE / "requester.py", name) for name in self.MODULES},
            "arbiter": (*MML, "arbitrate", "arbiter.yaml"),
        }
        self._witness, self._running = witness, witness.processes.running
        self._heard: Counter[str] = Counter()
        subscribe: Any = witness.node.create_subscription
        count = self._heard.update
        subscribe(String, "/arbiter/gaze/grant", lambda grant: count([grant.data]), 10)
        subscribe(PointStamped, "/look_at", lambda _: count(["output"]), 10)
        tasks = (task for goal in range(10**9) for task in ("listen", "search", f"goal {goal}"))
        tell = witness.node.create_publisher(String, "/task", 10).publish
        witness.node.create_timer(self.SECONDS_OF_A_TASK, lambda: tell(String(data=next(tasks))))

    def start(self) -> bool:
        for name, command in self._commands.items():
            if name not in self._running:
                self._witness.processes.start(name, command)
        self._heard.clear()
        return self._witness.until(lambda: all(self._heard[n] for n in self.SIGNS_OF_WORK))

    def survives(self, victim: str) -> bool:
        _exit_code(self._witness, self._running.pop(victim), signal.SIGKILL)
        self._witness.wait(self.SECONDS_DEAD)
        return self.start()

    def stop(self) -> bool:
        codes = [_exit_code(self._witness, each, signal.SIGINT) for each in self._running.values()]
        saved = next(self._witness.folder.rglob(self.STRATEGY), None)
        return None not in codes and saved is not None and self._has_whole_log(saved.parent)

    def _has_whole_log(self, state_dir: Path) -> bool:
        """One unbroken run of records for each start of the arbiter, however that ended."""
        log = Log(state_dir)
        runs = [each.run for each in log.lessons() if isinstance(each, Break)]
        return 0 < len(runs) == len(set(runs)) and not log.problems


class SharingAnAction(Arbitrating):
    """The same before an action server. It works when a goal of each client has succeeded.

    The clients wait without a time limit. So they are restarted with an arbiter that was killed,
    since ROS never answers what a dead server was asked.
    """

    STRATEGY = "head.json"
    victims: Sequence[str] = ("faces", "arbiter", "head", "explore", "sounds")

    def __init__(self, witness: Witness, seed: int) -> None:
        from mml_bench.benches._head_nodes import SUCCESSES

        (witness.folder / "arbiter.yaml").write_text(head_file())
        self._commands = {
            "head": (*HEAD_NODES, "head", "/look"),
            **{name: (*HEAD_NODES, "client", name) for name in self.MODULES},
            "arbiter": (*MML, "arbitrate", "arbiter.yaml"),
        }
        self._witness, self._running = witness, witness.processes.running
        self._heard = Counter()
        witness.node.create_subscription(String, SUCCESSES, self._count_success, 10)

    def _count_success(self, client: Any) -> None:
        self._heard.update([client.data, "output"])

    def survives(self, victim: str) -> bool:
        for name in self.MODULES if victim == "arbiter" else ():
            _exit_code(self._witness, self._running.pop(name), signal.SIGKILL)
        return super().survives(victim)


class Tracking(Arbitrating):
    """The video example. It works when each detector answers, and each tracked topic goes on."""

    MODULES = ("far", "mid", "near", "faces")
    SIGNS_OF_WORK = tuple(f"/{n}/{topic}" for n in MODULES for topic in ("detections", "tracked"))
    STRATEGY = "cpu.json"
    victims: Sequence[str] = ("far", "arbiter", "camera", "mid", "near", "faces")

    def __init__(self, witness: Witness, seed: int) -> None:
        (witness.folder / "arbiter.yaml").write_text((VIDEO_EXAMPLE / "arbiter.yaml").read_text())
        detector = sys.executable, VIDEO_EXAMPLE / "detector.py"
        self._commands = {
            "camera": (sys.executable, VIDEO_EXAMPLE / "camera.py"),
            **{name: (*detector, name) for name in self.MODULES},
            "arbiter": (*MML, "arbitrate", "arbiter.yaml"),
        }
        self._witness, self._running = witness, witness.processes.running
        self._heard = Counter()
        for topic in self.SIGNS_OF_WORK:
            witness.node.create_subscription(MarkerArray, topic, partial(self._count, topic), 10)

    def _count(self, topic: str, _message: MarkerArray) -> None:
        self._heard[topic] += 1


class Supervised(Stack):
    """Navigation in real time, on a base that is the embedded rover. It works when it drives."""

    PERIOD = 0.1
    COMMAND_LIFETIME = 0.25
    STEPS_TO_SEE = 3
    seconds_between_kills = 20.0

    def __init__(self, witness: Witness, seed: int) -> None:
        *restarted, _journal = _node_names("navigation", out=witness.folder, record=True)
        self.victims = [*restarted, GUARD]
        self._witness, node = witness, witness.node
        self._rover = EmbeddedRover(Arena(arena_setup(Parameters.model_validate({})), seed))
        self._rover.reset()
        self._twist, self._driven_at = Twist(), 0.0
        self._state, self._stops, self._steps = "", 0, 0
        self._senses = [
            (sense, codec().encode, node.create_publisher(kind, name, 10))
            for sense, codec, kind, name in (
                (topics.ODOMETRY, OdometryCodec, Odometry, "/odom"),
                (topics.CAMERA, CameraCodec, CameraInfo, "/camera/camera_info"),
                (topics.FRAME, FrameCodec, Image, "/camera/image_raw"),
            )
        ]
        self._arm = node.create_client(Trigger, f"{NAMESPACE}/{ARM}")
        node.create_subscription(Twist, "/cmd_vel", self._keep_command, 1)
        node.create_subscription(String, f"{NAMESPACE}/grant", self._count_step, 10)
        node.create_subscription(DiagnosticArray, f"{NAMESPACE}/{STATUS}", self._note, STATUS_QOS)
        node.create_timer(self.PERIOD, self._advance)
        node.create_timer(1.0, self._operate)

    def start(self) -> bool:
        robot = {"camera_position": [0, 0, CAMERA_HEIGHT], "camera_tilt_degrees": 35}
        robot["floor_is_clear"] = True
        (self._witness.folder / "robot.yaml").write_text(yaml.safe_dump(robot))
        on_base = ("--world", "base", "--robot", "robot.yaml", "--enable-motion", "--record")
        run = (*MML, "run", "navigation", "--out", "out", *ENDLESS, *on_base)
        self._run = self._witness.processes.start("run", run)
        return self._drives()

    def survives(self, victim: str) -> bool:
        if self._run.poll() is not None or not self._drives():
            return False
        stops = self._stops
        _kill_node(self._run, victim)
        return self._witness.until(lambda: self._stops > stops) and self._drives()

    def stop(self) -> bool:
        return _exit_code(self._witness, self._run, signal.SIGINT) == CTRL_C_EXIT

    def _drives(self) -> bool:
        since = time.monotonic()
        return self._witness.until(
            lambda: self._steps >= self.STEPS_TO_SEE and self._driven_at > since
        )

    def _keep_command(self, twist: Twist) -> None:
        self._twist = twist
        if twist != Twist():
            self._driven_at = time.monotonic()

    def _count_step(self, _grant: Any) -> None:
        self._steps += self._state == State.RUNNING

    def _note(self, report: DiagnosticArray) -> None:
        self._state = report.status[0].name
        if self._state == State.STOPPED:
            self._stops, self._steps = self._stops + 1, 0
        elif self._state == State.WAITING:
            self._rover.reset()

    def _operate(self) -> None:
        if self._state in (State.STOPPED, State.WAITING) and self._arm.service_is_ready():
            self._arm.call_async(Trigger.Request())

    def _advance(self) -> None:
        obeyed = time.monotonic() - self._driven_at < self.COMMAND_LIFETIME
        share = obeyed * self.PERIOD / STEP_SECONDS
        drive = Drive(share * self._twist.linear.x, share * self._twist.angular.z)
        senses, stamp = self._rover.step({topics.DRIVE: drive}), to_stamp(time.time())
        for sense, encode, publisher in self._senses:
            publisher.publish(encode(senses[sense], stamp)[0])


class LockStep(Stack):
    """A simulation ends when a node dies, and a new run goes on from the strategy that it kept.

    It runs as fast as it can, so between kills it rests. `mml` itself is a victim too.
    """

    seconds_between_kills = 100.0

    def __init__(self, witness: Witness, seed: int) -> None:
        self.victims = ["mml", "mml", *reversed(_node_names("reaching", out=witness.folder))]
        self._witness, self._seed = witness, seed
        self._runs = 0
        self._resume: tuple[object, ...] = ()

    def start(self) -> bool:
        return True

    def survives(self, victim: str) -> bool:
        run, out = self._running()
        if run is None:
            return False
        if victim == "mml":
            _exit_code(self._witness, run, signal.SIGKILL)
            return self._witness.until(lambda: not self._witness.alive())
        _kill_node(run, victim)
        failed = _exit_code(self._witness, run) == 1
        if (out / "strategy.json").is_file():
            self._resume = ("--strategy", out / "strategy.json")
        named = self._witness.log.read_text().rpartition("Node '")[2].startswith(f"{victim}' died")
        return failed and named and (out / "report.html").is_file() and not self._witness.alive()

    def stop(self) -> bool:
        run, _ = self._running()
        return run is not None and _exit_code(self._witness, run, signal.SIGINT) == CTRL_C_EXIT

    def _running(self) -> tuple[Process | None, Path]:
        self._runs += 1
        out = self._witness.folder / f"run-{self._runs}"
        options = ("--runner", "processes", "--seed", self._seed, "--out", out, *ENDLESS)
        run = self._witness.processes.start(
            "run", [*MML, "run", "reaching", *options, *self._resume]
        )
        epochs = out / "epochs.csv"
        has_epochs = self._witness.until(lambda: epochs.is_file() and read_epochs(epochs))
        self._witness.census()
        return run if has_epochs else None, out


STACKS: dict[str, type[Stack]] = {
    "arbitrate": Arbitrating,
    "actions": SharingAnAction,
    "tracking": Tracking,
    "supervised": Supervised,
    "lock-step": LockStep,
}
