"""The table, objects, hand and partners, seen through the iCub's left eye."""

from functools import partial
from itertools import product

from mml_core import icub, topics
from mml_core.geometry import Camera, Vector
from mml_core.records import Frame, Pixels
from world_bridges import tabletop
from world_bridges.embedded.canvas import Ball, Canvas, colour_of_hue
from world_bridges.tabletop import Tabletop, TabletopSetup
from world_bridges.world import Signals, World

WALL = (205, 200, 195)
TABLE = (140, 150, 158)
SKIN = (170, 190, 225)
SHIRT = (95, 85, 80)
EYE = (50, 45, 45)
HAND = (240, 240, 240)
HAND_RADIUS = 0.02

_NEAR_RIGHT, _NEAR_LEFT, _FAR_RIGHT, _FAR_LEFT = product(
    tabletop.TABLE_AHEAD, tabletop.TABLE_SIDEWAYS, [tabletop.TABLE_HEIGHT]
)


def render(camera: Camera, setup: TabletopSetup, objects: list[Vector], hand: Vector) -> Pixels:
    canvas = Canvas(camera, WALL)
    face = tabletop.FACE_RADIUS
    balls = [Ball(hand, HAND_RADIUS, HAND)]
    for x, y, z in setup.partners:
        canvas.balls([Ball((x + face, y, z - 3 * face), 2.2 * face, SHIRT)])
        balls.append(Ball((x, y, z), face, SKIN))
        balls += [Ball((x - face, y + side, z + 0.02), 0.008, EYE) for side in (-0.025, 0.025)]
    canvas.polygon((_NEAR_RIGHT, _NEAR_LEFT, _FAR_LEFT, _FAR_RIGHT), TABLE)
    for centre, hue in zip(objects, setup.hues, strict=True):
        balls.append(Ball(centre, tabletop.OBJECT_RADIUS, colour_of_hue(hue)))
    canvas.balls(balls)
    return canvas.pixels


class EmbeddedICub(World):
    """A gaze shift completes within one step."""

    def __init__(self, scene: Tabletop) -> None:
        self.scene = scene
        self._look_at(tabletop.HOME_GAZE)

    def reset(self) -> Signals:
        self.scene.reset()
        self._look_at(tabletop.HOME_GAZE)
        return self._senses()

    def step(self, commands: Signals) -> Signals:
        self.scene.advance(commands[topics.HAND_TARGET])
        if commands[topics.GAZE] is not None:
            self._look_at(commands[topics.GAZE])
        return self._senses()

    def _look_at(self, target: Vector) -> None:
        self._head = icub.fixate(target)
        self._camera = icub.eye_camera(self._head, self.scene.setup.lens)

    def _senses(self) -> Signals:
        scene = self.scene
        return {
            topics.FRAME: Frame(
                partial(render, self._camera, scene.setup, scene.objects, scene.hand)
            ),
            topics.CAMERA: self._camera,
            topics.JOINTS: self._head._asdict(),
            topics.HAND: scene.hand,
            topics.TRUTH: scene.truth(),
        }
