"""The regression as JSON values. The log is packed with zlib, and written in Base64."""

import base64
import zlib
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import terms
from mml_manager.learners.staleness.fitting import Posterior
from mml_manager.learners.staleness.history import NOBODY, STEP, History
from mml_manager.learners.staleness.observations import Noise, Range, Timing
from mml_manager.learners.staleness.regression import Regression
from mml_manager.learners.staleness.task import EVERY_TASK, Task

Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[float, Field(ge=0, le=1e30)]
Weight = Annotated[float, Field(ge=-1e30, le=1e30)]
Steps = Annotated[int, Field(ge=0, le=5 * hyper.MOST_STEPS)]
StoredEffects = list[tuple[terms.Term, tuple[Share, Weight, Size]]]


class StoredTask(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = None
    effects: StoredEffects = []
    inherited: StoredEffects = []
    weights: list[tuple[terms.Term, Weight]] = []
    timing: tuple[Steps, Steps, bool] = (0, 1, False)
    noise: tuple[Share, Share] = (0.0, 0.0)
    range: tuple[Weight, Size, Size] = (0.0, 0.0, 0.0)
    error: Size = 0.0
    unexplained: Share = 1.0
    headroom: Share | None = None
    unfitted: int = 0


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tasks: list[StoredTask] = Field([], max_length=hyper.MOST_TASKS + 2)
    common: StoredTask = StoredTask()
    library: StoredEffects = Field([], max_length=hyper.SHORTLIST)
    steps: Steps = 0
    log: str = ""


def state(regression: Regression) -> dict[str, Any]:
    def stored(task: Task, name: str | None = None) -> dict[str, Any]:
        known = vars(task) | vars(task.posterior) | {"name": name}
        fields = ((key, known[key]) for key in StoredTask.model_fields)
        return {
            key: [*value.items()] if isinstance(value, dict) else value for key, value in fields
        }

    log = regression.log
    content = {
        "tasks": [stored(task, name) for name, task in regression.tasks.items()],
        "common": stored(regression.common),
        "library": list(regression.library.items()),
        "steps": log.length,
        "log": packed(log),
    }
    return Stored.model_validate(content).model_dump(mode="json")


def restore(regression: Regression, state: dict[str, Any]) -> None:
    stored, modules = Stored.model_validate(state), regression.log.modules

    def checked(term: terms.Term) -> terms.Term:
        is_order = term.family == terms.ORDER and 2 <= len(term.modules) <= hyper.LONGEST_ORDER
        is_curve = term[:2] in terms.CURVES and len(term.modules) < 2
        if not (is_order or is_curve) or not all(0 <= m < modules for m in term.modules):
            raise ValueError(f"there is no term {list(term)}")
        return term

    def effects(listed: StoredEffects) -> terms.Effects:
        return {checked(term): terms.Effect(*effect) for term, effect in listed}

    def task(t: StoredTask, number: int) -> Task:
        weights = {checked(term): weight for term, weight in t.weights}
        rest = Timing(*t.timing), Noise(*t.noise), t.error, t.unexplained, Range(*t.range)
        posterior = Posterior(effects(t.effects), weights, *rest)
        return Task(number, 0, posterior, effects(t.inherited), t.headroom, t.unfitted)

    regression.library = effects(stored.library)
    regression.tasks = {t.name: task(t, number) for number, t in enumerate(stored.tasks)}
    regression.task = regression.common = task(stored.common, EVERY_TASK)
    log = unpacked(stored.log, stored.steps, modules)
    if len(regression.tasks) < len(stored.tasks) or (log.steps["task"] >= len(stored.tasks)).any():
        raise ValueError("its tasks do not fit its log")
    regression.resume(log)


def packed(log: History) -> str:
    return base64.b64encode(zlib.compress(log.steps.tobytes() + log.levels.tobytes(), 1)).decode()


def unpacked(text: str, steps: int, modules: int, step: np.dtype[Any] = STEP) -> History:
    """`step` has the first fields of today's, if an earlier format is read."""
    size = steps * (step.itemsize + len(terms.INPUTS) * modules)
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(text), size + 1)
    except zlib.error as error:
        raise ValueError(f"a log cannot be unpacked ({error})") from error
    if len(content) != size:
        raise ValueError(f"a log does not hold {steps} steps of {modules} modules")
    rows = np.zeros(steps, STEP)
    rows[list(step.names or ())] = np.frombuffer(content, step, steps)
    levels = np.frombuffer(content[steps * step.itemsize :], np.uint8)
    is_sound = (rows["granted"] >= NOBODY) & (rows["granted"] < modules)
    if not (is_sound & np.isfinite(rows["reward"])).all() or (levels >= terms.LEVELS).any():
        raise ValueError("a log holds an impossible step")
    return History(rows, levels.reshape(len(terms.INPUTS), modules, steps).copy())
