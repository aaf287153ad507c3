"""The file in which an arbiter keeps what it learned."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from mml_core.errors import blaming
from mml_core.files import STRATEGY_VERSION, load_versioned, save_versioned
from mml_manager.learners.staleness.migration import upgraded


class Strategy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    learner: str
    options: dict[str, Any]
    modules: list[str]
    run_times: dict[str, PositiveInt]
    max_wait_factor: float | Literal["auto"] | None = "auto"
    grants: dict[str, NonNegativeInt]
    costs: dict[str, Annotated[float, Field(gt=0, le=1e100)]] = {}  # of each one's latest grant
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
            if version < STRATEGY_VERSION and strategy.learner == "default":
                strategy.state = upgraded(strategy.state, version, len(strategy.modules))
        return strategy
