"""Keeps the first and the last epochs of a run, step by step, for the report's animation."""

import base64
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from mml_core.files import save_versioned
from mml_core.geometry import Camera
from mml_core.graph import Part
from mml_core.records import Frame, Observation, ProtoObject, Tick

VERSION = 1
EPOCHS_AT_EACH_END = 4
MOST_STEPS = 500  # of one epoch, from its end
JPEG_QUALITY = 85
WIDEST_KEPT = 320


class Shot(NamedTuple):
    frame: Frame
    camera: Camera
    memory: list[ProtoObject]
    truth: list[Observation] | None
    body: tuple[float, ...] | None  # the hand's position, or a base's odometry
    grant: str | None
    outcome: str | None

    def shrunk(self) -> "Shot":
        scale = WIDEST_KEPT / self.camera.lens.width
        pixels = cv2.resize(self.frame.pixels, None, fx=scale, fy=scale)
        return self._replace(frame=Frame(lambda: pixels))

    def as_json(self) -> dict[str, Any]:
        _, jpeg = cv2.imencode(".jpg", self.frame.pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        camera = self.camera
        return {
            "jpeg": base64.b64encode(jpeg).decode(),
            "camera": {"position": camera.position, "ahead": camera.ahead, **camera.lens._asdict()},
            "memory": [
                {**thing._asdict(), "pixel": camera.project(thing.position)}
                for thing in self.memory
            ],
            "truth": [thing._asdict() for thing in self.truth or []],
            "body": self.body,
            "grant": self.grant,
            "outcome": self.outcome,
        }


class Film(Part):
    """Its inputs are the tick and a `Shot`'s fields; it outputs the number of epochs seen."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._epochs = 0
        self._shots: deque[Shot] = deque(maxlen=MOST_STEPS)
        self._first: list[tuple[int, list[Shot]]] = []
        self._last: deque[tuple[int, list[Shot]]] = deque(maxlen=EPOCHS_AT_EACH_END)

    def step(self, tick: Tick, *fields: Any) -> tuple[float]:
        shot = Shot(*fields)
        self._shots.append(shot.shrunk() if shot.camera.lens.width > WIDEST_KEPT else shot)
        if shot.outcome:
            reel = self._first if self._epochs < EPOCHS_AT_EACH_END else self._last
            reel.append((self._epochs, list(self._shots)))
            self._epochs += 1
            self._shots.clear()
        return (float(self._epochs),)

    def close(self) -> None:
        reels = {
            name: [{"epoch": epoch, "steps": [s.as_json() for s in shots]} for epoch, shots in reel]
            for name, reel in (("before", self._first), ("after", self._last))
        }
        save_versioned(self._path, "film", VERSION, reels)
