"""Each module's own figures under one variant: its runs, and how right its held answer was."""

import math
from collections.abc import Sequence

import numpy as np

from mml_analysis.comparison import ModuleRow, share
from scene_memory.detections import Box, Detection, Track

LEAST_OVERLAP = 0.5  # intersection over union, as detectors are usually scored
METRES = 0.1  # within which two places are the same, unless the file has a radius


class ModuleScore:
    """Compares what was held when a frame came with what the module reported for that frame.

    Args:
        pixels: The distance within which two points in the image are the same.
        radius: The file's own, in the detections' units.
    """

    def __init__(self, pixels: float, radius: float | None) -> None:
        self.present = self.held = self.found = self.runs = 0
        self.cost = self._longest_gap = 0.0
        self._pixels, self._radius = pixels, radius
        self._ran: float | None = None

    def compare(self, reported: Sequence[Detection], tracks: Sequence[Track]) -> None:
        # SciPy takes longer to load than a short replay.
        from scipy.optimize import linear_sum_assignment

        self.present += len(reported)
        self.held += len(tracks)
        if reported and tracks:
            same = np.array([[self._is_same(one, t) for t in tracks] for one in reported])
            self.found += int(same[linear_sum_assignment(same, maximize=True)].sum())

    def ran(self, now: float) -> None:
        self._longest_gap = max(self._longest_gap, 0.0 if self._ran is None else now - self._ran)
        self.runs, self._ran = self.runs + 1, now

    def row(self, module: str, seconds: float) -> ModuleRow:
        return ModuleRow(
            module,
            share(self.found, self.present),
            share(self.found, self.held),
            round(self.runs / seconds, 2),
            round(max(self._longest_gap, seconds - (self._ran or 0.0)), 2),
            round(self.cost / seconds, 4),
            self.present,
            self.held,
            self.found,
        )

    def _is_same(self, seen: Detection, track: Track) -> bool:
        known = track.detection
        if seen.label != known.label:
            return False
        if seen.box and track.box:
            if _area(seen.box) > 0:
                return _overlap(seen.box, track.box) >= LEAST_OVERLAP
            reach = self._pixels if seen.place else self._radius or self._pixels
            return math.dist(seen.box[:2], track.box[:2]) <= reach
        if seen.position and known.position:
            reach = self._radius or (METRES if seen.position[2] else self._pixels)
            return math.dist(seen.position, known.position) <= reach
        return seen.position == known.position


def _area(box: Box) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])


def _overlap(a: Box, b: Box) -> float:
    shared = _area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
    return shared / (_area(a) + _area(b) - shared)
