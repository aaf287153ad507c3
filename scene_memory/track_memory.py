"""Keeps what anyone's detectors reported current between their runs."""

import math
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from mml_core.records import STEP_SECONDS
from scene_memory.corrections import correction
from scene_memory.detections import Detection, Doubt, Track
from scene_memory.view import Frame, Pixels, followed, reduced

MOST_DETECTIONS = 256
RUNS_PENDING = 8

Module = Any  # any hashable name


class TrackMemory:
    """Takes frames and stamped answers, and gives each module's tracks at the latest frame.

    Args:
        cameras: For each module whose boxes are to be followed, the name of its camera.
        radius: The distance at which a thing counts as wholly corrected. See `correction`.
    """

    def __init__(self, cameras: Mapping[Module, str] | None = None, radius: float = 1.0) -> None:
        self._cameras, self._radius = dict(cameras or {}), radius
        self._frames: dict[str, Frame] = {}
        self._sent: dict[Module, deque[tuple[Hashable, Frame]]] = {}
        self._tracks: dict[Module, list[Track]] = {}
        self._answered_at: dict[Module, float] = {}
        self._shown: set[Module] = set()
        self._ids = count(1)

    def see(
        self, camera: str, pixels: Pixels, now: float, size: tuple[int, int] | None = None
    ) -> dict[Module, Doubt]:
        before = self._frames.get(camera)
        frame = self._frames[camera] = reduced(pixels, now, size)
        for module in (module for module, own in self._cameras.items() if own == camera):
            tracks = self.tracks(module) if before and before.size == frame.size else []
            tracks = _moved(tracks, before or frame, frame)
            fresh = module not in self._shown
            self._tracks[module] = [track._replace(fresh=fresh) for track in tracks]
            self._shown.add(module)
        return {}

    def sent(self, module: Module, stamp: Hashable = None) -> None:
        if frame := self._frames.get(self._cameras.get(module, "")):
            self._sent.setdefault(module, deque(maxlen=RUNS_PENDING)).append((stamp, frame))

    def correct(
        self, module: Module, detections: Sequence[Detection], now: float, stamp: Hashable = None
    ) -> float:
        seen = [
            d for d in detections[:MOST_DETECTIONS] if all(map(math.isfinite, d.position or ()))
        ]
        known = [track.detection._replace(box=track.box) for track in self.tracks(module)]
        tracks = [Track(each, each.box, next(self._ids), 0.0, True) for each in seen]
        if sent := self._sent.get(module):
            frame, latest = dict(sent).get(stamp, sent[-1][1]), self._frames[self._cameras[module]]
            tracks = _moved(tracks, frame, latest) if frame.size == latest.size else []
        self._tracks[module], self._answered_at[module] = tracks, now
        self._shown.discard(module)
        return correction(known, [t.detection._replace(box=t.box) for t in tracks], self._radius)

    def tracks(self, module: Module) -> list[Track]:
        return self._tracks.get(module, [])

    def certainty(self, module: Module, now: float) -> float:
        """How sure memory is of the module's last report, from 0 to 1, as in the scenarios."""
        if not self.tracks(module):
            return 0.0
        return 1 / (1 + (now - self._answered_at[module]) / STEP_SECONDS)

    def forget(self) -> None:
        for known in (self._frames, self._sent, self._tracks, self._answered_at):
            known.clear()


def _moved(tracks: list[Track], before: Frame, after: Frame) -> list[Track]:
    boxes = iter(followed(np.array([t.box for t in tracks if t.box]), before, after).tolist())
    seconds = after.time - before.time
    return [t._replace(box=t.box and tuple(next(boxes)), age=t.age + seconds) for t in tracks]
