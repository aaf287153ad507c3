"""Measures objects on the linear unit with every depth cue."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mml_core.sampling import stream
from perception_modules.blobs import HueFinder
from perception_modules.depth import cues
from perception_modules.depth.fusion import Readings
from perception_modules.depth.view import Sighting, sight
from world_bridges.embedded.linear_unit import Thing, look, on_rail

OBJECTS = 10
NEAREST, FARTHEST = 0.3, 1.5
PLACES = 12  # for each object, one in each equal stretch of the rail
FIRST_GAZE = on_rail(0.9)


class Look(NamedTuple):
    seen: Sighting
    readings: Readings


class Place(NamedTuple):
    thing: Thing
    depth: float
    rng: np.random.Generator

    def distance(self, seen: Sighting) -> float:
        """The truth, from the left eye."""
        return math.dist(seen.camera.position, on_rail(self.depth))

    def active_looks(self, count: int) -> list[Look]:
        """A first glance finds the object. Each look after it verges on what the last one saw."""
        finder, gaze, looks = HueFinder(self.thing.hue), FIRST_GAZE, []
        for number in range(count + 1):
            view = look(self.thing, self.depth, gaze, self.rng)
            left, right = sight(finder, *view[:2]), sight(finder, *view[2:])
            assert left and right, "the whole rail is in view of both eyes"
            gaze = cues.fixation_target(left, right) or gaze
            if number:
                readings = cues.read_cues(cues.CUES, left, right, self.thing.stated_width)
                looks.append(Look(left, readings))
        return looks

    def static_look(self, name: str, search: int) -> Look:
        view = look(self.thing, self.depth, None, self.rng)
        left = sight(HueFinder(self.thing.hue), *view[:2])
        assert left, "the whole rail is in view of both eyes"
        return Look(left, {name: cues.static_stereo(left, *view[2:], search)})


def places(seed: int, purpose: str) -> Iterator[Place]:
    """Each purpose has objects of its own."""
    rng = stream(seed, purpose)
    for _ in range(OBJECTS):
        thing = Thing.drawn(rng)
        for along in ((np.arange(PLACES) + rng.random(PLACES)) / PLACES).tolist():
            yield Place(thing, NEAREST + along * (FARTHEST - NEAREST), rng.spawn(1)[0])
