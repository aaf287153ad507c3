"""The regression as JSON values. A history is packed with zlib, and written in Base64."""

import base64
import zlib
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import terms
from mml_manager.learners.staleness.fitting import Posterior
from mml_manager.learners.staleness.history import NOBODY, STEP, History
from mml_manager.learners.staleness.observations import Noise, Timing
from mml_manager.learners.staleness.regression import Regression, Task

Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[float, Field(ge=0, le=1e30)]
Weight = Annotated[float, Field(ge=-1e30, le=1e30)]
Steps = Annotated[int, Field(ge=0, le=2 * hyper.MOST_STEPS)]
StoredEffects = list[tuple[terms.Term, tuple[Share, Weight, Size]]]


class StoredTask(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = None
    effects: StoredEffects = []
    inherited: StoredEffects = []
    weights: list[tuple[terms.Term, Weight]] = []
    timing: tuple[Steps, Steps, bool] = (0, 1, False)
    noise: tuple[Share, Share] = (0.0, 0.0)
    error: Size = 0.0
    unexplained: Share = 1.0
    headroom: Share | None = None
    steps: Steps = 0
    unfitted: NonNegativeInt = 0
    history: str = ""


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tasks: list[StoredTask] = Field([], max_length=hyper.MOST_TASKS + 1)
    library: StoredEffects = Field([], max_length=hyper.SHORTLIST)


def state(regression: Regression) -> dict[str, Any]:
    tasks = [
        dict(
            {
                key: getattr(task.posterior, key)
                for key in ("timing", "noise", "error", "unexplained")
            },
            name=name,
            effects=list(task.posterior.effects.items()),
            inherited=list(task.inherited.items()),
            weights=list(task.posterior.weights.items()),
            headroom=task.headroom,
            steps=task.history.length,
            unfitted=task.unfitted,
            history=_packed(task.history),
        )
        for name, task in regression.tasks.items()
        if task.history.length or task.posterior.effects
    ]
    library = list(regression.library.items())
    stored = Stored.model_validate({"tasks": tasks, "library": library})
    return stored.model_dump(mode="json")


def restore(regression: Regression, state: dict[str, Any]) -> None:
    stored, modules = Stored.model_validate(state), len(regression.inputs.ages)

    def checked(term: terms.Term) -> terms.Term:
        is_order = term.family == terms.ORDER and 2 <= len(term.modules) <= hyper.LONGEST_ORDER
        is_curve = term[:2] in terms.CURVES and len(term.modules) < 2
        if not (is_order or is_curve) or not all(0 <= m < modules for m in term.modules):
            raise ValueError(f"there is no term {list(term)}")
        return term

    def effects(listed: StoredEffects) -> terms.Effects:
        return {checked(term): terms.Effect(*effect) for term, effect in listed}

    regression.library = effects(stored.library)
    for t in stored.tasks:
        weights = {checked(term): weight for term, weight in t.weights}
        posterior = Posterior(
            effects(t.effects), weights, Timing(*t.timing), Noise(*t.noise), t.error, t.unexplained
        )
        history = _unpacked(t.history, t.steps, modules) if t.steps else History.empty(modules)
        regression.tasks[t.name] = Task(
            history, posterior, effects(t.inherited), t.headroom, t.unfitted
        )
        regression.is_paid |= bool(history.steps["paid"].any())


def _packed(history: History) -> str:
    content = history.steps.tobytes() + history.levels.tobytes()
    return base64.b64encode(zlib.compress(content, 1)).decode()


def _unpacked(text: str, steps: int, modules: int) -> History:
    size = steps * (STEP.itemsize + len(terms.INPUTS) * modules)
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(text), size + 1)
    except zlib.error as error:
        raise ValueError(f"a history cannot be unpacked ({error})") from error
    if len(content) != size:
        raise ValueError(f"a history does not hold {steps} steps of {modules} modules")
    rows = np.frombuffer(content, STEP, steps).copy()
    levels = np.frombuffer(content, np.uint8, offset=rows.nbytes).reshape(-1, modules, steps)
    is_sound = (
        (rows["granted"] >= NOBODY) & (rows["granted"] < modules) & np.isfinite(rows["reward"])
    )
    if not is_sound.all() or levels.max() >= terms.LEVELS:
        raise ValueError("a history holds an impossible step")
    return History(rows, levels.copy())
