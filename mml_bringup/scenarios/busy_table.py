"""The table of `busy`, and the three of them that take turns in `lifelong`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mml_core.sampling import stream
from task_policies.reaching_monitor import ReachingMonitor, ReachingTask
from world_bridges.tabletop import Tabletop, TabletopSetup

BUSY_COLOURS = "red orange yellow lime green mint cyan azure blue violet magenta rose"
BUSY_HUES = {name: 30.0 * number for number, name in enumerate(BUSY_COLOURS.split())}
BUSY_PARTNERS = {"human_left": 0.2, "human_right": -0.2}  # metres sideways
# The objects that count, and each partner's boredom rate. `lifelong` goes round all three.
BUSY_TASKS = (
    (("lime", "blue"), (0.08, 0.2)),
    (("orange", "cyan"), (0.2, 0.08)),
    (("mint", "magenta"), (0.08, 0.2)),
)
EPOCHS_PER_SETUP = 300

Setup = tuple[TabletopSetup, ReachingTask]


def busy_setups(draw_plain: Callable[[int], Setup], seed: int) -> list[Setup]:
    """`draw_plain` gives the lens, the table and the hand's speeds, from a seed."""
    rng = stream(seed, "busy setups")
    setups = []
    for counting, boredom_rates in BUSY_TASKS:
        setup, task = draw_plain(int(rng.integers(2**32)))
        ahead, _, height = setup.partners[0]
        setup = replace(
            setup,
            hues=tuple(BUSY_HUES.values()),
            move_chances=tuple(rng.random(len(BUSY_HUES)).tolist()),
            partners=tuple((ahead, side, height) for side in BUSY_PARTNERS.values()),
        )
        rewards = {BUSY_HUES[name]: 1.0 for name in counting}
        setups.append((setup, ReachingTask(rewards, boredom_rates, task.reach_radius)))
    return setups


class ChangingTabletop(Tabletop):
    def __init__(self, setups: list[TabletopSetup], seed: int) -> None:
        super().__init__(setups[0], seed)
        self._setups = setups

    def reset(self) -> None:
        self.setup = self._setups[(self.epoch + 1) // EPOCHS_PER_SETUP % len(self._setups)]
        super().reset()


class ChangingMonitor(ReachingMonitor):
    def __init__(self, tasks: list[ReachingTask]) -> None:
        super().__init__(tasks[0])
        self._tasks, self._epochs = tasks, 0

    def step(self, *inputs: Any) -> tuple[float, str | None]:
        reward, outcome = super().step(*inputs)
        self._epochs += bool(outcome)
        self.task = self._tasks[self._epochs // EPOCHS_PER_SETUP % len(self._tasks)]
        return reward, outcome
