"""Saves the frames and decisions that led to each failure."""

from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mml_analysis.moments import Claim, Moment
from mml_core.records import SUCCESS, Pixels

STEPS_SHOWN = 8
THUMBNAIL_WIDTH = 160
MOST_KEPT = 24


class Failure(NamedTuple):
    epoch: int
    outcome: str
    picture: Path  # the last frames, side by side
    decisions: list[tuple[float, str]]  # for each frame, its time and who was then granted


class FailureLog:
    """Every failure gets its rows and its picture. `kept` is an even sample, for the report."""

    COLUMNS = ("epoch", "outcome", "asking", "granted", "reward", "oldest_memory", "picture")

    def __init__(self, folder: Path, write: Callable[[Iterable[object]], None]) -> None:
        self.count = 0
        self.kept: list[Failure] = []
        self._folder, self._write = folder, write
        self._keep_every = 1
        self._recent: deque[tuple[int, Moment]] = deque(maxlen=STEPS_SHOWN)

    def add(self, step: int, epoch: int, moment: Moment) -> None:
        self._recent.append((step, moment))
        if moment.outcome:
            if moment.outcome != SUCCESS:
                self._sample(self._save(epoch, moment.outcome))
            self._recent.clear()

    def _save(self, epoch: int, outcome: str) -> Failure:
        name = f"failures/epoch-{epoch}.jpg"
        for step, moment in self._recent:
            oldest = max((thing.age for thing in moment.memory), default=None)
            decision = _names(moment.asking), _names(moment.granted), moment.reward, oldest
            self._write((step, round(moment.time, 6), epoch, outcome, *decision, name))
        shown = [moment for _, moment in self._recent]
        strip = _side_by_side([moment.frame.pixels for moment in shown if moment.frame])
        picture = self._folder / name
        picture.parent.mkdir(exist_ok=True)
        picture.write_bytes(cv2.imencode(".jpg", strip)[1])
        return Failure(epoch, outcome, picture, [(m.time, _names(m.granted)) for m in shown])

    def _sample(self, failure: Failure) -> None:
        if self.count % self._keep_every == 0:
            if len(self.kept) == MOST_KEPT:
                self.kept, self._keep_every = self.kept[::2], 2 * self._keep_every
            self.kept.append(failure)
        self.count += 1


def _names(claims: Iterable[Claim]) -> str:
    return " ".join(claim.module for claim in claims)


def _side_by_side(frames: list[Pixels]) -> Pixels:
    height, width, _ = frames[-1].shape
    size = THUMBNAIL_WIDTH, max(1, height * THUMBNAIL_WIDTH // width)
    strip = np.hstack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])
    strip[:, THUMBNAIL_WIDTH - 1 :: THUMBNAIL_WIDTH] = 255
    return strip
