"""The interface to a real robot, and the settings that every robot has."""

import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import cv2
from pydantic import Field

from mml_core.geometry import Lens
from mml_core.graph import Carries, Topic
from mml_core.models import Strict
from mml_core.records import Pixels
from world_bridges.world import Signals

NAMESPACE = "/mml"
WORLD, GUARD = "world", "guard"  # the nodes that can stop a robot
CONNECTING_WORLD = "world (connecting)"  # its heartbeat while nodes that start hold each other up
VERDICT = Topic("verdict", Carries.TEXT)  # an outcome that an operator or a bumper has decided
STALE_SECONDS = 0.3  # leaves the rest of half a second to stop in
OLDEST_FRAME = 0.5  # seconds

Hue = Annotated[float, Field(ge=0, lt=360)]


class RobotSettings(Strict):
    step_seconds: float = Field(1.0, ge=0.5, le=10)
    seconds_to_connect: float = Field(60.0, gt=0, le=3600)
    image_width: int = Field(320, ge=16, le=4096)  # wider frames are scaled down
    colours: dict[Literal["red", "green", "blue"], Hue] = {}  # from `mml calibrate`
    judge: Literal["senses", "operator"] = "senses"


class Finding(NamedTuple):
    subject: str
    text: str
    ok: bool
    for_motion: bool = False  # whether a robot that only watches can do without it
    rate: float | None = None  # of a stream, in Hz


class Listener(Protocol):
    """Subscribes to topics of other people's nodes, whatever QoS they publish with."""

    def listen(
        self, topic: str, types: Sequence[str], callback: Callable[[Any], None], latched: bool
    ) -> None: ...

    def problem_of(self, topic: str) -> str | None: ...


class Brake(ABC):
    """A second way to stop a robot, for a process other than the one that drives it."""

    @abstractmethod
    def problem(self) -> str | None:
        """Why it could not stop the robot now."""

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class Robot(ABC):
    """No method but `close` may block: the thread that calls them is also the one that stops."""

    may_move = True
    needs_operator: bool  # between epochs; otherwise it goes home and on by itself

    @abstractmethod
    def findings(self) -> list[Finding]:
        """The state of each port or topic."""

    @abstractmethod
    def picture(self) -> Pixels | None:
        """The latest frame as it came, if any has."""

    @abstractmethod
    def senses(self) -> Signals:
        """The latest frame and the pose at its time. Called only while all findings are ok."""

    @abstractmethod
    def command(self, topic: Topic, value: Any) -> None:
        """Never called unless motion is enabled; nor are `stop` and `go_home`."""

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def go_home(self) -> bool:
        """Called again and again before an epoch, until it answers that it is there."""

    def fixed_frame(self) -> str | None:
        """Its name, if the robot has a TF tree of its own."""
        return None

    def hindrance(self) -> str | None:
        """What keeps it from following its command, until the way is clear again."""
        return None

    def verdict(self) -> str | None:
        """The outcome that a sensor has decided since the last call, as a bumper does."""
        return None

    @abstractmethod
    def close(self) -> None: ...

    def problem(self) -> str | None:
        return first_problem(f for f in self.findings() if self.may_move or not f.for_motion)


def first_problem(findings: Iterable[Finding]) -> str | None:
    return next((f"{each.subject}: {each.text}" for each in findings if not each.ok), None)


class Pulse:
    """How regularly a stream arrives."""

    def __init__(self, subject: str, remedy: str) -> None:
        self._subject, self._remedy = subject, remedy
        self._arrivals: deque[float] = deque(maxlen=30)

    def beat(self) -> None:
        self._arrivals.append(time.monotonic())

    def finding(self) -> Finding:
        arrivals = self._arrivals.copy()
        if not arrivals:
            return Finding(self._subject, f"nothing has arrived. {self._remedy}", False)
        if time.monotonic() - arrivals[-1] > STALE_SECONDS:
            text = f"nothing new for over {STALE_SECONDS} s. {self._remedy}"
            return Finding(self._subject, text, False)
        rate = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0] or math.inf)
        return Finding(self._subject, f"{rate:.0f} Hz", True, rate=rate)


def latency_finding(seconds: float, what: str = "frames") -> Finding:
    """From how far the latest one's stamp is behind the latest pose's."""
    advice = "" if abs(seconds) < OLDEST_FRAME else ". Check the load, and that their clocks agree"
    return Finding(f"latency of {what}", f"{seconds:.2f} s behind the poses{advice}", not advice)


def described(lens: Lens) -> str:
    return f"calibrated, {lens.width}x{lens.height}, {math.degrees(lens.view):.0f}° wide"


def scaled_down(pixels: Pixels, lens: Lens, width: int) -> tuple[Pixels, Lens]:
    if lens.width <= width:
        return pixels, lens
    lens = resized(lens, width, round(lens.height * width / lens.width))
    return cv2.resize(pixels, lens[:2], interpolation=cv2.INTER_AREA), lens


def resized(lens: Lens, width: int, height: int) -> Lens:
    x, y = width / lens.width, height / lens.height
    centre = (lens.cx + 0.5) * x - 0.5, (lens.cy + 0.5) * y - 0.5
    return Lens(width, height, lens.fx * x, lens.fy * y, *centre)
