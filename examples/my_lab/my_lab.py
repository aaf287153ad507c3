"""A learner, a perception module and a scenario from outside the package: docs/extending.md."""

from functools import partial
from typing import Any

import numpy as np

from mml_bringup.scenarios import Preset
from mml_bringup.scenarios.assembly import Scenario
from mml_bringup.scenarios.own_modules import module_node
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.arrays import checked_array
from mml_core.geometry import BODY_TO_OPTICAL, Camera, Lens
from mml_core.graph import Node, Part
from mml_core.records import SUCCESS, Frame, Observation, ProtoObject, Tick
from mml_core.sampling import stream
from mml_manager import Learner, Situation
from perception_modules.compute_module import ComputeModule, Result
from scene_memory.working_memory import WorkingMemory
from world_bridges.world import Signals, World


class Bandit(Learner):
    """Mostly grants the module whose grants were followed by the most reward."""

    def __init__(self, modules: int, rng: np.random.Generator, exploring: float = 0.2) -> None:
        super().__init__(modules, rng)
        self.exploring = exploring
        self.values = np.zeros(modules)
        self.traces = np.zeros(modules)

    def choose(self, situation: Situation) -> int:
        asking = self.rng.permutation(situation.activity.nonzero()[0])
        explores = not self.frozen and self.rng.random() < self.exploring
        return int(asking[0 if explores else self.values[asking].argmax()])

    def record(self, situation: Situation, granted: int | None, held: bool) -> None:
        self.traces *= 0.5
        if granted is not None:
            self.traces[granted] = 1.0

    def reward(self, value: float) -> None:
        if not self.frozen:
            self.values += 0.1 * self.traces * (value - self.values)

    def end_episode(self) -> None:
        self.traces[:] = 0

    def add_module(self) -> None:
        super().add_module()
        self.values, self.traces = np.append(self.values, 0), np.append(self.traces, 0)

    def worth(self) -> np.ndarray:
        return self.values

    def state(self) -> dict[str, Any]:
        return {"values": self.values}

    def restore(self, state: dict[str, Any]) -> None:
        self.values = checked_array(state["values"], self.modules)


class Redness(ComputeModule):
    """Finds navigation's red ball with one threshold, in one step where ours takes two."""

    run_time = 1

    def work(self, step: int, frame: Frame, camera: Camera) -> Result:
        blue, green, red = frame.pixels.transpose(2, 0, 1) / 255
        rows, columns = (red - np.maximum(green, blue) > 0.3).nonzero()
        place = camera.on_plane(columns.mean(), rows.mean(), height=0.1) if len(rows) else None
        return [Observation(*place, hue=0.0, sigma=0.05)] if place else []


DOOR_COUNT, PATIENCE = 6, 4
CAMERA = Camera(Lens.with_view(DOOR_COUNT, 1, 90), (0.0, 0.0, 1.0), BODY_TO_OPTICAL)


class Hall(World):
    """Each door is a pixel. A visitor lights one, and nearly all visitors use the same door."""

    def __init__(self, seed: int) -> None:
        self.rng = stream(seed, "visitors")
        self.usual = self.rng.integers(DOOR_COUNT)

    def reset(self) -> Signals:
        self.pixels = np.zeros((1, DOOR_COUNT, 3), np.uint8)
        door = self.usual if self.rng.random() < 0.9 else self.rng.integers(DOOR_COUNT)
        self.pixels[0, door] = 255
        return self.step({})

    def step(self, commands: Signals) -> Signals:
        return {topics.FRAME: Frame(self.pixels.copy), topics.CAMERA: CAMERA}


class Doorman(ComputeModule):
    def __init__(self, name: str, door: int) -> None:
        super().__init__(name, run_time=1)
        self.door = door

    def work(self, step: int, frame: Frame, camera: Camera) -> Result:
        lit = frame.pixels[0, self.door].any()
        return [Observation(*camera.at_depth(self.door, 0, 3.0))] if lit else []


class Greeting(Part):
    """The task monitor: a visitor must be in memory before they lose patience."""

    waited = 0

    def step(self, tick: Tick, memory: list[ProtoObject]) -> tuple[float, str | None]:
        self.waited = 0 if tick.starts_epoch else self.waited + 1
        if memory:
            return 1.0, SUCCESS
        return (-1.0, "left") if self.waited == PATIENCE else (0.0, None)


def describe(settings: Settings) -> Scenario:
    return Scenario(
        world=partial(Hall, settings.seed),
        senses=[topics.FRAME, topics.CAMERA],
        commands=[],
        modules=[module_node(f"door_{n}", Doorman, n) for n in range(DOOR_COUNT)],
        memory=partial(WorkingMemory, max_age=10, gate=0.5),
        monitor=Node(
            "monitor", Greeting, [topics.TICK, topics.MEMORY], [topics.REWARD, topics.OUTCOME]
        ),
    )


DOORS = Preset(describe, epochs=200)
