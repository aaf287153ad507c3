"""The arena's floor and balls, seen from the rover's mast."""

from functools import partial

from mml_core import topics
from mml_core.geometry import Camera
from mml_core.records import Frame, Observation, Pixels
from world_bridges.arena import BALL_RADIUS, Arena, rover_camera
from world_bridges.embedded.canvas import Ball, Canvas, colour_of_hue
from world_bridges.world import Signals, World

FLOOR = (170, 175, 178)


def render(camera: Camera, balls: list[Observation]) -> Pixels:
    canvas = Canvas(camera, FLOOR)
    canvas.balls([Ball(ball[:3], BALL_RADIUS, colour_of_hue(ball.hue)) for ball in balls])
    return canvas.pixels


class EmbeddedRover(World):
    """Its wheels follow each command at once, and its odometry is exact."""

    def __init__(self, scene: Arena) -> None:
        self.scene = scene

    def reset(self) -> Signals:
        self.scene.reset()
        return self._senses()

    def step(self, commands: Signals) -> Signals:
        self.scene.advance(commands[topics.DRIVE])
        return self._senses()

    def _senses(self) -> Signals:
        scene = self.scene
        camera = rover_camera(scene.rover, scene.setup.lens)
        return {
            topics.FRAME: Frame(partial(render, camera, scene.balls)),
            topics.CAMERA: camera,
            topics.ODOMETRY: scene.rover,
            topics.TRUTH: scene.balls,
        }
