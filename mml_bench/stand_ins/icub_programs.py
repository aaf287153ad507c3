"""The programs that an iCub runs, on control boards that have no motors behind them."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import yarp

from mml_core.errors import MmlError
from world_bridges.yarp.link import start_yarp, to_vector

ROBOT = "/icubSim"
CONTEXT = "gazeboCartesianControl"  # icub-main's own settings for a simulated iCub
GAZE = "iKinGazeCtrl.ini"
NAME_SERVER_PORT = 10000  # free, in a network namespace of our own
SECONDS_TO_START = 90


class Board(NamedTuple):
    """In degrees, within the limits of the model."""

    lowest: tuple[float, ...]
    highest: tuple[float, ...]
    start: tuple[float, ...]

    def xml(self, name: str) -> str:
        lowest, highest = (" ".join(map(str, limits)) for limits in self[:2])
        return f"""
          <device name="{name}" type="fakeMotionControl">
            <group name="GENERAL"><param name="Joints">{len(self.start)}</param></group>
            <group name="LIMITS">
              <param name="Min">({lowest})</param><param name="Max">({highest})</param>
            </group>
          </device>
          <device name="{name}_server" type="controlBoard_nws_yarp">
            <param name="name">{ROBOT}/{name}</param><param name="period">0.01</param>
            <action phase="startup" level="5" type="attach">
              <param name="device">{name}</param>
            </action>
          </device>"""


ARM = Board(
    (-94, 1, -36, 16, -59, -79, -19), (9, 159, 79, 105, 59, 24, 24), (-25, 35, 0, 85, 40, 0, 0)
)
BOARDS = {
    "torso": Board((-50, -30, -20), (50, 30, 70), (0, 0, 0)),
    "head": Board((-38, -18, -48, -28, -28, 0), (20, 18, 48, 28, 28, 45), (0, 0, 0, 0, 0, 5)),
    "left_arm": ARM,
    "right_arm": ARM,
}


def _remote_board(name: str) -> str:
    return f"""
      <device name="{name}" type="remote_controlboard">
        <param name="remote">{ROBOT}/{name}</param><param name="local">/cartesian/{name}</param>
      </device>"""


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + SECONDS_TO_START
    while not condition():
        if time.monotonic() > deadline:
            raise MmlError(f"The stand-in's {what} did not start within {SECONDS_TO_START} s")
        time.sleep(0.05)


def open_board(name: str) -> Any:
    options, driver = yarp.Property(), yarp.PolyDriver()
    options.fromString(
        f"(device remote_controlboard) (remote {ROBOT}/{name}) (local /stand_in/{name})"
    )
    if not driver.open(options):
        raise MmlError(f"The stand-in's board {name} did not open")
    return driver


class Programs:
    """`processes` holds them by name. Each dies with this process."""

    def __init__(self, arm: str) -> None:
        self._arm, self._boards = arm, ("torso", "head", arm)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._temporary = tempfile.TemporaryDirectory(prefix="mml_yarp_")
        self._folder = Path(self._temporary.name)
        namespace = f"/mml_{secrets.token_hex(4)}"
        address = f"127.0.0.1 {NAME_SERVER_PORT} yarp\n"
        (self._folder / f"{namespace.replace('/', '_')}.conf").write_text(address)
        homes = dict.fromkeys(("YARP_CONFIG_HOME", "YARP_DATA_HOME"), str(self._folder))
        os.environ.update(homes, YARP_NAMESPACE=namespace)
        start_yarp()

    def start_name_server(self) -> None:
        address = ["--ip", "127.0.0.1", "--socket", str(NAME_SERVER_PORT)]
        self._start("name server", "yarpserver", *address, "--silent")
        self._wait_for_port(yarp.Network.getNameServerName())

    def start_boards(self, attempts: int = 3) -> None:
        """On a busy machine yarprobotinterface now and then crashes while it sets them up."""
        self._start_devices("boards", "".join(BOARDS[name].xml(name) for name in self._boards))
        try:
            for name in self._boards:
                self._wait_for_port(f"{ROBOT}/{name}/stateExt:o")
        except MmlError:
            if attempts == 1 or self.processes["boards"].poll() is None:
                raise
            self.start_boards(attempts - 1)

    def start_gaze_controller(self) -> None:
        self._start("gaze controller", "iKinGazeCtrl", "--context", CONTEXT, "--from", GAZE)

    def start_arm_controller(self) -> None:
        """With its solver: neither takes up with a new one of the other."""
        arm = self._arm
        file = Path(sys.prefix, "share/iCub/contexts", CONTEXT, f"cartesian/{arm}_cartesian.xml")
        controller = ElementTree.tostring(ElementTree.parse(file).findall("device")[0], "unicode")
        self._start("solver", "iKinCartesianSolver", "--context", CONTEXT, "--part", arm)
        self._start_devices(
            "arm controller", _remote_board("torso") + _remote_board(arm) + controller
        )

    def wait_for_controllers(self) -> None:
        self._wait_for_port("/iKinGazeCtrl/rpc")
        self._wait_for_port(f"{ROBOT}/cartesianController/{self._arm}/rpc:i")

    def close(self) -> None:
        for process in self.processes.values():
            process.kill()
            process.wait()
        self._temporary.cleanup()

    def _start_devices(self, name: str, devices: str) -> None:
        file = self._folder / f"{name.replace(' ', '_')}.xml"
        file.write_text(
            '<?xml version="1.0"?>\n<!DOCTYPE robot PUBLIC "-//YARP//DTD yarprobotinterface 3.0'
            '//EN" "http://www.yarp.it/DTD/yarprobotinterfaceV3.0.dtd">\n'
            f'<robot name="{ROBOT[1:]}" portprefix="/{file.stem}" build="0">'
            f"<devices>{devices}</devices></robot>"
        )
        self._start(name, "yarprobotinterface", "--config", str(file))

    def _start(self, name: str, program: str, *arguments: str) -> None:
        if earlier := self.processes.get(name):
            earlier.kill()
            earlier.wait()
        path = Path(sys.prefix, "bin", program)
        with (self._folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", path, *arguments],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_for_port(self, port: str) -> None:
        def is_there() -> bool:
            for name, process in self.processes.items():
                if process.poll() is not None:
                    said = (self._folder / f"{name}.log").read_text(errors="replace").splitlines()
                    raise MmlError(f"The stand-in's {name} stopped: {''.join(said[-1:])}")
            return yarp.Network.exists(port, True)

        wait_for(is_there, port)


def take_start_pose(driver: Any, board: Board) -> None:
    """The boards keep a target for each mode, and jump to it when their mode changes."""
    for mode, send in (
        (yarp.VOCAB_CM_POSITION, driver.viewIPositionControl().positionMove),
        (yarp.VOCAB_CM_POSITION_DIRECT, driver.viewIPositionDirect().setPositions),
    ):
        for joint in range(len(board.start)):
            driver.viewIControlMode().setControlMode(joint, mode)
        targets = to_vector(board.start)
        send(targets.data())
        time.sleep(0.1)
