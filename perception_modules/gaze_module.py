"""What the modules that compete for the gaze have in common."""

from abc import abstractmethod

from mml_core.geometry import Camera
from mml_core.graph import Part
from mml_core.records import Frame, Observation, Request, Tick

Percept = tuple[Request, list[Observation]]

# Where a direction alone is known, the gaze target lies this far along it.
FIXATION_DISTANCE = 0.6


class GazeModule(Part):
    """A module that runs in every step, and asks for the gaze. Write its `step`."""

    @abstractmethod
    def step(self, tick: Tick, frame: Frame, camera: Camera) -> Percept:
        """Looks at one frame.

        Args:
            tick: The robot's time in seconds, and whether an epoch starts.
            frame: The camera's image.
            camera: The camera's lens and pose when it took the frame.

        Returns:
            Where the module wants to look next, and what it has seen for certain. Both are in
                metres,
            in the fixed frame.
        """
