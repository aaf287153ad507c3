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

    A frame also counts for the unanswered ones before it, since a node answers more often at some
    times than at others: one that is silent while it finds nothing gets fewer frames then.

    Args:
        pixels: The distance within which two points in the image are the same.
        radius: The file's own, in the detections' units.
    """

    def __init__(self, pixels: float, radius: float | None) -> None:
        self.present = self.held = self.found = self.runs = self.frames = self._inputs = (
            self._unscored
        ) = 0
        self.cost = self.recorded_seconds = self._longest_gap = 0.0
        self._pixels, self._radius = pixels, radius
        self._ran: float | None = None

    def compare(self, reported: Sequence[Detection], tracks: Sequence[Track]) -> None:
        # SciPy takes longer to load than a short replay.
        from scipy.optimize import linear_sum_assignment

        weight, self._unscored, self.frames = self._unscored, 0, self.frames + 1
        self.present += weight * len(reported)
        self.held += weight * len(tracks)
        if reported and tracks:
            same = np.array([[self._is_same(one, t) for t in tracks] for one in reported])
            self.found += weight * int(same[linear_sum_assignment(same, maximize=True)].sum())

    def offered(self, now: float) -> None:
        """Call it for each input, before `compare`. The first gap counts from the first."""
        self._inputs, self._unscored = self._inputs + 1, self._unscored + 1
        self._ran = now if self._ran is None else self._ran

    def ran(self, now: float) -> None:
        self._longest_gap = max(self._longest_gap, now - (self._ran or 0.0))
        self.runs, self._ran = self.runs + 1, now

    def share_put_off(self, seconds: float) -> float:
        """Of the time, if grants fell at random. Those in step with the recorded runs never wait.

        A run waits for half of a gap, in which the node was idle and inputs went unanswered.
        """
        if not self.frames:
            return 0.0
        idle = min(1 - self.recorded_seconds / seconds, 1 - self.frames / self._inputs)
        return self.runs / self.frames * idle / 2

    def row(self, module: str, seconds: float) -> ModuleRow:
        return ModuleRow(
            module,
            share(self.found, self.present),
            share(self.found, self.held),
            round(self.runs / seconds, 2),
            round(max(self._longest_gap, seconds - (self._ran or 0.0)), 2),
            round(self.cost / seconds, 4),
            self.frames,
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
