"""What the modules that compete for the gaze have in common."""

from abc import abstractmethod

from mml_core.geometry import Camera
from mml_core.graph import Part
from mml_core.records import Frame, Observation, Request, Tick

Percept = tuple[Request, list[Observation]]

# Where a direction alone is known, the gaze target lies this far along it.
FIXATION_DISTANCE = 0.6


class GazeModule(Part):
    @abstractmethod
    def step(self, tick: Tick, frame: Frame, camera: Camera) -> Percept:
        """Where the module wants to look next, and what it has seen for certain."""
