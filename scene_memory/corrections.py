"""How much an answer corrects the memory: the reward that needs no task."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from scene_memory.detections import Detection


def correction(known: Sequence[Detection], seen: Sequence[Detection], radius: float) -> float:
    """Σ min(1, d / radius) over the things seen, plus 1 for each thing fewer than were known.

    d is the distance to the nearest known thing. Things with no position count 1 for each label
    that appears or goes.
    """
    had, has = (Counter(d.label for d in each if d.position is None) for each in (known, seen))
    labels = (had - has).total() + (has - had).total()
    before, after = (np.array([d.position for d in each if d.position]) for each in (known, seen))
    if not len(before) or not len(after):
        return float(labels + len(before) + len(after))
    distances = np.linalg.norm(after[:, None] - before, axis=2).min(axis=1)
    fewer = max(0, len(before) - len(after))
    return labels + fewer + float(np.minimum(distances / radius, 1).sum())
