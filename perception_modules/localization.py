"""Where the things of one hue are, and whether they move (thesis 5.1.1)."""

import math
from collections.abc import Sequence

from mml_core.geometry import Camera
from mml_core.records import UNKNOWN, Frame, Kind, Observation
from perception_modules.blobs import HueFinder
from perception_modules.compute_module import ComputeModule, Result

CENTRE_SIGMA = 0.3  # pixels
SIGNIFICANT = 2.5  # standard deviations


class Localizer(ComputeModule):
    """Reports what the last frame of its run shows. Centres are taken to be at `height`."""

    def __init__(self, name: str | None, run_time: int, hue: float, height: float) -> None:
        super().__init__(name, run_time)
        self._finder = HueFinder(hue)
        self._height = height

    def work(self, step: int, frame: Frame, camera: Camera) -> Result:
        return self.sightings(frame, camera) if step == self.run_time else None

    def sightings(self, frame: Frame, camera: Camera) -> list[Observation]:
        lens, seen = camera.lens, []
        for blob in self._finder.blobs(frame):
            position = camera.on_plane(*blob.centre, self._height)
            if position is None:
                continue
            # A ray that meets the plane at a shallow angle spreads one pixel over a long stretch.
            distance = math.dist(position, camera.position)
            sigma = CENTRE_SIGMA / lens.fy * distance**2 / (camera.position[2] - self._height)
            left, top, width, height = blob
            if not (0 < left < lens.width - width and 0 < top < lens.height - height):
                sigma += self._height / 2  # the image's edge hides a part of it
            seen.append(Observation(*position, Kind.OBJECT, self._finder.hue, sigma, UNKNOWN))
        return seen


class MovementDetector(Localizer):
    """Compares the middle and the last frame of its run; a hue in only the last is no result.

    It compares places in the fixed frame, so the rover's own motion is no movement.
    """

    _earlier: Sequence[Observation] = ()

    def work(self, step: int, frame: Frame, camera: Camera) -> Result:
        if step == self.run_time // 2:
            self._earlier = self.sightings(frame, camera)
        if step < self.run_time:
            return None
        now = self.sightings(frame, camera)
        if now and not self._earlier:
            return None
        return [
            seen._replace(moving=int(all(_apart(seen, before) for before in self._earlier)))
            for seen in now
        ]


def _apart(a: Observation, b: Observation) -> bool:
    return math.dist(a.position, b.position) > SIGNIFICANT * math.hypot(a.sigma, b.sigma)
