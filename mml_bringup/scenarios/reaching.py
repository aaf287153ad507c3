"""Reaching while interacting (thesis 4.2): one gaze for three moving objects and a partner."""

import math
from collections.abc import Callable
from functools import partial

from pydantic import Field, PositiveFloat

from mml_bringup.scenarios.assembly import Scenario, with_files
from mml_bringup.settings import Settings, Strict, validated
from mml_core import icub, topics
from mml_core.errors import pick
from mml_core.geometry import Lens, clamp
from mml_core.graph import Node
from mml_core.sampling import stream
from mml_manager import Arbiter
from mml_manager.arbiter_part import ArbiterPart
from mml_manager.thesis_gazes import SaliencyGaze, TaskBasedGaze
from perception_modules.colour_tracker import ColourTracker
from perception_modules.exploration import Explorer
from perception_modules.gaze_module import GazeModule
from perception_modules.human import HumanInteraction
from perception_modules.motion import MotionDetector
from scene_memory.working_memory import WorkingMemory
from task_policies.reaching import ProgrammedReaching, QLearningReaching
from task_policies.reaching_monitor import ReachingMonitor, ReachingTask
from world_bridges.embedded.icub_world import EmbeddedICub
from world_bridges.tabletop import HAND_HEIGHT, OBJECT_HEIGHT, Tabletop, TabletopSetup
from world_bridges.world import World

HUES = {"red": 0.0, "green": 120.0, "blue": 240.0}
PARTNER = "human"
MAX_AGE = 20
MEMORY_GATE = 1.0  # each hue is one object, so its position may jump anywhere on the table
POLICIES = {
    "default": QLearningReaching,
    "thesis": QLearningReaching,
    "programmed": ProgrammedReaching,
}
MEMORIES = {"default": WorkingMemory, "thesis": WorkingMemory}


class Parameters(Strict):
    """What the thesis leaves open. docs/scenarios.md says how the values were fitted."""

    image_width: int = Field(160, ge=16, le=4096)
    view_degrees: float = Field(50.0, gt=0, lt=170)
    fovea_degrees: PositiveFloat = 6.0
    nearest_object: PositiveFloat = 0.27
    farthest_object: PositiveFloat = 0.60
    partner_height: PositiveFloat = 0.92
    reach_radius: PositiveFloat = 0.12
    hand_home_ahead: float = 0.02
    metres_per_degree: PositiveFloat = 0.0025  # a step's hand travel for each deg/s of the thesis
    boredom_rate: PositiveFloat | None = None  # None: drawn for each seed


def draw_setup(parameters: Parameters, seed: int) -> tuple[TabletopSetup, ReachingTask]:
    """One of the random experimental setups of section 4.3."""
    rng = stream(seed, "reaching setup")
    hues = tuple(HUES.values())
    base_rewards = rng.uniform(0, 0.99, len(hues))
    base_rewards[rng.integers(len(hues))] = 1.0
    boredom_rate = clamp(rng.normal(0.18, 0.05), 0.1, 0.3)
    scale, width = parameters.metres_per_degree, parameters.image_width
    setup = TabletopSetup(
        lens=Lens.with_view(width, width * 3 // 4, parameters.view_degrees),
        hues=hues,
        move_chances=tuple(rng.random(len(hues)).tolist()),
        ahead=(parameters.nearest_object, parameters.farthest_object),
        sideways=(-0.15, 0.15),
        partners=((0.75, 0.0, parameters.partner_height),),
        hand_home=(parameters.hand_home_ahead, 0.36, HAND_HEIGHT),
        hand_speeds=(scale * rng.uniform(10, 20), scale * rng.uniform(20, 40)),
    )
    task = ReachingTask(
        dict(zip(hues, base_rewards.tolist(), strict=True)),
        (parameters.boredom_rate or boredom_rate,),
        parameters.reach_radius,
    )
    return setup, task


def _embedded(scene: Tabletop, settings: Settings) -> World:
    return EmbeddedICub(scene)


def _gazebo(scene: Tabletop, settings: Settings) -> World:
    from world_bridges.gazebo.icub_world import GazeboICub

    return GazeboICub(scene, gui=settings.gui)


WORLDS = {"embedded": _embedded, "gazebo": _gazebo}


def _gaze_node(name: str, build: Callable[[], GazeModule]) -> Node:
    outputs = [topics.request_of(name), topics.observations_of(name)]
    return Node(name, build, [topics.TICK, topics.FRAME, topics.CAMERA], outputs)


def describe(settings: Settings) -> Scenario:
    parameters = validated(Parameters, settings.parameters, "parameter")
    world = pick("world", settings.world, WORLDS)
    policy = pick("policy", settings.policy, POLICIES)
    seed = settings.seed
    setup, task = draw_setup(parameters, seed)
    fovea = math.radians(parameters.fovea_degrees)
    scenario = Scenario(
        world=lambda: world(Tabletop(setup, seed), settings),
        senses=[topics.FRAME, topics.CAMERA, topics.JOINTS, topics.HAND, topics.TRUTH],
        commands=[topics.GAZE, topics.HAND_TARGET],
        modules=[
            *(
                _gaze_node(name, partial(ColourTracker, hue, OBJECT_HEIGHT, fovea))
                for name, hue in HUES.items()
            ),
            _gaze_node("motion", MotionDetector),
            _gaze_node("explore", lambda: Explorer(stream(seed, "explore"))),
            _gaze_node(PARTNER, partial(HumanInteraction, setup.partners[0], fovea)),
        ],
        memory=partial(pick("memory", settings.memory, MEMORIES), MAX_AGE, MEMORY_GATE),
        monitor=Node(
            "monitor",
            partial(ReachingMonitor, task),
            [topics.TICK, topics.TRUTH, topics.HAND, topics.CAMERA],
            [topics.REWARD, topics.OUTCOME],
        ),
        policy=Node(
            "policy",
            lambda: with_files(policy(setup.hues, stream(seed, "policy")), settings),
            [topics.TICK, topics.MEMORY, topics.HAND, topics.REWARD, topics.OUTCOME],
            [topics.HAND_TARGET, *map(topics.hint_for, HUES)],
        ),
        hinted=list(HUES),
        baselines=("perfect", "saliency", "task-based"),
    )
    _apply_baseline(scenario, settings)
    return scenario


def _apply_baseline(scenario: Scenario, settings: Settings) -> None:
    """The thesis's comparisons that are no learner, and so need their own wiring."""
    names, rng = scenario.module_names, stream(settings.seed, "arbiter")
    if settings.learner == "perfect":
        partner_only = Arbiter(names, "fixed", schedule=[names.index(PARTNER)])
        scenario.memory_sources = [topics.TRUTH]
        scenario.arbiter = partial(ArbiterPart, partner_only, names, scenario.hinted, None)
    elif settings.learner == "saliency":
        eye = (icub.NECK[0] + icub.EYES_AHEAD_OF_NECK, 0.0, icub.NECK[2] + icub.EYES_ABOVE_NECK)
        scenario.arbiter = partial(SaliencyGaze, names, eye, rng)
    elif settings.learner == "task-based":
        scenario.arbiter = partial(TaskBasedGaze, names, scenario.hinted, [PARTNER], rng)
