"""Keeps eye contact with a partner."""

from mml_core.geometry import Camera, Vector
from mml_core.records import Frame, Kind, Observation, Request, Tick
from perception_modules.gaze_module import GazeModule, Percept


class HumanInteraction(GazeModule):
    """Always asks to look at the partner. As in the thesis, it is told where the partner sits."""

    def __init__(self, partner: Vector, fovea: float) -> None:
        self._partner = partner
        self._fovea = fovea

    def step(self, tick: Tick, frame: Frame, camera: Camera) -> Percept:
        looked_at = camera.angle_to(self._partner) <= self._fovea
        seen = [Observation(*self._partner, Kind.PERSON)] if looked_at else []
        return Request(1.0, self._partner), seen
