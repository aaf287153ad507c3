"""Reaching while interacting (thesis 4.2): one gaze for three moving objects and a partner."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from mml_bringup.scenarios.arbiter import gate_part
from mml_bringup.scenarios.assembly import Scenario, gaze_node, with_files
from mml_bringup.scenarios.busy_table import (
    BUSY_HUES,
    BUSY_PARTNERS,
    ChangingMonitor,
    ChangingTabletop,
    Setup,
    busy_setups,
)
from mml_bringup.settings import Settings, validated
from mml_core import icub, topics
from mml_core.errors import pick
from mml_core.geometry import Lens, clamp
from mml_core.graph import Node, Part
from mml_core.models import Strict
from mml_core.sampling import stream
from mml_manager.thesis_gazes import SaliencyGaze, TaskBasedGaze
from perception_modules.colour_tracker import ColourTracker
from perception_modules.distractor import Distractor
from perception_modules.exploration import Explorer
from perception_modules.guided_tracker import GuidedTracker
from perception_modules.human import HumanInteraction
from perception_modules.motion import MotionDetector
from scene_memory.kalman_memory import KalmanMemory
from scene_memory.working_memory import WorkingMemory
from task_policies.policy import Policy
from task_policies.reaching import ProgrammedReaching, QLearningReaching
from task_policies.reaching_monitor import ReachingTask
from task_policies.reaching_planner import Arm, PlannedReaching
from world_bridges.embedded.icub_world import EmbeddedICub
from world_bridges.tabletop import (
    ARM_REACH,
    HAND_HEIGHT,
    OBJECT_HEIGHT,
    TABLE_AHEAD,
    Tabletop,
    TabletopSetup,
)
from world_bridges.world import World

HUES = {"red": 0.0, "green": 120.0, "blue": 240.0}
PARTNER = "human"
MAX_AGE = 20
MATCH_RADIUS = 1.0  # each hue is one object, so its position may jump anywhere on the table
MEMORIES: dict[str, Callable[[], Part]] = {
    "default": partial(KalmanMemory, MAX_AGE, MATCH_RADIUS, wander=0.02, acceleration=0, speed=0),
    "thesis": partial(WorkingMemory, MAX_AGE, MATCH_RADIUS),
}


class Parameters(Strict):
    """What the thesis leaves open. docs/results/thesis.md says how it was fitted."""

    image_width: int = Field(160, ge=16, le=4096)
    view_degrees: float = Field(50.0, ge=5, lt=170)
    fovea_degrees: PositiveFloat = 6.0
    nearest_object: float = Field(0.27, ge=TABLE_AHEAD[0], le=TABLE_AHEAD[1])
    farthest_object: float = Field(0.60, ge=TABLE_AHEAD[0], le=TABLE_AHEAD[1])
    partner_height: PositiveFloat = 0.92
    reach_radius: PositiveFloat = 0.12
    hand_home_ahead: float = 0.02
    metres_per_degree: PositiveFloat = 0.0025  # a step's hand travel for each deg/s of the thesis
    boredom_rate: PositiveFloat | None = None  # None: drawn for each seed
    table: Literal["thesis", "busy", "lifelong"] = "thesis"
    useless_modules: int = Field(0, ge=0, le=500)
    useless_chance: float = Field(0.1, ge=0, le=1)  # that one of them asks, in each step
    look_again: bool = True  # whether hinted trackers look where their object was last seen

    @model_validator(mode="after")
    def _near_is_before_far(self) -> Self:
        if self.nearest_object > self.farthest_object:
            raise ValueError("nearest_object is beyond farthest_object")
        return self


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


def draw_setups(parameters: Parameters, seed: int) -> list[Setup]:
    """The setups that take turns; all but `lifelong` have one."""
    if parameters.table == "thesis":
        return [draw_setup(parameters, seed)]
    narrow = parameters.model_copy(update={"view_degrees": parameters.view_degrees / 2})
    setups = busy_setups(partial(draw_setup, narrow), seed)
    return setups[:1] if parameters.table == "busy" else setups


def _embedded(scene: Tabletop, settings: Settings) -> World:
    return EmbeddedICub(scene)


def _gazebo(scene: Tabletop, settings: Settings) -> World:
    from world_bridges.gazebo.icub_world import GazeboICub

    return GazeboICub(scene, gui=settings.gui)


WORLDS = {"embedded": _embedded, "gazebo": _gazebo}


def _tracker_node(name: str, hue: float, fovea: float, setup: TabletopSetup, guided: bool) -> Node:
    tracker = partial(ColourTracker, hue, OBJECT_HEIGHT, fovea)
    if not guided:
        return gaze_node(name, tracker)
    (near, far), (right, left) = setup.ahead, setup.sideways
    places = [
        (near + ahead * (far - near), right + across * (left - right), OBJECT_HEIGHT)
        for ahead, across in product((0.2, 0.7), (0.75, 0.25))
    ]
    node = gaze_node(name, lambda: GuidedTracker(tracker(), places))
    return replace(node, inputs=[*node.inputs, topics.hint_for(name)])


def _useless_nodes(parameters: Parameters, seed: int) -> list[Node]:
    """Each looks at a place of its own on the wall."""

    def build(number: int) -> Distractor:
        rng = stream(seed, f"useless {number}")
        place = (1.0, rng.uniform(-1, 1), rng.uniform(1.2, 1.5))
        return Distractor(place, parameters.useless_chance, rng)

    numbers = range(parameters.useless_modules)
    return [gaze_node(f"idle_{number + 1}", partial(build, number)) for number in numbers]


def _policy(settings: Settings, setup: TabletopSetup, task: ReachingTask) -> Callable[[], Part]:
    arm = Arm(icub.LEFT_SHOULDER, ARM_REACH[1], task.reach_radius)
    policies: dict[str, Callable[..., Policy]] = {
        "default": partial(PlannedReaching, arm=arm),
        "thesis": QLearningReaching,
        "programmed": ProgrammedReaching,
    }
    build = pick("policy", settings.policy, policies)
    return lambda: with_files(build(setup.hues, stream(settings.seed, "policy")), settings)


def describe(settings: Settings) -> Scenario:
    parameters = validated(Parameters, settings.parameters, "parameter")
    world = pick("world", settings.world, WORLDS)
    seed = settings.seed
    drawn = draw_setups(parameters, seed)
    setups, tasks = [setup for setup, _ in drawn], [task for _, task in drawn]
    setup = setups[0]
    hues, partners = (
        (HUES, [PARTNER]) if parameters.table == "thesis" else (BUSY_HUES, [*BUSY_PARTNERS])
    )
    fovea = math.radians(parameters.fovea_degrees)
    guided = settings.policy == "default" and parameters.look_again
    counting = [name for name, hue in hues.items() if any(hue in t.base_rewards for t in tasks)]
    scenario = Scenario(
        world=lambda: world(ChangingTabletop(setups, seed), settings),
        senses=[topics.FRAME, topics.CAMERA, topics.JOINTS, topics.HAND, topics.TRUTH],
        commands=[topics.GAZE, topics.HAND_TARGET],
        modules=[
            *(_tracker_node(name, hue, fovea, setup, guided) for name, hue in hues.items()),
            gaze_node("motion", MotionDetector),
            gaze_node("explore", lambda: Explorer(stream(seed, "explore"))),
            *(
                gaze_node(name, partial(HumanInteraction, place, fovea))
                for name, place in zip(partners, setup.partners, strict=True)
            ),
            *_useless_nodes(parameters, seed),
        ],
        memory=pick("memory", settings.memory, MEMORIES),
        monitor=Node(
            "monitor",
            partial(ChangingMonitor, tasks),
            [topics.TICK, topics.TRUTH, topics.HAND, topics.CAMERA],
            [topics.REWARD, topics.OUTCOME],
        ),
        policy=Node(
            "policy",
            _policy(settings, setup, tasks[0]),
            [topics.TICK, topics.MEMORY, topics.HAND, topics.REWARD, topics.OUTCOME],
            [topics.HAND_TARGET, *map(topics.hint_for, hues)],
        ),
        hinted=list(hues),
        useful=[*counting, *partners, *([] if guided else ["motion", "explore"])],
        baselines=("perfect", "saliency", "task-based"),
    )
    _apply_baseline(scenario, settings, partners)
    return scenario


def _apply_baseline(scenario: Scenario, settings: Settings, partners: list[str]) -> None:
    """The thesis's comparisons that are no learner, and so need their own wiring."""
    names = list(dict.fromkeys([*scenario.module_names, *settings.modules]))
    rng = stream(settings.seed, "arbiter")
    if settings.learner == "perfect":
        options = {"schedule": list(map(names.index, partners))}
        watching = Settings(scenario=settings.scenario, learner="fixed", learner_options=options)
        scenario.memory_sources = [topics.TRUTH]
        scenario.arbiter = partial(gate_part, watching, names, scenario.hinted, {})
    elif settings.learner == "saliency":
        scenario.arbiter = partial(SaliencyGaze, names, icub.BETWEEN_EYES, rng)
    elif settings.learner == "task-based":
        scenario.arbiter = partial(TaskBasedGaze, names, scenario.hinted, partners, rng)
