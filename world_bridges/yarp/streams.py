"""The links that only listen: the name server, the camera and the encoders."""

import math
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import cv2
import numpy as np
import yarp

from mml_core.records import Pixels
from world_bridges.yarp.frames import BODY_BOARDS, head_joints
from world_bridges.yarp.link import Link, from_vector, require, time_of

SECONDS_OF_SILENCE = 2.0  # after which a port is connected anew
HEAD_JOINTS = 6


class NameServer(Link):
    """Open connections outlive it, but nothing that then fails could be reached again."""

    pause = 0.1

    def __init__(self) -> None:
        super().__init__("name server", "Start yarpserver, or find it with `yarp detect --write`")

    def connect(self, connection: ExitStack) -> None:
        """It opens no port: a restarted name server would hand out a number that is in use."""

    def work(self) -> bool:
        require(yarp.Network.exists(yarp.Network.getNameServerName(), True), "no answer")
        return True


class Stream(Link):
    port_type: Any
    carrier = "tcp"

    def connect(self, connection: ExitStack) -> None:
        require(yarp.Network.queryName(self.remote).isValid(), "no such port")
        self._port = self.port_type()
        require(self._port.open(self.local), "cannot open a port")
        connection.callback(self._port.close)
        require(yarp.Network.connect(self.remote, self.local, self.carrier), "cannot connect")
        self._heard_at = time.monotonic()

    def work(self) -> bool:
        message = self._port.read(False)
        if message is None:
            require(time.monotonic() - self._heard_at < SECONDS_OF_SILENCE, "it sends nothing")
            return False
        self._heard_at, stamp = time.monotonic(), yarp.Stamp()
        self._port.getEnvelope(stamp)  # leaves the stamp invalid if there is none
        self.received(message, time_of(stamp))
        return True

    @abstractmethod
    def received(self, message: Any, stamp: float) -> None: ...


class CameraStream(Stream):
    pause = 0.001
    port_type = yarp.BufferedPortImageRgb

    def __init__(self, remote: str, carrier: str, relay: Callable[[Pixels, float], None]) -> None:
        super().__init__(remote, "Start the camera and camCalib, or set `camera`")
        self.carrier, self._relay = carrier, relay
        self.latest: tuple[Pixels, float] | None = None

    def received(self, message: Any, stamp: float) -> None:
        width, height = message.width(), message.height()
        require(width and height, "its frames are empty")
        rgb = np.empty((height, width, 3), np.uint8)
        require(yarp_image(rgb).copy(message), "its frames are not RGB")
        self.latest = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), stamp
        self._relay(*self.latest)


def yarp_image(rgb: Pixels) -> Any:
    """Shares the array's memory. YARP would otherwise pad each row to 8 bytes."""
    image = yarp.ImageRgb()
    image.setQuantum(1)
    image.resize(rgb.shape[1], rgb.shape[0])  # or `copy` would move to memory of its own
    image.setExternal(rgb.data, rgb.shape[1], rgb.shape[0])
    return image


class HeadEncoders(Stream):
    pause = 0.02
    port_type = yarp.BufferedPortVector

    def __init__(self, remote: str) -> None:
        super().__init__(remote, "Start yarprobotinterface, or set `robot` or `encoders`")
        self.joints: dict[str, float] = {}

    def received(self, message: Any, stamp: float) -> None:
        degrees = from_vector(message)
        require(len(degrees) == HEAD_JOINTS and math.isfinite(sum(degrees)), "it is not a head")
        self.joints = head_joints(degrees)


class BodyEncoders(Stream):
    """They serve only to show the robot, so a board that is missing is no fault."""

    pause = 0.2
    port_type = yarp.BufferedPortVector

    def __init__(self, robot: str, board: str) -> None:
        super().__init__(f"{robot}/{board}/state:o", "")
        self.local += f"/{board}"
        self._names = BODY_BOARDS[board]
        self.joints: dict[str, float] = {}

    def received(self, message: Any, stamp: float) -> None:
        self.joints = dict(zip(self._names, map(math.radians, from_vector(message)), strict=False))
