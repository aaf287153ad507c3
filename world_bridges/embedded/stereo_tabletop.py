"""The reaching scene with objects at any height, seen by both of the iCub's eyes."""

from functools import partial

import numpy as np

from mml_core import icub, topics
from mml_core.geometry import Vector, clamp
from mml_core.records import Frame
from world_bridges.embedded.eye_encoders import as_measured, eye_cameras
from world_bridges.embedded.icub_world import EmbeddedICub, render
from world_bridges.tabletop import HAND_HEIGHT, OBJECT_HEIGHT, Tabletop, TabletopSetup
from world_bridges.world import Signals, World


class RaisedTabletop(Tabletop):
    """Each object floats at a height of its own, drawn for each epoch. The hand rises too."""

    def __init__(self, setup: TabletopSetup, seed: int, highest: float) -> None:
        super().__init__(setup, seed)
        self._highest = highest

    def reset(self) -> None:
        super().reset()
        lifts = self._rng.uniform(0, self._highest, len(self.objects)).tolist()
        self.objects = [(x, y, z + up) for (x, y, z), up in zip(self.objects, lifts, strict=True)]

    def _hand_towards(self, target: Vector) -> Vector:
        (x, y, z), speed = self.hand, self.setup.hand_speeds[0]
        wanted = clamp(target[2], HAND_HEIGHT, max(HAND_HEIGHT, OBJECT_HEIGHT + self._highest))
        self.hand = x, y, z + clamp(wanted - z, -speed, speed)
        return super()._hand_towards(target)


class StereoICub(EmbeddedICub):
    def _senses(self) -> Signals:
        scene = self.scene
        camera = icub.eye_camera(self._head, scene.setup.lens, icub.RIGHT_EYE)
        right = Frame(partial(render, camera, scene.setup, scene.objects, scene.hand))
        return {**super()._senses(), topics.RIGHT_FRAME: right}


class WithEncoders(World):
    """Gives any simulated iCub both cameras, where its noisy eye encoders say they point."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        self._world, self._rng = world, rng

    def reset(self) -> Signals:
        return self._measured(self._world.reset())

    def step(self, commands: Signals) -> Signals:
        return self._measured(self._world.step(commands))

    def close(self) -> None:
        self._world.close()

    def _measured(self, senses: Signals) -> Signals:
        joints = senses[topics.JOINTS]
        head = as_measured(icub.Head(*(joints[name] for name in icub.Head._fields)), self._rng)
        left, right = eye_cameras(head, senses[topics.CAMERA].lens)
        measured = {topics.CAMERA: left, topics.RIGHT_CAMERA: right}
        return {**senses, **measured, topics.JOINTS: joints | head._asdict()}
