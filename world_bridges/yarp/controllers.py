"""The links to iKinGazeCtrl and the Cartesian controller, in the iCub's root frame."""

import math
import sys
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import yarp

from mml_core.files import write_atomically
from mml_core.geometry import Lens, Vector
from world_bridges.robot.robot import STALE_SECONDS
from world_bridges.yarp.link import Link, from_vector, require, time_of, to_vector

# The Cartesian controller ignores a stop while its solver is at work, and then sets off.
SECONDS_OF_STOPS = 1.0
SECONDS_BETWEEN_SOLVER_CHECKS = 0.1
NECK_SECONDS, EYES_SECONDS = 0.75, 0.25  # the gaze controller's own defaults
TORSO_JOINTS, HAND_AXIS = 3, 9


class Access(Enum):
    READ = auto()
    STOP = auto()
    MOVE = auto()


class Move(NamedTuple):
    target: Vector
    axis_angle: Sequence[float] = ()  # the arm's alone, as is the time
    seconds: float = 0.0


class Pose(NamedTuple):
    time: float
    position: list[float]
    axis_angle: list[float]


class Controller(Link):
    """It does no more than its `access` allows, and leaves the controller as it found it."""

    pause = 0.02
    device: str
    rpc_suffix: str
    streams: Sequence[str]  # that the client subscribes to, and that we never read
    memo: Path | None = None  # holds the stored context's number, in case this process is killed

    def __init__(self, remote: str, remedy: str, access: Access) -> None:
        super().__init__(remote, remedy)
        self.poses: deque[Pose] = deque(maxlen=50)
        self._access = access
        # The latest alone, with its time. None is a stop.
        self._orders: deque[tuple[Move | None, float]] = deque(maxlen=1)
        self._stops_until = self._moved_at = -math.inf

    def move(self, move: Move) -> None:
        if self._access is Access.MOVE:
            self._orders.append((move, time.monotonic()))

    def stop(self) -> None:
        if self._access is not Access.READ:
            self._orders.append((None, time.monotonic()))
            self.wake()

    @abstractmethod
    def view(self, driver: Any) -> Any: ...

    @abstractmethod
    def configure(self) -> None: ...

    @abstractmethod
    def send(self, move: Move) -> bool: ...

    @abstractmethod
    def read(self, position: Any, axis_angle: Any, stamp: Any) -> bool: ...

    def watch(self) -> None:
        """Called in every round, and before anything is changed."""

    def connect(self, connection: ExitStack) -> None:
        require(yarp.Network.queryName(self.remote + self.rpc_suffix).isValid(), "no such port")
        options, driver = yarp.Property(), yarp.PolyDriver()
        settings = {"device": self.device, "remote": self.remote, "local": self.local}
        for key, value in {**settings, "carrier": "tcp"}.items():
            options.put(key, value)
        require(driver.open(options), "cannot connect")
        connection.callback(driver.close)
        self._leave_streams()
        self.control = self.view(driver)
        self.watch()
        if self._access is Access.MOVE:
            require(self.control.stopControl(), "it refused to stop")
            if self.memo and self.memo.exists():
                self._restore_inherited(int(self.memo.read_text()))
            context = self.control.storeContext()
            require(context >= 0, "it did not store its context")
            connection.callback(self._hand_back, context)
            if self.memo:
                connection.callback(self.memo.unlink, missing_ok=True)
                write_atomically(self.memo, str(context))
            require(self.control.setTrackingMode(False), "it refused its settings")
            self.configure()

    def work(self) -> bool:
        now = time.monotonic()
        if self._orders:
            move, ordered_at = self._orders.pop()
            if move is None:
                self._stops_until = now + SECONDS_OF_STOPS
            elif now - ordered_at < STALE_SECONDS:  # or it was meant for an earlier moment
                self._stops_until, self._moved_at = -math.inf, now
                require(self.send(move), "it refused a target")
        if now < self._stops_until:
            require(self.control.stopControl(), "it refused to stop")
        self.watch()
        position, axis_angle, stamp = yarp.Vector(), yarp.Vector(), yarp.Stamp()
        require(self.read(position, axis_angle, stamp), "no answer")
        pose = Pose(time_of(stamp), from_vector(position), from_vector(axis_angle))
        values = pose.position + pose.axis_angle
        require(len(values) == 7 and math.isfinite(sum(values)), "it gave no pose")
        # A controller that has lost its boards goes on answering, with its last reading.
        is_new = not self.poses or pose.time != self.poses[-1].time
        if is_new:
            self.poses.append(pose)
        return is_new

    def _leave_streams(self) -> None:
        """A controller waits for each reader of its events, and holds the lock that a stop needs.

        So while a subscribed process is suspended, the joints keep their speed and nobody else can
        stop them (`writeStrict` in `notifyEvent`, in both controllers of icub-main).
        """
        for name in self.streams:
            ports = f"{self.remote}/{name}:o", f"{self.local}/{name}:i"
            require(yarp.Network.disconnect(*ports), "cannot leave its streams")

    def _restore_inherited(self, context: int) -> None:
        """By the controller's own protocol, since its client takes only contexts that it stored."""
        call, answer = yarp.Bottle(), yarp.Bottle()
        call.fromString(f"[rest] {context}")
        port = yarp.Network.queryName(self.remote + self.rpc_suffix)
        if not (yarp.Network.write(port, call, answer) and answer.toString() == "[ack]"):
            print(f"{self.remote} did not restore its context", file=sys.stderr)

    def _hand_back(self, context: int) -> None:
        while stopped := self.control.stopControl():
            if time.monotonic() - self._moved_at > SECONDS_OF_STOPS:
                break
            time.sleep(self.pause)
        if not stopped:
            print(f"{self.remote} did not confirm its last stop", file=sys.stderr)
        if not self.control.restoreContext(context):
            print(f"{self.remote} did not restore its context", file=sys.stderr)


