"""The links to iKinGazeCtrl and the Cartesian controller, in the iCub's root frame."""

import math
import sys
from abc import abstractmethod
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import yarp

from mml_core.geometry import Lens, Vector
from world_bridges.yarp.link import Link, from_vector, require, time_of, to_vector

STOP_ROUNDS = 5  # a solver may still deliver a target just after the first stop
NECK_SECONDS, EYES_SECONDS = 0.75, 0.25  # the gaze controller's own defaults
TORSO_JOINTS, HAND_AXIS = 3, 9


class Move(NamedTuple):
    target: Vector
    axis_angle: Sequence[float] = ()  # the arm's alone, as is the time
    seconds: float = 0.0


class Pose(NamedTuple):
    time: float
    position: list[float]
    axis_angle: list[float]


class Controller(Link):
    """Unless it `may_move`, it only reads. Otherwise it leaves the controller as it found it."""

    pause = 0.02
    device: str
    rpc_suffix: str

    def __init__(self, remote: str, remedy: str, may_move: bool) -> None:
        super().__init__(remote, remedy)
        self.poses: deque[Pose] = deque(maxlen=50)
        self._may_move = may_move
        self._orders: deque[Move | None] = deque(maxlen=1)  # the latest alone; None is a stop
        self._stops_owed = 0

    def move(self, move: Move) -> None:
        self._orders.append(move)

    def stop(self) -> None:
        self._orders.append(None)

    @abstractmethod
    def view(self, driver: Any) -> Any: ...

    @abstractmethod
    def configure(self) -> None: ...

    @abstractmethod
    def send(self, move: Move) -> bool: ...

    @abstractmethod
    def read(self, position: Any, axis_angle: Any, stamp: Any) -> bool: ...

    def connect(self, connection: ExitStack) -> None:
        require(yarp.Network.queryName(self.remote + self.rpc_suffix).isValid(), "no such port")
        options, driver = yarp.Property(), yarp.PolyDriver()
        settings = {"device": self.device, "remote": self.remote, "local": self.local}
        for key, value in {**settings, "carrier": "tcp"}.items():
            options.put(key, value)
        require(driver.open(options), "cannot connect")
        connection.callback(driver.close)
        self.control = self.view(driver)
        self._orders.clear()  # they were meant for an earlier moment
        if self._may_move:
            require(self.control.stopControl(), "it refused to stop")
            context = self.control.storeContext()
            require(context >= 0, "it did not store its context")
            connection.callback(self._hand_back, context)
            require(self.control.setTrackingMode(False), "it refused its settings")
            self.configure()

    def work(self) -> bool:
        if self._orders and self._may_move:
            move = self._orders.pop()
            self._stops_owed = 0 if move else STOP_ROUNDS
            require(move is None or self.send(move), "it refused a target")
        if self._stops_owed:
            self._stops_owed -= 1
            require(self.control.stopControl(), "it refused to stop")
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

    def _hand_back(self, context: int) -> None:
        for _ in range(STOP_ROUNDS):
            if not self.control.stopControl():
                print(f"{self.remote} did not confirm its last stop", file=sys.stderr)
                break
            yarp.delay(self.pause)
        if not self.control.restoreContext(context):
            print(f"{self.remote} did not restore its context", file=sys.stderr)


class Gaze(Controller):
    device, rpc_suffix = "gazecontrollerclient", "/rpc"

    def __init__(self, remote: str, may_move: bool) -> None:
        super().__init__(remote, "Start iKinGazeCtrl, or set `gaze_controller`", may_move)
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
    device, rpc_suffix = "cartesiancontrollerclient", "/rpc:i"

    def __init__(self, remote: str, may_move: bool) -> None:
        remedy = "Start the Cartesian controller and iKinCartesianSolver, or set `arm_controller`"
        super().__init__(remote, remedy, may_move)

    def view(self, driver: Any) -> Any:
        control = driver.viewICartesianControl()
        require(control, "it is no Cartesian controller")
        return control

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
