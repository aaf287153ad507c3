"""One image input: each frame is decoded once, for all the modules that read it."""

import time
from collections import deque
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_manager.adapters import Camera
from mml_manager.gate.gate import Gate
from mml_manager.node.answers import Answers
from mml_manager.node.inlet import Inlet
from mml_manager.node.memory_thread import MemoryThread
from mml_ros.images import IMAGE_TYPES
from mml_ros.previews import FrameReader, preview
from scene_memory.view import SIDE

MOST_FRAMES_WAITING = 30
SECONDS_OF_PATIENCE = 0.05  # a frame that has waited longer gives way to a newer one
SECONDS_OF_A_WARNING = 5.0
FEW_SKIPS = 10  # fewer in that time are a hiccup, as at the start


class CameraInput:
    """`hear` is for the node's thread, and costs it no more than a place in a queue."""

    def __init__(self, inlet: Inlet, gate: Gate, thread: MemoryThread, read: FrameReader) -> None:
        self.inlet = inlet
        self.names: set[str] = set()  # as the file spells its topic
        self.answers: dict[tuple[str, str], Answers] = {}  # by resource and module
        self.lens: Lens | None = None
        self._gate, self._thread, self._read = gate, thread, read
        self._heard = self._taken = 0
        self._skips = deque[float](maxlen=FEW_SKIPS)
        self._warnings: dict[str, tuple[str, float]] = {}

    def hear(self, data: bytes) -> None:
        if self.inlet.type_name in IMAGE_TYPES and self._heard - self._taken < MOST_FRAMES_WAITING:
            self._heard += 1
            work = partial(self._take, self.inlet.type_name, data, time.monotonic())
            self._thread.submit(work, self._gate.notice)

    def warnings(self) -> list[str]:
        recent = time.monotonic() - SECONDS_OF_A_WARNING
        return [text for text, at in list(self._warnings.values()) if at > recent]

    def _take(self, kind: str, data: bytes, arrived: float) -> dict[tuple[str, str], Any]:
        self._taken += 1
        frame, doubts = None, dict[tuple[str, str], Any]()
        try:
            frame = self._read(kind, data)
            if self._heard > self._taken and time.monotonic() - arrived > SECONDS_OF_PATIENCE:
                self._note_skip(arrived)
            else:
                doubts = self._see(frame, arrived)
        except MmlError as error:
            self._warn("damaged", f"cannot be decoded, so they are only relayed. {error}")
        if frame is not None:
            stamp = Time(sec=frame.header.stamp.sec, nanosec=frame.header.stamp.nanosec)
            header = Header(stamp=stamp, frame_id=frame.header.frame_id)
            for module, answers in self.answers.items():
                answers.camera = Camera(header.frame_id, self.lens)
                answers.publish(self._gate.memory.tracks(module), header)
        return doubts

    def _see(self, frame: Any, arrived: float) -> dict[tuple[str, str], Any]:
        pixels, size = preview(frame, SIDE)
        doubts: dict[tuple[str, str], Any] = {}
        for name in self.names:
            doubts |= self._gate.memory.see(name, pixels, arrived, size)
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
