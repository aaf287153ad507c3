"""Scores what a consumer holds at each frame against the detector's answer to that frame."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mml_bench.benches._video_scenes import RATE, Scene
from scene_memory.association import LEAST_OVERLAP, closest_first, is_right
from scene_memory.detections import Box

WARM_UP = 3 * RATE  # frames that count neither for quality nor for CPU
HIT, SAME_THING = LEAST_OVERLAP, 0.3  # least overlaps
LONGEST_GAP = RATE // 2  # frames for which the detector may miss a thing
LEAST_SEEN = RATE  # frames in which it must find a thing, for that to count as new

Held = Sequence[tuple[Box, str]]  # boxes with their labels


class Tally(NamedTuple):
    """Of one camera or of several."""

    hits: float
    held: float
    present: float
    new_things: float
    unreported: float
    delays: float  # in seconds; a thing that is never reported counts for as long as it stays
    seconds: float  # of video
    runs: float
    own_cpu: float  # seconds spent on anything but the detector

    @property
    def f1(self) -> float:
        return 2 * self.hits / (self.held + self.present) if self.hits else 0.0

    def cores(self, cost: float) -> float:
        """For each camera, with a detector that takes `cost` seconds."""
        return (self.runs * cost + self.own_cpu) / self.seconds


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*np.sum(list(tallies), axis=0).tolist())


def overlaps(boxes: Held, others: Held) -> np.ndarray:
    """Intersection over union for each pair, and 0 where the labels differ."""
    one, other = (np.array([box for box, _ in each]).reshape(-1, 4) for each in (boxes, others))
    sides = np.minimum(one[:, None, 2:], other[:, 2:]) - np.maximum(one[:, None, :2], other[:, :2])
    shared = np.maximum(sides, 0).prod(axis=2)
    areas = [(each[:, 2:] - each[:, :2]).prod(axis=1) for each in (one, other)]
    alike = np.array([[a == b for _, b in others] for _, a in boxes]).reshape(shared.shape)
    return alike * shared / (areas[0][:, None] + areas[1] - shared + 1e-9)


def _hits(answer: Held, held: Held) -> list[int]:
    """The places in the answer of as many boxes as can be paired with held ones."""
    near = [
        (found, known)
        for found, (box, label) in enumerate(answer)
        for known, (other, its_label) in enumerate(held)
        if label == its_label and box[0] < other[2] and other[0] < box[2] and is_right(other, box)
    ]
    if len(near) == len(dict(near)) == len({known for _, known in near}):
        return [found for found, _ in near]
    table = np.zeros((len(answer), len(held)), bool)
    table[tuple(zip(*near, strict=True))] = True
    pairs = zip(*linear_sum_assignment(table, maximize=True), strict=True)
    return [int(found) for found, known in pairs if table[found, known]]


class Judge:
    """Of one scene."""

    def __init__(self, scene: Scene) -> None:
        self.answers = [[(d.box, d.label) for d in shot.answer if d.box] for shot in scene.shots]
        self._new_things = [
            seen for seen in self._things() if len(seen) >= LEAST_SEEN and seen[0][0] >= WARM_UP
        ]

    def tally(self, held: Sequence[Held], runs: Iterable[int], own_cpu: Sequence[float]) -> Tally:
        """From what was held at each frame, the frames of the runs, and the CPU of each frame."""
        scored, hits = range(WARM_UP, len(self.answers)), set()
        for frame in scored:
            hits |= {(frame, found) for found in _hits(self.answers[frame], held[frame])}
        reports = [next((each for each in seen if each in hits), None) for seen in self._new_things]
        delays = sum(
            (report or seen[-1])[0] - seen[0][0]
            for report, seen in zip(reports, self._new_things, strict=True)
        )
        return Tally(
            hits=len(hits),
            held=sum(len(held[frame]) for frame in scored),
            present=sum(len(self.answers[frame]) for frame in scored),
            new_things=len(reports),
            unreported=reports.count(None),
            delays=delays / RATE,
            seconds=len(scored) / RATE,
            runs=sum(frame >= WARM_UP for frame in runs),
            own_cpu=sum(own_cpu[WARM_UP:]),
        )

    def _things(self) -> list[list[tuple[int, int]]]:
        """Chains of overlapping detections, each as its frame and its place in the answer."""
        things: list[list[tuple[int, int]]] = []
        for frame, answer in enumerate(self.answers):
            recent = [seen for seen in things if frame - seen[-1][0] <= LONGEST_GAP]
            overlap = overlaps(answer, [self.answers[seen[-1][0]][seen[-1][1]] for seen in recent])
            near = np.argwhere(overlap >= SAME_THING).tolist()
            same = dict(closest_first((-overlap[new, old], new, old) for new, old in near))
            for new, old in same.items():
                recent[old].append((frame, new))
            things += [[(frame, new)] for new in range(len(answer)) if new not in same]
        return things
