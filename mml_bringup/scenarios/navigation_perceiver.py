"""Navigation among obstacles of any colour, with a perceiver that learns from collisions."""

from dataclasses import replace
from functools import partial

from pydantic import Field

from mml_bringup.scenarios import navigation
from mml_bringup.scenarios.assembly import Scenario
from mml_bringup.settings import Settings, validated
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Carries, Node, Topic
from mml_core.sampling import stream
from perception_modules.perceivers.collisions import CollisionLearner
from perception_modules.perceivers.reflex import Reflex
from task_policies.navigation import ACTIONS
from world_bridges.arena import Arena, ArenaSetup, Item

PERCEIVER = "perceiver"
FILE = "perceivers.json"
WANTED_DRIVE = Topic("policy/cmd_vel", Carries.DRIVE)
SWERVE = max(action.turn_rate for action in ACTIONS)
OBSTACLE_HUES = (30.0, 330.0)  # any but the target's


class Parameters(navigation.Parameters):
    obstacles: int = Field(4, ge=0, le=6)  # in place of the setting's
    perceiver: bool = True


class MotleyArena(Arena):
    """Still obstacles take the place of the setting's, with new hues in every epoch."""

    def __init__(self, setup: ArenaSetup, seed: int, obstacles: int) -> None:
        self._hues = partial(stream(seed, "obstacle hues").uniform, *OBSTACLE_HUES)
        items = (setup.items[0], *(Item(self._hues(), moves=False) for _ in range(obstacles)))
        super().__init__(replace(setup, items=items), seed)

    def reset(self) -> None:
        super().reset()
        target, *obstacles = self.balls
        self.balls = [
            target,
            *(ball._replace(hue=float(round(self._hues()))) for ball in obstacles),
        ]


class ReflexScenario(Scenario):
    def nodes(self, settings: Settings) -> list[Node]:
        """The perceiver vets the policy's command, so unlike other modules it comes after it."""
        nodes = super().nodes(settings)
        reflex = self.modules[self.module_names.index(PERCEIVER)]
        nodes.remove(reflex)
        nodes.insert(nodes.index(self.policy) + 1, reflex)
        return nodes


def _reflex(settings: Settings) -> Reflex:
    """Perceivers that lie beside the given strategy are used as they are."""
    beside = settings.strategy and settings.strategy.with_name(FILE)
    stored = beside if beside and beside.exists() else None
    learner = None if stored else CollisionLearner()
    return Reflex(PERCEIVER, SWERVE, learner, stored, settings.output(FILE))


def describe(settings: Settings) -> Scenario:
    parameters = validated(Parameters, settings.parameters, "parameter")
    inherited = parameters.model_dump(include=set(navigation.Parameters.model_fields))
    scenario = navigation.describe(settings.model_copy(update={"parameters": inherited}))
    arena = partial(
        MotleyArena, navigation.arena_setup(parameters), settings.seed, parameters.obstacles
    )
    scenario.world = lambda: navigation.WORLDS[settings.world](arena(), settings)
    if not parameters.perceiver or settings.learner == "perfect":
        return scenario
    if scenario.arbiter:
        raise MmlError(f"The perceiver needs grants, and '{settings.learner}' gives none")
    reflex = Node(
        PERCEIVER,
        partial(_reflex, settings),
        [topics.TICK, topics.GRANT, topics.FRAME, WANTED_DRIVE, topics.OUTCOME],
        [
            topics.request_of(PERCEIVER),
            topics.observations_of(PERCEIVER),
            topics.hint_for(PERCEIVER),
            topics.DRIVE,
        ],
    )
    outputs = [WANTED_DRIVE if t == topics.DRIVE else t for t in scenario.policy.outputs]
    return replace(
        ReflexScenario(**vars(scenario)),
        modules=[*scenario.modules, reflex],
        policy=replace(scenario.policy, outputs=outputs),
        hinted=[*scenario.hinted, PERCEIVER],
        useful=[*scenario.useful, PERCEIVER],
    )
