"""Everything that decides a run. Nodes in separate processes read it from the run's folder."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from mml_core.errors import MmlError, describe_invalid, unknown
from mml_core.files import RUN_VERSION, load_versioned, save_versioned
from mml_core.models import Strict, UsablePath

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: dict[str, Any], what: str) -> Model:
    """The model, or an error that names the wrong key."""
    for key in values:
        if key not in model.model_fields:
            raise unknown(what, key, model.model_fields)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise MmlError(f"Wrong {what} {describe_invalid(error)}") from error


class Settings(Strict):
    scenario: str
    parameters: dict[str, Any] = {}  # the scenario's own
    modules: dict[str, str] = {}  # users' own, by the name that each adds or replaces
    world: str = "embedded"
    robot: dict[str, Any] = {}  # a real robot's own settings
    learner: str | None = None  # None: the stored strategy's, or else `default`
    learner_options: dict[str, Any] = {}
    policy: str = "default"
    memory: str = "default"
    epochs: PositiveInt = 500
    seed: NonNegativeInt = 0
    strategy: UsablePath | None = None
    policy_file: UsablePath | None = None
    out: UsablePath | None = None  # None: nothing is written or shown
    record: bool = False
    gui: bool = False

    def output(self, name: str) -> Path | None:
        return self.out and self.out / name

    def save(self, path: Path) -> None:
        save_versioned(path, "run", RUN_VERSION, self.model_dump(mode="json"))

    @classmethod
    def load(cls, path: Path) -> "Settings":
        content = load_versioned(path, "run", RUN_VERSION)
        del content["version"]
        return validated(cls, content, f"setting in {path}:")
