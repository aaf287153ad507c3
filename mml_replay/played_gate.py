"""A gate on a recording's clock, where each run lasts as long as its look says."""

import heapq
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count

from mml_analysis.moments import Claim
from mml_core.records import Frame
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.resource import Adviser
from mml_replay.footage import Look
from scene_memory.detections import Detection
from scene_memory.view import reduced

SLACK = 1e-9  # so that rounding never leaves the clock just short of what is due


class PlayedGate(Gate):
    def __init__(self, config: Config, advisers: Mapping[str, Adviser] | None = None) -> None:
        super().__init__(config, lambda: self.time, advisers=advisers)
        for name, resource in self.budgeted.items():
            resource.relay = partial(self._start, name)
        self.time = 0.0
        self._granted: list[Claim] = []
        self._endings: list[tuple[float, int, Claim, Look]] = []
        self._order = count()

    def play(
        self,
        offers: Mapping[Claim, Callable[[], Look]],
        start: float,
        end: float,
        frames: Mapping[str, Frame] | None = None,
    ) -> tuple[list[Claim], list[tuple[str, Look]]]:
        """Who was granted between these times, and the modules' looks that ended.

        `frames` holds the frame that is offered, for each input that is a camera.
        """
        self.time, self._granted = start, []
        endings = self._endings
        ended: list[tuple[str, Look]] = []
        for camera, frame in (frames or {}).items():
            self.see(camera, frame.derived(reduced), (frame.pixels.shape[1], frame.pixels.shape[0]))
        for claim, work in offers.items():
            self.offer(*claim, work)
        while True:
            due = self.time + self.update() + SLACK
            due = min(due, endings[0][0]) if endings else due
            if due >= end:
                return self._granted, ended
            self.time = due
            if endings and endings[0][0] <= due:
                _, _, claim, look = heapq.heappop(endings)
                places = [Detection(place=seen.position) for seen in look.seen]
                self.done(*claim, seen=look.detections or places)
                ended.append((claim.module, look))

    def _start(self, resource: str, module: str, work: Callable[[], Look]) -> None:
        claim, look = Claim(resource, module), work()
        self._granted.append(claim)
        heapq.heappush(self._endings, (self.time + look.seconds, next(self._order), claim, look))
