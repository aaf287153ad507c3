"""One image input: each frame is decoded once, for all the modules that read it."""

import math
import time
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_manager.adapters import Camera
from mml_manager.gate.gate import Gate
from mml_manager.node.answers import Answers
from mml_manager.node.inlet import Inlet
from mml_manager.node.memory_thread import MemoryThread
from mml_ros.images import IMAGE_TYPES
from mml_ros.previews import FrameReader, preview
from scene_memory.picture import SIDE, Picture

SECONDS_OF_PATIENCE = 0.05  # a frame that has waited longer gives way to a newer one
SECONDS_TOO_OLD = 0.25  # and after this long it gets no tracked message either
SECONDS_OF_A_WARNING = 5.0
FEW_SKIPS = 10  # fewer in that time are a hiccup, as at the start


@dataclass(slots=True)
class Waiting:
    kind: str
    data: bytes | None  # None once it is dropped
    stamp: bytes | None
    arrived: float


class CameraInput:
    """`hear` is for the node's thread, and costs it no more than a place in a queue."""

    def __init__(self, inlet: Inlet, gate: Gate, thread: MemoryThread, read: FrameReader) -> None:
        self.inlet = inlet
        self.names: set[str] = set()  # as the file spells its topic
        self.answers: dict[tuple[str, str], Answers] = {}  # by resource and module
        self.lens: Lens | None = None
        self.lens_asked_at = math.inf
        self.is_relied_on = False  # by `tracked` or `skip_unchanged`. If not, nothing is amiss.
        self._gate, self._thread, self._read = gate, thread, read
        self._waiting = deque[Waiting]()
        self._newest: Waiting | None = None
        self._skips = deque[float](maxlen=FEW_SKIPS)
        self._warnings: dict[str, tuple[str, float]] = {}

    def hear(self, data: bytes) -> None:
        if self.inlet.type_name in IMAGE_TYPES:
            frame = Waiting(self.inlet.type_name, data, self.inlet.stamp(data), time.monotonic())
            waiting = self._waiting
            while waiting and waiting[0].arrived < frame.arrived - SECONDS_TOO_OLD:
                waiting.popleft().data = None
            waiting.append(frame)
            self._newest = frame
            self._thread.submit(partial(self._take, frame), self._gate.notice)

    def warnings(self) -> list[str]:
        recent = time.monotonic() - SECONDS_OF_A_WARNING
        return [
            text for text, at in list(self._warnings.values()) if at > recent and self.is_relied_on
        ]

    def _take(self, waiting: Waiting) -> dict[tuple[str, str], Any]:
        data, waiting.data, arrived = waiting.data, None, waiting.arrived
        frame = doubts = None
        if data is None:
            self._note_skip(arrived)
            return {}
        try:
            frame = self._read(waiting.kind, data)
            if waiting is not self._newest and time.monotonic() - arrived > SECONDS_OF_PATIENCE:
                self._note_skip(arrived)
            else:
                doubts = self._see(frame, waiting)
        except MmlError as error:
            self._warn("damaged", f"cannot be decoded, so they are only relayed. {error}")
        for name in self.names if doubts is None else ():
            self._gate.memory.pass_frame(name, arrived)
        if frame is not None:
            camera = Camera(frame.header.frame_id, self.lens)
            for module, answers in self.answers.items():
                answers.camera = camera
                answers.publish(partial(self._gate.memory.tracks, module), frame.header)
        return doubts or {}

    def _see(self, frame: Any, waiting: Waiting) -> dict[tuple[str, str], Any]:
        picture = Picture(*preview(frame, SIDE))
        doubts: dict[tuple[str, str], Any] = {}
        for name in self.names:
            doubts |= self._gate.memory.see(name, picture, waiting.arrived, stamp=waiting.stamp)
        return doubts

    def _note_skip(self, arrived: float) -> None:
        self._skips.append(arrived)
        if len(self._skips) == FEW_SKIPS and arrived - self._skips[0] < SECONDS_OF_A_WARNING:
            self._warn("slow", "come faster than they can be tracked, so some are skipped")

    def _warn(self, cause: str, text: str) -> None:
        """The first text of a cause stands while it lasts, so that the log gets it once."""
        now = time.monotonic()
        standing, at = self._warnings.get(cause, ("", -SECONDS_OF_A_WARNING))
        fresh = f"frames on {self.inlet.topic} {text}"
        self._warnings[cause] = standing if now - at < SECONDS_OF_A_WARNING else fresh, now
