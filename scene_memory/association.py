"""Which of the things just seen are things already known, and how much they correct."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from scene_memory.detections import Box, Detection

LEAST_OVERLAP = 0.5  # intersection over union, for a box to be right


def closest_first(pairs: Iterable[tuple[float, int, int]]) -> Iterator[tuple[int, int]]:
    """Pairs each thing seen with at most one known, from triples of distance, seen and known."""
    paired_seen: set[int] = set()
    paired_known: set[int] = set()
    for _, seen, known in sorted(pairs):
        if seen not in paired_seen and known not in paired_known:
            paired_seen.add(seen)
            paired_known.add(known)
            yield seen, known


def same_things(
    known: Sequence[Detection], seen: Sequence[Detection], radius: float
) -> dict[int, int]:
    """For each thing seen, a known one with its label, within its box's size or else `radius`."""
    if not known or not seen:
        return {}
    before, after = ([d.position or (0.0, 0.0, 0.0) for d in each] for each in (known, seen))
    reaches = [
        d.box and not d.place and max(d.box[2] - d.box[0], d.box[3] - d.box[1]) for d in seen
    ]
    distances = _distances(np.array(after), np.array(before))
    near = np.argwhere(distances <= np.array([[reach or radius] for reach in reaches])).tolist()
    return dict(
        closest_first((distances[s, k], s, k) for s, k in near if seen[s].label == known[k].label)
    )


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
    nearest = _distances(after, before).min(axis=1)
    return labels + max(0, len(before) - len(after)) + float(np.minimum(nearest / radius, 1).sum())


def is_right(held: Box | None, found: Box | None) -> bool:
    """Whether the box that was held for a thing would have served as well as the one found."""
    if held is None or found is None:
        return False
    width = min(held[2], found[2]) - max(held[0], found[0])
    height = min(held[3], found[3]) - max(held[1], found[1])
    shared = max(width, 0.0) * max(height, 0.0)
    areas = sum((right - left) * (bottom - top) for left, top, right, bottom in (held, found))
    return shared > 0 and shared >= LEAST_OVERLAP * (areas - shared)


def _distances(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(places[:, None] - others).sum(axis=2))
