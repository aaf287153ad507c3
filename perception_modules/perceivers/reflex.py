"""Steers a rover round whatever it has collided with before."""

import math
from pathlib import Path
from typing import Any

from mml_core.errors import MmlError
from mml_core.graph import Part
from mml_core.records import COLLISION, NO_REQUEST, STEP_SECONDS, Drive, Frame, Request, Tick
from perception_modules.perceivers.collisions import CollisionLearner
from perception_modules.perceivers.default import Perceivers

MOST_RISK = 0.1


class Reflex(Part):
    """Stands between the policy and the wheels, and drives only where it has looked.

    An arc can sweep into something beside the camera. So the rover turns on the spot to face the
    arc's end, asks for the CPU, and waits. It drives straight on if the perceivers expect no
    collision, and otherwise turns aside by `swerve` and looks again.

    Outputs: its request, no observations, its hint, and the command for the wheels.
    """

    def __init__(
        self,
        name: str,
        swerve: float,
        learner: CollisionLearner | None,
        load_from: Path | None = None,
        save_to: Path | None = None,
    ) -> None:
        self.perceivers = Perceivers.load(load_from) if load_from else None
        if self.perceivers and self.perceivers.values_.shape[1] != 1:
            raise MmlError(f"{load_from} was not learned from the rover's collisions")
        self._name, self._swerve = name, swerve
        self._learner, self._save_to = learner, save_to
        self._views: list[Frame] = []  # from before each of this epoch's moves
        self._just_moved = False
        self._pending: Drive | None = None
        self._side = 0.0  # to which it swerves in this epoch; keeping to one avoids dithering
        self._turned = 0.0  # radians of swerving since the last move
        self._is_stuck = False  # if so, the perceivers are ignored until they are learned anew

    def step(
        self, tick: Tick, grant: str | None, frame: Frame, wanted: Drive | None, outcome: str | None
    ) -> tuple[Any, ...]:
        if outcome:
            self._end_epoch(outcome == COLLISION and self._just_moved)
        self._just_moved = False
        drive = None if outcome else self._steered(grant == self._name, frame, wanted)
        if self._pending or self._just_moved:
            return Request(1.0), None, 1.0, drive
        return NO_REQUEST, None, 0.0, drive

    def close(self) -> None:
        if self._save_to and self.perceivers:
            self.perceivers.save(self._save_to)

    def _steered(self, granted: bool, frame: Frame, wanted: Drive | None) -> Drive | None:
        if self._pending is None:
            if wanted is None or wanted.speed == 0:
                return wanted
            self._pending = wanted
            if wanted.turn_rate:
                return Drive(0.0, wanted.turn_rate / 2)
        if not granted:
            return None
        speed, turn_rate = self._pending
        if self.perceivers and self.perceivers.n_features_in_ != frame.pixels.size:
            raise MmlError(
                "The stored perceivers were learned from frames of another size. "
                "Run with the same camera parameters as when they were learned"
            )
        if self._learner and self._turned >= math.tau:
            # They see no way out, and a rover that never moves would never learn better.
            self._is_stuck = True
        heeded = None if self._is_stuck else self.perceivers
        if heeded and heeded.predict(frame.pixels.reshape(1, -1)) < -MOST_RISK:
            self._side = self._side or math.copysign(1, -turn_rate)
            self._turned += self._swerve * STEP_SECONDS
            return Drive(0.0, self._side * self._swerve)
        self._views.append(frame)
        self._just_moved, self._pending, self._turned = True, None, 0.0
        return Drive(speed, 0.0)

    def _end_epoch(self, collided: bool) -> None:
        views, self._views = self._views, []
        self._side, self._pending, self._turned = 0.0, None, 0.0
        if self._learner and views and (learned := self._learner.after_epoch(views, collided)):
            self.perceivers, self._is_stuck = learned, False
