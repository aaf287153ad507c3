"""The scenarios as Gymnasium environments whose action is the grant.

`gymnasium.make("mml_bringup.environments:mml/reaching-v0")` imports this module and makes one.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from mml_bringup.scenarios import SCENARIOS, describe, graph_of
from mml_bringup.settings import Settings, validated
from mml_core import topics
from mml_core.errors import MmlError, unknown
from mml_core.graph import DirectLoop
from mml_core.plugins import reference_to
from mml_manager import Learner, Situation

SETTINGS = ("parameters", "modules", "world", "policy", "policy_file", "memory", "gui")
ENDLESS = 2**62
STEPS_TO_HALF = 5.0  # counts of steps n are observed as n / (n + 5)


class _Agent(Learner):
    """The arbiter's learner, which grants what the environment was told to."""

    action = 0

    def choose(self, situation: Situation) -> int | None:
        return self.action if situation.activity[self.action] > 0 else None


class AttentionEnv(gymnasium.Env[Any, Any]):
    """An episode is an epoch, and a step one decision. The task policy goes on learning.

    The observation is what a learner knows: for each module its activity, hint, memory's
    confidence, the time since its last grant and whether it holds the grant; then the time since
    the epoch began. A grant is held for a module's run time, and a grant to a module that does
    not ask wastes the step. `reset(seed=…)` draws a new setup and starts the policy afresh.

    Args:
        scenario: A scenario's name, or MODULE:NAME.
        render_mode: Only None; Gymnasium passes it.
        **settings: Those of a run that are listed in `SETTINGS`.

    Raises:
        MmlError: The scenario or a setting is unknown, or a value is wrong.
    """

    def __init__(self, scenario: str, render_mode: None = None, **settings: Any) -> None:
        for key in settings.keys() - set(SETTINGS):
            raise unknown("setting", key, SETTINGS)
        fixed = {"scenario": scenario, "learner": reference_to(_Agent), "epochs": ENDLESS}
        self._settings = validated(Settings, {**settings, **fixed}, "setting")
        described = describe(self._settings)
        self.modules = described.module_names
        self._hinted, self._run_times = described.hinted, described.run_times
        self.action_space = spaces.Discrete(len(self.modules))
        self.observation_space = spaces.Box(0, 1, (5 * len(self.modules) + 1,), np.float32)
        self._loop: DirectLoop | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts the next epoch; with a `seed`, the first of a new setup. `options` is not used.

        Returns:
            The observation, and an empty dictionary.
        """
        super().reset(seed=seed)
        if seed is not None or self._loop is None:
            drawn = int(self.np_random.integers(ENDLESS)) if seed is None else seed
            self._open(self._settings.model_copy(update={"seed": drawn}))
        else:
            # An epoch that the agent left is played out, as only an outcome resets a world.
            while not self._advance()[topics.TICK].starts_epoch:
                pass
        self._steps = 0
        self._waited = np.zeros(len(self.modules))
        self._holds = np.zeros(len(self.modules))
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Grants the module whose number is `action`, for its run time.

        Returns:
            The observation, the reward, whether the epoch has ended, False, and the `outcome` in a
            dictionary.

        Raises:
            MmlError: No module has that number.
        """
        if not 0 <= action < len(self.modules):
            raise MmlError(
                f"An action is a module's number, from 0 to {len(self.modules) - 1}, not {action}"
            )
        self._agent.action = int(action)
        reward = 0.0
        for _ in range(self._run_times.get(self.modules[int(action)], 1)):
            loop = self._advance()
            self._count(loop[topics.GRANT])
            reward += loop[topics.REWARD]
            outcome = loop[topics.OUTCOME]
            if outcome or not loop[topics.GRANT]:
                break
        return self._observe(), reward, bool(outcome), False, {"outcome": outcome or ""}

    def close(self) -> None:
        if self._loop:
            self._loop.close()
        self._loop = None

    def _open(self, settings: Settings) -> None:
        self.close()
        graph = graph_of(settings)
        self._loop = DirectLoop(graph)
        self._arbiter_place = [node.name for node in graph].index("arbiter")
        part: Any = self._loop.parts["arbiter"]
        self._agent = part.arbiter.learner
        self._loop.step(stop=self._arbiter_place)

    def _advance(self) -> DirectLoop:
        """Finish this step with the agent's grant, and run the next up to the arbiter."""
        if self._loop is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step()")
        self._loop.step(start=self._arbiter_place)
        self._loop.step(stop=self._arbiter_place)
        return self._loop

    def _count(self, granted: str | None) -> None:
        self._steps += 1
        self._holds = np.array([name == granted for name in self.modules], dtype=float)
        self._waited = (self._waited + 1) * (1 - self._holds)

    def _situation(self) -> Situation:
        loop: Any = self._loop
        requests = [loop[topics.request_of(name)] for name in self.modules]
        hints = [loop[topics.hint_for(name)] for name in self._hinted]
        return loop.parts["arbiter"].situation(requests, hints, loop[topics.MEMORY])

    def _observe(self) -> Any:
        situation: Any = self._situation()
        times = np.append(self._waited, self._steps)
        known = [situation.activity, situation.hints, situation.context, self._holds]
        return np.concatenate([*known, times / (times + STEPS_TO_HALF)], dtype=np.float32)


for _name in SCENARIOS.names():
    gymnasium.register(f"mml/{_name}-v0", f"{__name__}:AttentionEnv", kwargs={"scenario": _name})
