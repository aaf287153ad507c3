"""What the modules that compete for the CPU have in common."""

from abc import abstractmethod

from mml_core.geometry import Camera
from mml_core.graph import Part
from mml_core.records import Frame, Observation, Request, Tick

ALWAYS_ASKS = Request(1.0)

# None while there is no result. An empty list is one: the module looked, and saw nothing.
Result = list[Observation] | None


class ComputeModule(Part):
    """A module that runs only while it has the grant. Write its `work`.

    Args:
        name: The grant that it needs. With None it needs none.
        run_time: For how many steps in a row it needs the grant. If it loses the grant sooner,
            the work is lost.
    """

    run_time = 1  # what `--module` builds it with

    def __init__(self, name: str | None, run_time: int) -> None:
        self.run_time = run_time
        self._name = name
        self._steps_done = 0

    def step(
        self, tick: Tick, grant: str | None, frame: Frame, camera: Camera
    ) -> tuple[Request, Result]:
        """Calls `work` if `grant` is its own name. Otherwise `frame` and `camera` are not touched.

        A `tick` that starts an epoch drops unfinished work.

        Returns:
            Its request, which is always 1, and the result of `work` or None.
        """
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
        """Does one step of a run.

        Args:
            step: From 1 to `run_time`. Only the last may have a result.
            frame: The camera's image in this step.
            camera: The camera's lens and pose when it took the frame.

        Returns:
            None until there is a result, and then the observations, in metres in the fixed frame.
        """
