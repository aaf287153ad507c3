"""Fuses observations into proto-objects, ages them and forgets them (thesis 2.2.2)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from mml_core.graph import Part
from mml_core.records import SAME_HUE, UNKNOWN, Observation, ProtoObject, Tick, hue_difference
from scene_memory.association import closest_first

FEW_OBJECTS = 6
NEIGHBOURS = [complex(*offset) for offset in product((-1, 0, 1), repeat=2)]


class Grid:
    """Finds the places in `objects` of what may lie within `reach` of an observation."""

    def __init__(self, reach: float, objects: list[ProtoObject]) -> None:
        self.unfiled = list(range(len(objects)))  # the places of new and of moved objects
        self._reach, self._objects = reach, objects
        self._cells: defaultdict[complex, set[int]] = defaultdict(set)

    def around(self, seen: Observation) -> Sequence[int]:
        if len(self._objects) <= FEW_OBJECTS:
            return range(len(self._objects))
        while self.unfiled:
            place = self.unfiled.pop()
            self._cells[self._cell(self._objects[place])].add(place)
        cell, cells = self._cell(seen), self._cells
        return [place for offset in NEIGHBOURS for place in cells.get(cell + offset, ())]

    def _cell(self, thing: Observation | ProtoObject) -> complex:
        return complex(thing.x // self._reach, thing.y // self._reach)


class WorkingMemory(Part):
    """An observation updates the nearest proto-object of its kind and hue.

    One that matches none starts a new proto-object. Two observations that one module makes in
    one step are two things. Subclasses change `predicted` and `corrected`.

    Args:
        max_age: For how many steps a proto-object is kept without an observation.
        gate: The most metres between an observation and the proto-object that it updates.
    """

    def __init__(self, max_age: int, gate: float) -> None:
        self.objects: list[ProtoObject] = []
        self._max_age = max_age
        self._match_radius = gate
        self._next_id = 0

    def step(
        self, tick: Tick, sources: Sequence[list[Observation] | None]
    ) -> tuple[list[ProtoObject]]:
        """Ages the proto-objects by one step, and takes in that step's observations.

        Args:
            tick: If it starts an epoch, all is forgotten first.
            sources: Each module's observations, or None if it has no result.

        Returns:
            Its one output: the list of proto-objects.
        """
        remembered = [] if tick.starts_epoch else self.objects
        self.objects = [self.predicted(old) for old in remembered if old.age < self._max_age]
        grids: dict[float, Grid] = {}
        for source, observations in enumerate(sources):
            if observations:
                self._fuse(observations, source, grids)
        return (self.objects,)

    def predicted(self, known: ProtoObject) -> ProtoObject:
        """The belief one step later. The thesis's memory leaves things where they were seen."""
        return ProtoObject._make((*known[:8], known.age + 1, *known[9:]))

    def corrected(self, known: ProtoObject, seen: Observation, source: int) -> ProtoObject:
        moving = known.moving if seen.moving == UNKNOWN else seen.moving
        return ProtoObject(*seen[:6], moving, known.id, 0, source)

    def created(self, seen: Observation, source: int) -> ProtoObject:
        self._next_id += 1
        return ProtoObject(*seen, self._next_id, 0, source)

    def _reaches(self) -> list[float]:
        """Among many things, near pairs are settled first, and few are left to look farther."""
        halvings = int(math.log(1 + len(self.objects) / FEW_OBJECTS, 4))
        return [self._match_radius / 2**times for times in range(halvings, -1, -1)]

    def _fuse(self, observations: list[Observation], source: int, grids: dict[float, Grid]) -> None:
        unmatched = dict(enumerate(observations))
        changed: set[int] = set()
        for reach in self._reaches():
            if not unmatched:
                break
            if reach not in grids:
                grids[reach] = Grid(reach, self.objects)
            pairs = [
                (distance, number, place)
                for number, seen in unmatched.items()
                for place in grids[reach].around(seen)
                if place not in changed
                and (distance := math.dist((known := self.objects[place])[:3], seen[:3])) <= reach
                and known.kind == seen.kind
                and hue_difference(known.hue, seen.hue) <= SAME_HUE
            ]
            for number, place in closest_first(pairs):
                known = self.objects[place]
                self.objects[place] = self.corrected(known, unmatched.pop(number), source)
                changed.add(place)
        for seen in unmatched.values():
            changed.add(len(self.objects))
            self.objects.append(self.created(seen, source))
        for grid in grids.values():
            grid.unfiled += changed
