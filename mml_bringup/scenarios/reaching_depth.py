"""Reaching for objects at unknown heights: depth cues take the place of the colour trackers."""

import math
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from pydantic import Field, PositiveFloat

from mml_bringup.scenarios import reaching
from mml_bringup.scenarios.assembly import Scenario
from mml_bringup.settings import Settings, validated
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Node
from mml_core.sampling import stream
from perception_modules.blobs import HueFinder
from perception_modules.depth.cues import CUES, read_cues
from perception_modules.depth.fusion import Fusion
from perception_modules.depth.module import DepthModule, Method
from perception_modules.depth.view import sight
from world_bridges.embedded.stereo_tabletop import RaisedTabletop, StereoICub, WithEncoders
from world_bridges.tabletop import OBJECT_RADIUS, TabletopSetup
from world_bridges.world import World

METHODS = {
    "familiar_size": Method(("familiar-size",), 1, fixates=False),
    "vergence": Method(("familiar-size", "vergence"), 2),
    "stereo": Method(CUES, 3),
}
WIDTH = 2 * OBJECT_RADIUS
TRAINING_LOOKS = 60
TRAINING_SEED = 2**40  # no run's


class Parameters(reaching.Parameters):
    """The hand must come twice as near as in `reaching`, or heights would hardly matter."""

    image_width: int = Field(160, ge=80, le=1280)
    nearest_object: PositiveFloat = 0.27
    farthest_object: PositiveFloat = 0.37
    reach_radius: PositiveFloat = 0.06
    table: Literal["thesis"] = "thesis"
    highest_object: float = Field(0.2, ge=0, le=0.25)  # above where it would rest on the table
    assume_table: bool = False  # keep the colour trackers, for comparison


@cache
def learned_fusion(setup: TabletopSetup, highest: float) -> Fusion:
    """From looks at a still object in the embedded world, whose true place is given."""
    alone = replace(setup, hues=setup.hues[:1], move_chances=(0.0,))
    scene = RaisedTabletop(alone, TRAINING_SEED, highest)
    world = WithEncoders(StereoICub(scene), stream(TRAINING_SEED, "encoders"))
    finder, looks, distances = HueFinder(alone.hues[0]), [], []
    for _ in range(TRAINING_LOOKS):
        world.reset()
        senses = world.step({topics.GAZE: scene.objects[0], topics.HAND_TARGET: None})
        if left := sight(finder, senses[topics.FRAME], senses[topics.CAMERA]):
            right = sight(finder, senses[topics.RIGHT_FRAME], senses[topics.RIGHT_CAMERA])
            looks.append(read_cues(CUES, left, right, WIDTH))
            distances.append(math.dist(left.camera.position, scene.objects[0]))
    return Fusion(looks, distances)


def _world(setup: TabletopSetup, highest: float, settings: Settings) -> World:
    scene, rng = RaisedTabletop(setup, settings.seed, highest), stream(settings.seed, "encoders")
    if settings.world == "embedded":
        return WithEncoders(StereoICub(scene), rng)
    from world_bridges.gazebo.icub_world import GazeboICub

    return WithEncoders(GazeboICub(scene, gui=settings.gui, stereo=True), rng)


def _depth_node(name: str, setup: TabletopSetup, highest: float) -> Node:
    eyes = [topics.FRAME, topics.CAMERA, topics.RIGHT_FRAME, topics.RIGHT_CAMERA]
    hints = [topics.hint_for(colour) for colour in reaching.HUES]
    hues = list(reaching.HUES.values())
    return Node(
        name,
        lambda: DepthModule(name, METHODS[name], hues, WIDTH, learned_fusion(setup, highest)),
        [topics.TICK, topics.GRANT, *eyes, topics.MEMORY, hints],
        [topics.request_of(name), topics.observations_of(name)],
    )


def describe(settings: Settings) -> Scenario:
    parameters = validated(Parameters, settings.parameters, "parameter")
    inherited = parameters.model_dump(include=set(reaching.Parameters.model_fields))
    scenario = reaching.describe(settings.model_copy(update={"parameters": inherited}))
    setup, highest = reaching.draw_setup(parameters, settings.seed)[0], parameters.highest_object
    scenario.world = partial(_world, setup, highest, settings)
    scenario.senses = [*scenario.senses, topics.RIGHT_FRAME, topics.RIGHT_CAMERA]
    if parameters.assume_table or settings.learner == "perfect":
        return scenario
    if scenario.arbiter:
        raise MmlError(f"'{settings.learner}' works only with the colour trackers of `reaching`")
    others = [module for module in scenario.modules if module.name not in reaching.HUES]
    return replace(
        scenario,
        modules=[*(_depth_node(name, setup, highest) for name in METHODS), *others],
        hinted=[name for name in scenario.hinted if name not in reaching.HUES],
        useful=[*METHODS, reaching.PARTNER, "explore"],
        run_times={name: method.run_time for name, method in METHODS.items()},
    )
