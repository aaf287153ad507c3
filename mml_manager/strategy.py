"""The file in which an arbiter keeps what it learned."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt

from mml_core.errors import blaming
from mml_core.files import STRATEGY_VERSION, load_versioned, save_versioned


class Strategy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    learner: str
    options: dict[str, Any]
    modules: list[str]
    run_times: dict[str, PositiveInt]
    max_wait_factor: float | Literal["auto"] | None = "auto"
    grants: dict[str, NonNegativeInt]
    worth: dict[str, float]  # for people and reports; a learner restores itself from `state`
    state: dict[str, Any]

    def save(self, path: Path) -> None:
        save_versioned(path, "strategy", STRATEGY_VERSION, dict(self))

    @classmethod
    def load(cls, path: Path) -> "Strategy":
        content = load_versioned(path, "strategy", STRATEGY_VERSION)
        version = content.pop("version")
        with blaming(path):
            strategy = cls.model_validate(content)
        if version == 1 and strategy.learner == "default":
            _upgrade(strategy.state, len(strategy.modules))
        return strategy


def _upgrade(state: dict[str, Any], modules: int) -> None:
    """Version 2 keeps the default learner's blocks, which measure the harm of trials anew."""
    state |= {"probes": [], "chances": [0.1] * modules, "focus_evidence": 0.0}
    state |= {"outcomes": [[]] * 6, "episodic": False}
    if isinstance(summary := state.get("summary"), dict):
        summary.pop("harm_of_trials", None)
        summary["base_reward"] = summary.pop("mean_reward", 0.0)
