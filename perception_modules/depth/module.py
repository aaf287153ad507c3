"""A depth cue as a module that competes for the gaze."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mml_core.geometry import Camera, Vector
from mml_core.records import (
    NO_REQUEST,
    Frame,
    Kind,
    Observation,
    ProtoObject,
    Request,
    Tick,
    hue_difference,
)
from perception_modules.blobs import HueFinder
from perception_modules.compute_module import ComputeModule, Result
from perception_modules.depth.cues import fixation_target, read_cues
from perception_modules.depth.fusion import Fusion
from perception_modules.depth.view import sight
from perception_modules.gaze_module import FIXATION_DISTANCE

LEAST_INTEREST = 0.1
AGE_IF_UNKNOWN = 10


class Method(NamedTuple):
    cues: tuple[str, ...]
    run_time: int  # the steps for which it holds the gaze
    fixates: bool = True  # or else it measures every object in view


class DepthModule(ComputeModule):
    """Turns both eyes to the object that most needs a look, and reports it at the end of its run.

    That object is the one whose hint, times the age of its memory, is largest. Objects are round,
    `width` metres across, and told apart by hue.
    """

    def __init__(
        self, name: str, method: Method, hues: Sequence[float], width: float, fusion: Fusion
    ) -> None:
        super().__init__(name, method.run_time)
        self._method, self._width, self._fusion = method, width, fusion
        self._finders = [HueFinder(hue) for hue in hues]
        self._chosen = self._finders[0]
        self._is_running = False

    def step(
        self, tick: Tick, grant: str | None, frame: Frame, camera: Camera, *others: Any
    ) -> tuple[Request, Result]:
        """`others` are the right eye's frame and camera, the memory, and a hint for each hue."""
        right_frame, right_camera, memory, hints = others
        self._right: tuple[Frame, Camera] = right_frame, right_camera
        self._is_running = False
        _, seen = super().step(tick, grant, frame, camera)
        memory = [] if tick.starts_epoch else memory
        remembered = {finder: _known(memory, finder.hue) for finder in self._finders}
        just_seen = {observation.hue for observation in seen or ()}

        def need(pair: tuple[HueFinder, float | None]) -> tuple[bool, float]:
            finder, hint = pair
            known = remembered[finder]
            age = 0 if finder.hue in just_seen else known.age + 1 if known else AGE_IF_UNKNOWN
            interest = (hint or 0) + LEAST_INTEREST
            return self._is_running and finder is self._chosen, interest * (age + 1)

        for finder, _ in sorted(zip(self._finders, hints, strict=True), key=need, reverse=True):
            known = remembered[finder]
            if target := self._target(finder, frame, camera) or (known and known.position):
                self._chosen = finder
                return Request(1.0, target), seen
        return NO_REQUEST, seen

    def work(self, step: int, frame: Frame, camera: Camera) -> Result:
        if step < self.run_time:
            self._is_running = True
            return None
        seen = []
        for finder in [self._chosen] if self._method.fixates else self._finders:
            if left := sight(finder, frame, camera):
                right = sight(finder, *self._right) if self._method.fixates else None
                if found := self._fusion(read_cues(self._method.cues, left, right, self._width)):
                    position = left.at(found.metres)
                    seen.append(Observation(*position, Kind.OBJECT, finder.hue, found.sigma))
        return seen

    def _target(self, finder: HueFinder, frame: Frame, camera: Camera) -> Vector | None:
        left, right = sight(finder, frame, camera), sight(finder, *self._right)
        if left and right and (target := fixation_target(left, right)):
            return target
        either = left or right
        return either.at(FIXATION_DISTANCE) if either else None


def _known(memory: list[ProtoObject], hue: float) -> ProtoObject | None:
    same = (t for t in memory if t.kind == Kind.OBJECT and hue_difference(t.hue, hue) < 1)
    return min(same, key=lambda thing: thing.age, default=None)
