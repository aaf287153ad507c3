"""Policies that pick the object to reach for (thesis 4.2.3)."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from mml_core.geometry import Vector
from mml_core.records import NO_HUE, Kind, ProtoObject, Tick, hue_difference
from mml_core.sampling import softmax_choice
from task_policies.policy import Policy
from task_policies.q_table import QTable, State, discretise

TEMPERATURE = 0.05

Known = list[ProtoObject | None]


@lru_cache
def _nearest(hues: tuple[float, ...], hue: float) -> int:
    differences = [hue_difference(each, hue) for each in hues]
    return differences.index(min(differences))


class ProgrammedReaching(Policy):
    """Picks any object in each step, and moves the hand if memory knows where that object is.

    Outputs: the hand's target, then for each object a hint, 1 for the one it values most.
    """

    def __init__(self, hues: Sequence[float], rng: np.random.Generator) -> None:
        self._hues = tuple(hues)
        self._rng = rng
        self.picks = [0] * len(hues)

    def step(
        self,
        tick: Tick,
        memory: list[ProtoObject],
        hand: Vector,
        reward: float,
        outcome: str | None,
    ) -> list[Any]:
        known = self._latest_of_each_hue(memory)
        values = self.values(known, memory, hand, reward, bool(outcome))
        hints = [0.0] * len(known)
        if outcome:
            return [None, *hints]
        pick = softmax_choice(values, TEMPERATURE, self._rng)
        self.picked(pick)
        hints[values.index(max(values))] = 1.0
        target = known[pick]
        return [target and target.position, *hints]

    def values(
        self, known: Known, memory: list[ProtoObject], hand: Vector, reward: float, ended: bool
    ) -> list[float]:
        """How good it is to reach for each object now."""
        return [0.0] * len(known)

    def picked(self, number: int) -> None:
        self.picks[number] += 1

    def _latest_of_each_hue(self, memory: list[ProtoObject]) -> Known:
        known: Known = [None] * len(self._hues)
        for thing in sorted(memory, key=lambda thing: -thing.age):
            if thing.kind == Kind.OBJECT and thing.hue != NO_HUE:
                known[_nearest(self._hues, thing.hue)] = thing
        return known


class QLearningReaching(ProgrammedReaching):
    """Q-learning over which object to reach for (Karaoguz 2012, section 4.2.3).

    The state is the distance of each object, of the partner and of the hand, in five levels
    (Eq 4.8). It picks object a with probability ∝ exp(Q(s, a) / TEMPERATURE).
    """

    def __init__(self, hues: Sequence[float], rng: np.random.Generator) -> None:
        super().__init__(hues, rng)
        self._table = QTable(len(hues))
        self._state: State | None = None
        self._pick = 0

    def tables(self) -> dict[str, QTable]:
        return {"reaching": self._table}

    def values(
        self, known: Known, memory: list[ProtoObject], hand: Vector, reward: float, ended: bool
    ) -> list[float]:
        partner = next((thing for thing in memory if thing.kind == Kind.PERSON), None)
        state = tuple(
            0 if thing is None else discretise(math.hypot(thing[0], thing[1]), 0.1, 0.5, 5)
            for thing in (*known, partner, hand)
        )
        following = None if ended else state
        if self._state is not None and not self.frozen:
            self._table.update(self._state, self._pick, reward, following)
        self._state = following
        return self._table.values(state)

    def picked(self, number: int) -> None:
        super().picked(number)
        self._pick = number
