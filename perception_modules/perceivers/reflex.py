"""Steers a rover round whatever it has collided with before."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mml_core.errors import MmlError
from mml_core.graph import Part
from mml_core.records import NO_REQUEST, Drive, Frame, Request, Tick
from perception_modules.perceivers.collisions import CollisionLearner
from perception_modules.perceivers.default import Perceivers

MOST_RISK = 0.2


class Reflex(Part):
    """Stands between the policy and the wheels, and needs the CPU for each step ahead.

    Slower commands than any of `moves` pass. For the others it asks for the CPU, and waits. If the
    perceivers then expect a collision, it takes a safe move instead, or turns until there is one.

    Outputs: its request, no observations, its hint, and the command for the wheels.
    """

    def __init__(
        self,
        name: str,
        moves: Sequence[Drive],
        collision: str,
        learner: CollisionLearner | None,
        load_from: Path | None = None,
        save_to: Path | None = None,
    ) -> None:
        self.perceivers = Perceivers.load(load_from) if load_from else None
        if self.perceivers and self.perceivers.values_.shape[1] != len(moves):
            raise MmlError(f"{load_from} was not learned for the rover's {len(moves)} moves")
        self._name, self._moves, self._collision = name, moves, collision
        self._learner, self._save_to = learner, save_to
        self._slowest = min(move.speed for move in moves)
        self._turn_rate = max(move.turn_rate for move in moves)
        self._made: list[tuple[Frame, int]] = []  # this epoch's moves, and what was seen before
        self._just_moved = False
        self._side = 0.0  # to which it swerves in this epoch; sticking to one avoids dithering
        self._turning_away = False

    def step(
        self, tick: Tick, grant: str | None, frame: Frame, wanted: Drive | None, outcome: str | None
    ) -> tuple[Any, ...]:
        if outcome:
            self._end_epoch(outcome == self._collision and self._just_moved)
        self._just_moved = False
        if wanted is None or (wanted.speed < self._slowest and not self._turning_away):
            return NO_REQUEST, None, 0.0, wanted
        drive = self._steered(frame, wanted) if grant == self._name else None
        return Request(1.0), None, 1.0, drive

    def close(self) -> None:
        if self._save_to and self.perceivers:
            self.perceivers.save(self._save_to)

    def _steered(self, frame: Frame, wanted: Drive) -> Drive:
        moves = self._moves
        risks = np.zeros(len(moves))
        if self.perceivers:
            risks = -self.perceivers.predict(frame.pixels.reshape(1, -1))[0]
        number = min(range(len(moves)), key=lambda n: math.dist(moves[n], wanted))
        if self._turning_away or risks[number] > MOST_RISK:
            leaning = float(risks @ [move.turn_rate for move in moves])
            self._side = self._side or (-1.0 if leaning > 0 else 1.0)
            safe = [
                n
                for n, move in enumerate(moves)
                if risks[n] <= MOST_RISK and self._side * move.turn_rate >= 0
            ]
            self._turning_away = not safe
            if not safe:
                return Drive(0.0, self._side * self._turn_rate)
            number = min(safe, key=lambda n: (abs(moves[n].turn_rate), -moves[n].speed))
        self._made.append((frame, number))
        self._just_moved = True
        return moves[number]

    def _end_epoch(self, collided: bool) -> None:
        made, self._made = self._made, []
        self._side, self._turning_away = 0.0, False
        if self._learner and made:
            self.perceivers = self._learner.after_epoch(made, collided) or self.perceivers
