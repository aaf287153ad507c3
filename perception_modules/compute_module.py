"""What the modules that compete for the CPU have in common."""

from abc import abstractmethod

from mml_core.geometry import Camera
from mml_core.graph import Part
from mml_core.records import Frame, Observation, Request, Tick

ALWAYS_ASKS = Request(1.0)

# None while there is no result. An empty list is one: the module looked, and saw nothing.
Result = list[Observation] | None


class ComputeModule(Part):
    """Needs the grant for `run_time` steps in a row; if it loses it sooner, the work is lost.

    Without the grant it does not touch the frame. With `name=None` it needs no grant.
    """

    run_time = 1  # what `--module` builds it with

    def __init__(self, name: str | None, run_time: int) -> None:
        self.run_time = run_time
        self._name = name
        self._steps_done = 0

    def step(
        self, tick: Tick, grant: str | None, frame: Frame, camera: Camera
    ) -> tuple[Request, Result]:
        if tick.starts_epoch:
            self._steps_done = 0
        if grant != self._name and self._name is not None:
            self._steps_done = 0
            return ALWAYS_ASKS, None
        step = self._steps_done + 1
        self._steps_done = step % self.run_time
        return ALWAYS_ASKS, self.work(step, frame, camera)

    @abstractmethod
    def work(self, step: int, frame: Frame, camera: Camera) -> Result:
        """One step of a run, counted from 1. Only the last may have a result."""
