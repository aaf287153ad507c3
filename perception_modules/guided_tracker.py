"""A colour tracker that follows top-down hints."""

import math
from collections.abc import Sequence
from typing import Any

from mml_core.geometry import Camera, Vector
from mml_core.records import Frame, Request, Tick
from perception_modules.colour_tracker import ColourTracker
from perception_modules.gaze_module import GazeModule, Percept

LEAST_HINT = 0.5


class GuidedTracker(GazeModule):
    """While its object is out of view and a policy wants it, asks to look where it was last seen.

    If it is not there, or was never seen, the next of `places` that has not been in view is tried.
    """

    def __init__(self, tracker: ColourTracker, places: Sequence[Vector]) -> None:
        self._tracker, self._places = tracker, places
        self._to_search = list(places)

    def step(self, tick: Tick, frame: Frame, camera: Camera, *wanted: Any) -> Percept:
        """`wanted` is the hint of the step before."""
        request, seen = self._tracker.step(tick, frame, camera)
        if request.target:
            self._to_search = [request.target]
            return request, seen
        if tick.starts_epoch:
            self._to_search = list(self._places)
        hint = 0.0 if tick.starts_epoch else wanted[0]
        if hint < LEAST_HINT and not tick.starts_epoch:
            return request, seen
        in_view = 0.7 * math.atan(camera.lens.cy / camera.lens.fy)
        unseen = [place for place in self._to_search if camera.angle_to(place) > in_view]
        self._to_search = unseen or list(self._places)
        return Request(hint, self._to_search[0]) if hint else request, seen
