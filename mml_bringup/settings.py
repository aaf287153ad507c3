"""Everything that decides a run. Nodes in separate processes read it from the run's folder."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError, model_validator

from mml_core.errors import MmlError, describe_invalid, unknown
from mml_core.files import RUN_VERSION, load_versioned, save_versioned
from mml_core.models import Strict, UsablePath

Model = TypeVar("Model", bound=BaseModel)
ARBITERS_KEYS = ("learner", "learner_options", "seed")


def validated(model: type[Model], values: dict[str, Any], what: str) -> Model:
    """The model, or an error that names the wrong key."""
    for key in values:
        if key not in model.model_fields:
            raise unknown(what, key, model.model_fields)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise MmlError(f"Wrong {what} {describe_invalid(error)}") from error


def _only_resource(resources: Any) -> dict[str, Any]:
    if isinstance(resources, dict) and len(resources) == 1:
        (resource,) = resources.values()
        modules = resource.get("modules", {}) if isinstance(resource, dict) else None
        if isinstance(modules, dict) and all(isinstance(m, dict) for m in modules.values()):
            return resource
    raise MmlError(
        "arbiter: a scenario has one resource. Write `resources: {gaze: {modules: {NAME: {...}}}}`"
    )


class Settings(Strict):
    scenario: str
    parameters: dict[str, Any] = {}  # the scenario's own
    modules: dict[str, str] = {}  # users' own, by the name that each adds or replaces
    world: str = "embedded"
    robot: dict[str, Any] = {}  # a real robot's own settings
    learner: str | None = None  # None: the stored strategy's, or else `default`
    learner_options: dict[str, Any] = {}
    arbiter: dict[str, Any] = {}  # the keys of an arbiter's file
    policy: str = "default"
    memory: str = "default"
    epochs: PositiveInt = 500
    seed: NonNegativeInt = 0
    strategy: UsablePath | None = None
    policy_file: UsablePath | None = None
    out: UsablePath | None = None  # None: nothing is written or shown
    record: bool = False
    gui: bool = False

    @model_validator(mode="before")
    @classmethod
    def _with_arbiters_keys(cls, values: Any) -> Any:
        """A key that a run and an arbiter's file both have is kept once, as the run's."""
        if not (isinstance(values, dict) and isinstance(given := values.get("arbiter"), dict)):
            return values
        from mml_manager.gate.sections import parameters_in
        from mml_manager.gate.sources import Source

        section = given if "ros__parameters" in given else {"ros__parameters": given}
        keys = parameters_in([Source({"arbiter": section})]).values if given else {}
        shared = {key: keys.pop(key) for key in ARBITERS_KEYS if key in keys}
        if "resources" in keys:
            resource = _only_resource(keys["resources"])
            shared |= {"strategy": resource.pop("strategy")} if "strategy" in resource else {}
        for key in shared.keys() & values.keys():
            raise MmlError(f"{key} is given twice: at the top, and under arbiter")
        return {**values, **shared, "arbiter": keys}

    def output(self, name: str) -> Path | None:
        return self.out and self.out / name

    def save(self, path: Path) -> None:
        save_versioned(path, "run", RUN_VERSION, self.model_dump(mode="json"))

    @classmethod
    def load(cls, path: Path) -> "Settings":
        content = load_versioned(path, "run", RUN_VERSION)
        del content["version"]
        return validated(cls, content, f"setting in {path}:")
