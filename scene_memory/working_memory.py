"""Fuses observations into proto-objects, ages them and forgets them (thesis 2.2.2)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from mml_core.graph import Part
from mml_core.records import UNKNOWN, Observation, ProtoObject, Tick, hue_difference

HUE_TOLERANCE = 12.0
NEIGHBOURS = list(product((-1, 0, 1), repeat=2))

Grid = defaultdict[tuple[int, int], list[int]]


class WorkingMemory(Part):
    """An observation updates the nearest proto-object of its kind and hue within `gate` metres.

    One that matches none starts a new proto-object. Two observations that one module makes in
    one step are two things. Subclasses change `predicted` and `corrected`.
    """

    def __init__(self, max_age: int, gate: float) -> None:
        self.objects: list[ProtoObject] = []
        self._max_age = max_age
        self._gate = gate
        self._next_id = 0

    def step(
        self, tick: Tick, sources: Sequence[list[Observation] | None]
    ) -> tuple[list[ProtoObject]]:
        remembered = [] if tick.starts_epoch else self.objects
        self.objects = [self.predicted(old) for old in remembered if old.age < self._max_age]
        if any(sources):
            grid: Grid = defaultdict(list)
            for place, known in enumerate(self.objects):
                grid[self._cell(known)].append(place)
            for source, observations in enumerate(sources):
                if observations:
                    self._fuse(observations, source, grid)
        return (self.objects,)

    def predicted(self, known: ProtoObject) -> ProtoObject:
        """The belief one step later. The thesis's memory leaves things where they were seen."""
        return known._replace(age=known.age + 1)

    def corrected(self, known: ProtoObject, seen: Observation, source: int) -> ProtoObject:
        moving = known.moving if seen.moving == UNKNOWN else seen.moving
        return ProtoObject(*seen[:6], moving, known.id, 0, source)

    def created(self, seen: Observation, source: int) -> ProtoObject:
        self._next_id += 1
        return ProtoObject(*seen, self._next_id, 0, source)

    def _cell(self, thing: Observation | ProtoObject) -> tuple[int, int]:
        return math.floor(thing.x / self._gate), math.floor(thing.y / self._gate)

    def _fuse(self, observations: list[Observation], source: int, grid: Grid) -> None:
        pairs = sorted(
            (distance, number, place)
            for number, seen in enumerate(observations)
            for distance, place in self._candidates(seen, grid)
        )
        unmatched = dict(enumerate(observations))
        taken = set()
        for _, number, place in pairs:
            if number in unmatched and place not in taken:
                self.objects[place] = self.corrected(
                    self.objects[place], unmatched.pop(number), source
                )
                taken.add(place)
        for seen in unmatched.values():
            grid[self._cell(seen)].append(len(self.objects))
            self.objects.append(self.created(seen, source))

    def _candidates(self, seen: Observation, grid: Grid) -> list[tuple[float, int]]:
        column, row = self._cell(seen)
        return [
            (distance, place)
            for across, along in NEIGHBOURS
            for place in grid.get((column + across, row + along), ())
            if (known := self.objects[place]).kind == seen.kind
            and hue_difference(known.hue, seen.hue) <= HUE_TOLERANCE
            and (distance := math.dist(known[:3], seen[:3])) <= self._gate
        ]
