"""Keeps an object of one hue in the middle of the image."""

from mml_core.geometry import Camera
from mml_core.records import NO_REQUEST, Frame, Kind, Observation, Request, Tick
from perception_modules.blobs import HueFinder
from perception_modules.gaze_module import GazeModule, Percept


class ColourTracker(GazeModule):
    """Asks for the gaze while its hue is in view.

    As in the thesis, memory hears of the object only while it is looked at: within `fovea`
    radians of the optical axis. The object's centre is taken to be at `height`.
    """

    def __init__(self, hue: float, height: float, fovea: float) -> None:
        self._finder = HueFinder(hue)
        self._height = height
        self._fovea = fovea

    def step(self, tick: Tick, frame: Frame, camera: Camera) -> Percept:
        blobs = self._finder.blobs(frame)
        position = camera.on_plane(*blobs[0].centre, self._height) if blobs else None
        if position is None:
            return NO_REQUEST, []
        if camera.angle_to(position) > self._fovea:
            return Request(1.0, position), []
        pixel_size = camera.to_optical(position)[2] / camera.lens.fx
        seen = Observation(*position, Kind.OBJECT, self._finder.hue, sigma=pixel_size)
        return Request(1.0, position), [seen]
