"""A reaching policy that reasons about what it can reach, and says what it needs to see."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mml_core.geometry import Vector
from mml_core.records import SUCCESS, ProtoObject, Tick
from task_policies.counting_belief import CountingBelief
from task_policies.q_table import QTable
from task_policies.reaching import Known, ProgrammedReaching

LEAST_SIGMA = 0.01
SURE_TOUCH = 0.95
UNSEEN_TOUCH = 0.1  # the chance of touching an object that memory does not know
DETOUR = 0.4  # metres of hand travel that make an object e times less attractive
LOYALTY = 1.2
SIDE_INTEREST = 0.3  # in an object other than the one reached for


class Arm(NamedTuple):
    shoulder: Vector
    reach: float  # from the shoulder to the palm
    radius: float  # around the palm, within which an object is touched


def _chance_within(limit: float, distance: float, sigma: float) -> float:
    return 0.5 * math.erfc((distance - limit) / (math.sqrt(2) * max(sigma, LEAST_SIGMA)))


class PlannedReaching(ProgrammedReaching):
    """Reaches for the known object that most likely counts, can be reached, and is near.

    It picks the largest

        appeal = p(counts) · p(within reach) · exp(−metres from the hand / DETOUR)

    where the object that it already reaches for gets the factor `LOYALTY`. p(counts) is from a
    `CountingBelief`, and p(within reach) from the normal error of the object's place in memory.

    An object's hint is the chance that it counts. It is lowered while another is a good target.
    """

    def __init__(self, hues: Sequence[float], rng: np.random.Generator, arm: Arm) -> None:
        super().__init__(hues, rng)
        self._arm = arm
        self.belief = CountingBelief(len(hues))
        self._pick: int | None = None
        self._table = QTable(len(self.belief.of_sets))
        self._store()

    def tables(self) -> dict[str, QTable]:
        return {"counting": self._table}

    def _store(self) -> None:
        self._table.rows = {(0,): self.belief.of_sets.tolist(), (1,): self.belief.at_most.tolist()}

    def _restore(self) -> None:
        of_sets, at_most = (np.clip(self._table.values((row,)), 1e-12, 1) for row in (0, 1))
        self.belief.of_sets, self.belief.at_most = of_sets / of_sets.sum(), at_most

    def step(
        self,
        tick: Tick,
        memory: list[ProtoObject],
        hand: Vector,
        reward: float,
        outcome: str | None,
    ) -> list[Any]:
        if tick.starts_epoch:
            self._pick = None
            self._restore()
        known = self._latest_of_each_hue(memory)
        if self._pick is not None and outcome in (None, SUCCESS) and not self.frozen:
            self._learn(known, hand, outcome == SUCCESS)
        if outcome:
            if not self.frozen:
                self.belief.next_epoch()
                self._store()
            return [None, *[0.0] * len(known)]
        chances = self.belief.chances()
        counts = (chances / chances.max()).tolist()
        prospects = [
            count * self._reachable(thing) if thing else 0.0
            for count, thing in zip(counts, known, strict=True)
        ]
        appeal = {
            number: prospects[number]
            * math.exp(-math.dist(hand, thing[:3]) / DETOUR)
            * (LOYALTY if number == self._pick else 1)
            for number, thing in enumerate(known)
            if thing
        }
        if not appeal:
            return [None, *counts]
        pick = self._pick = max(appeal, key=appeal.__getitem__)
        self.picked(pick)
        interest = 1 - (1 - SIDE_INTEREST) * prospects[pick]
        hints = [count * (1 if n == pick else interest) for n, count in enumerate(counts)]
        target = known[pick]
        return [target and target.position, *hints]

    def _reachable(self, thing: ProtoObject) -> float:
        """Objects move, so one a little too far may yet come near enough."""
        arm = self._arm
        distance = math.dist(arm.shoulder, thing[:3])
        return 0.01 + _chance_within(arm.reach + arm.radius, distance, thing.sigma + 0.02)

    def _learn(self, known: Known, hand: Vector, rewarded: bool) -> None:
        touched = [
            SURE_TOUCH * _chance_within(self._arm.radius, math.dist(hand, thing[:3]), thing.sigma)
            if thing
            else 0.0
            for thing in known
        ]
        if rewarded:
            touched = [
                p if thing else UNSEEN_TOUCH for p, thing in zip(touched, known, strict=True)
            ]
        elif max(touched) < 0.1:
            return
        else:
            # Steps in a row tell nearly the same, so only a fresh sighting counts in full.
            touched = [p / (1 + t.age) if t else p for p, t in zip(touched, known, strict=True)]
        self.belief.observe(np.array(touched), rewarded)
