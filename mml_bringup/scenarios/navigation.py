"""Navigation (thesis chapter 5): one CPU for six modules, on a rover that collects a target."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Literal, NamedTuple

from numpy.random import Generator
from pydantic import Field

from mml_bringup.scenarios.assembly import Scenario, compute_node, with_files
from mml_bringup.settings import Settings, validated
from mml_core import topics
from mml_core.errors import MmlError, pick
from mml_core.geometry import Lens
from mml_core.graph import Node, Part
from mml_core.models import Strict
from mml_core.sampling import stream
from perception_modules.localization import Localizer, MovementDetector
from scene_memory.kalman_memory import KalmanMemory
from scene_memory.working_memory import WorkingMemory
from task_policies.navigation import ModularDriving, NonModularDriving, RandomDriving
from task_policies.navigation_monitor import NavigationMonitor, NavigationTask
from task_policies.navigation_planner import PlannedDriving
from task_policies.policy import Policy
from world_bridges.arena import BALL_RADIUS, Arena, ArenaSetup, Item
from world_bridges.embedded.rover_world import EmbeddedRover
from world_bridges.world import World

RED, GREEN, BLUE = 0.0, 120.0, 240.0
HUES = {"red": RED, "green": GREEN, "blue": BLUE}
ABSENT_HUES = (60.0, 180.0, 300.0)
OBSTACLES = {  # Table 5.1
    "A": (Item(BLUE, moves=False),),
    "B": (Item(GREEN, moves=True),),
    "C": (Item(GREEN, moves=True), Item(BLUE, moves=False)),
    "D": (Item(BLUE, moves=True), Item(GREEN, moves=False)),
    "E": (Item(GREEN, moves=True), Item(BLUE, moves=False), Item(BLUE, moves=False)),
}

# Table 5.2
LOCALIZING_STEPS, MOTION_STEPS = 2, 4
MAX_AGE = 100
# Unlike Table 4.2, it gives plain rates and no sensitivity to reward: so no regulation.
MML_RATES = {"alpha": 0.001, "beta": 0.001, "gamma": 0.99, "history": 40, "regulation": 0.0}

VIEW_DEGREES = 90.0
NON_MODULAR_LENS = Lens.with_view(30, 30, VIEW_DEGREES)
CLEARANCE = 0.35
POLICY_SENSES = (topics.TICK, topics.MEMORY, topics.ODOMETRY, topics.CAMERA)
MATCH_RADIUS = 1.0
MEMORIES: dict[str, Callable[[], Part]] = {
    "default": partial(
        KalmanMemory, MAX_AGE, MATCH_RADIUS, wander=0.01, acceleration=0.02, speed=0.05
    ),
    "thesis": partial(WorkingMemory, MAX_AGE, MATCH_RADIUS),
}


class Parameters(Strict):
    """The setting, and what the thesis leaves open, fitted as docs/results/thesis.md says."""

    setting: Literal["A", "B", "C", "D", "E"] = "C"
    useless_modules: int = Field(0, ge=0, le=500)
    image_width: int = Field(64, ge=16, le=4096)
    half_width: float = Field(0.9, ge=0.75, le=100)  # less might leave no room for the clearance
    margin: float = Field(0.8, ge=0, le=100)
    pickup_radius: float = Field(0.33, gt=0, lt=CLEARANCE)
    collision_radius: float = Field(0.23, gt=0, lt=CLEARANCE)


class Module(NamedTuple):
    kind: type[Localizer]
    hue: float
    run_time: int

    def node(self, name: str, needs_grant: bool) -> Node:
        needs = name if needs_grant else None
        return compute_node(name, partial(self.kind, needs, self.run_time, self.hue, BALL_RADIUS))


class NoArbiter(Part):
    def step(self, *_: object) -> tuple[None, None]:
        return None, None


LOCALIZERS = {f"locate_{c}": Module(Localizer, hue, LOCALIZING_STEPS) for c, hue in HUES.items()}
DETECTORS = {f"motion_{c}": Module(MovementDetector, hue, MOTION_STEPS) for c, hue in HUES.items()}


def arena_setup(parameters: Parameters, lens: Lens | None = None) -> ArenaSetup:
    width = parameters.image_width
    return ArenaSetup(
        lens or Lens.with_view(width, width * 3 // 4, VIEW_DEGREES),
        parameters.half_width,
        (Item(RED, moves=False), *OBSTACLES[parameters.setting]),
        CLEARANCE,
        parameters.margin,
    )


def _embedded(scene: Arena, settings: Settings) -> World:
    return EmbeddedRover(scene)


def _gazebo(scene: Arena, settings: Settings) -> World:
    from world_bridges.gazebo.rover_world import GazeboRover

    return GazeboRover(scene, gui=settings.gui)


WORLDS = {"embedded": _embedded, "gazebo": _gazebo}


def _useless(count: int) -> dict[str, Module]:
    """Localizers that work as hard as the others, for hues that nothing has."""
    return {
        f"idle_{number}": Module(Localizer, hue, LOCALIZING_STEPS)
        for number, hue in zip(range(1, count + 1), cycle(ABSENT_HUES))
    }


def _planner_node(settings: Settings, task: NavigationTask) -> Node:
    lookers = LOCALIZERS | DETECTORS
    hues = [module.hue for module in lookers.values()]
    results = [topics.observations_of(name) for name in lookers]
    return Node(
        "policy",
        partial(PlannedDriving, task, hues),
        [*POLICY_SENSES, results, topics.OUTCOME],
        [topics.DRIVE, *map(topics.hint_for, LOCALIZERS)],
    )


def _thesis_node(settings: Settings, task: NavigationTask) -> Node:
    policies: dict[str, Callable[[Generator], Policy]] = {
        "thesis": partial(ModularDriving, task),
        "non-modular": partial(NonModularDriving, list(HUES.values())),
        "random": RandomDriving,
    }
    build = policies[settings.policy]
    return Node(
        "policy",
        lambda: with_files(build(stream(settings.seed, "policy")), settings),
        [*POLICY_SENSES, topics.REWARD, topics.OUTCOME],
        [topics.DRIVE],
    )


POLICY_NODES = {
    "default": _planner_node,
    **dict.fromkeys(("thesis", "non-modular", "random"), _thesis_node),
}


def describe(settings: Settings) -> Scenario:
    parameters = validated(Parameters, settings.parameters, "parameter")
    world = pick("world", settings.world, WORLDS)
    memory = pick("memory", settings.memory, MEMORIES)
    task = NavigationTask(RED, parameters.pickup_radius, parameters.collision_radius)
    setup = arena_setup(parameters)
    modules = LOCALIZERS | DETECTORS | _useless(parameters.useless_modules)
    unconstrained = settings.learner == "unconstrained"
    if settings.policy == "non-modular":
        if not unconstrained:
            raise MmlError("The non-modular policy reads every frame: use learner 'unconstrained'")
        setup = arena_setup(parameters, NON_MODULAR_LENS)
        modules = {name: module._replace(run_time=1) for name, module in LOCALIZERS.items()}
        memory = partial(WorkingMemory, 0, MATCH_RADIUS)
    return Scenario(
        world=lambda: world(Arena(setup, settings.seed), settings),
        senses=[topics.FRAME, topics.CAMERA, topics.ODOMETRY, topics.TRUTH],
        commands=[topics.DRIVE],
        modules=[module.node(name, not unconstrained) for name, module in modules.items()],
        memory=memory,
        monitor=Node(
            "monitor",
            partial(NavigationMonitor, task),
            [topics.TICK, topics.TRUTH, topics.ODOMETRY],
            [topics.REWARD, topics.OUTCOME],
        ),
        policy=pick("policy", settings.policy, POLICY_NODES)(settings, task),
        hinted=list(LOCALIZERS) if settings.policy == "default" else [],
        useful=list(LOCALIZERS),
        run_times={name: module.run_time for name, module in modules.items()},
        learner_defaults={"mml": MML_RATES},
        baselines=("perfect", "unconstrained"),
        memory_sources=[topics.TRUTH] if settings.learner == "perfect" else None,
        arbiter=NoArbiter if unconstrained or settings.learner == "perfect" else None,
    )