class Gaze(Controller):
    device, rpc_suffix = "gazecontrollerclient", "/rpc"
    streams = ("events", "x", "angles", "q")

    def __init__(self, remote: str, access: Access) -> None:
        super().__init__(remote, "Start iKinGazeCtrl, or set `gaze_controller`", access)
        self.lens: Lens | None = None

    def view(self, driver: Any) -> Any:
        control, info = driver.viewIGazeControl(), yarp.Bottle()
        require(control and control.getInfo(info), "no answer")
        matrix = info.find("camera_intrinsics_left").asList()
        require(matrix and matrix.size() == 12, "it has no calibration of the left camera")
        fx, cx, fy, cy = (matrix.get(index).asFloat64() for index in (0, 2, 5, 6))
        width, height = (info.find(f"camera_{size}_left").asInt32() for size in ("width", "height"))
        require(min(fx, fy, width, height) > 0, "it has no calibration of the left camera")
        self.lens = Lens(width, height, fx, fy, cx, cy)
        return control

    def configure(self) -> None:
        times_are_set = self.control.setEyesTrajTime(EYES_SECONDS) and self.control.setNeckTrajTime(
            NECK_SECONDS
        )
        require(times_are_set, "it refused its settings")

    def send(self, move: Move) -> bool:
        return self.control.lookAtFixationPointSync(to_vector(move.target))

    def read(self, position: Any, axis_angle: Any, stamp: Any) -> bool:
        return self.control.getLeftEyePose(position, axis_angle, stamp)


class Reach(Controller):
    """It stops the arm at once on its way to a pose of the solver's that `allows` refuses."""

    device, rpc_suffix = "cartesiancontrollerclient", "/rpc:i"
    streams = ("events", "state")

    def __init__(
        self, remote: str, access: Access, allows: Callable[[list[float], list[float]], bool]
    ) -> None:
        remedy = "Start the Cartesian controller and iKinCartesianSolver, or set `arm_controller`"
        super().__init__(remote, remedy, access)
        self._allows = allows
        self._goal: tuple[list[float], list[float]] | None = None
        self._solver_checked_at = -math.inf

    def view(self, driver: Any) -> Any:
        control = driver.viewICartesianControl()
        require(control, "it is no Cartesian controller")
        return control

    def watch(self) -> None:
        """Without its solver, the controller goes on taking targets and giving poses."""
        if time.monotonic() - self._solver_checked_at > SECONDS_BETWEEN_SOLVER_CHECKS:
            passed_on = self.control.getRestWeights(yarp.Vector())
            require(passed_on, "no answer from it, or from its solver")
            self._solver_checked_at = time.monotonic()
        if self._access is Access.MOVE:
            position, axis_angle = yarp.Vector(), yarp.Vector()
            require(self.control.getDesired(position, axis_angle, yarp.Vector()), "no answer")
            before, goal = self._goal, (from_vector(position), from_vector(axis_angle))
            self._goal, is_ours = goal, time.monotonic() - self._moved_at < 2 * SECONDS_OF_STOPS
            if is_ours and goal != before and not self._allows(*goal):
                require(self.control.stopControl(), "it refused to stop")
                print("The arm stays: the solver found no pose with the palm down", file=sys.stderr)

    def configure(self) -> None:
        """The torso stays still: it would carry the head along, and lean on the table."""
        without_torso = to_vector([0] * TORSO_JOINTS)
        require(self.control.setDOF(without_torso, yarp.Vector()), "it refused its settings")
        require(self.control.setPosePriority("position"), "it refused its settings")

    def send(self, move: Move) -> bool:
        """Not the Sync call, which waits for the solver: no stop could be sent meanwhile."""
        position, axis_angle = to_vector(move.target), to_vector(move.axis_angle)
        return self.control.goToPose(position, axis_angle, move.seconds)

    def read(self, position: Any, axis_angle: Any, stamp: Any) -> bool:
        """Asked for by its axis. The streamed pose is all zeros until its first message."""
        return self.control.getPose(HAND_AXIS, position, axis_angle, stamp)
