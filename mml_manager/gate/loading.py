"""From a file in any of the shapes of a ROS parameter file to a checked `Config`."""

import logging
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from mml_core.errors import MmlError, shown, unknown
from mml_core.models import Strict
from mml_core.yaml_files import load_yaml
from mml_manager.arbiter import MOST_MODULES
from mml_manager.gate import config as keys
from mml_manager.gate.config import Config, Exclusive
from mml_manager.gate.conflicts import conflicts
from mml_manager.gate.sections import DEFAULT_NODE as DEFAULT_NODE
from mml_manager.gate.sections import parameters_in
from mml_manager.gate.stops import missing_stop

MOST_MISTAKES_LISTED = 20
MOST_RESOURCES = 100
# Which keys are valid where. Pydantic puts a resource's kind after its name.
PLACES: dict[str, type[Strict]] = {
    "": Config,
    "compare": keys.Compare,
    "task": keys.Task,
    "resources.*.budgeted.tasks.*": keys.BudgetInTask,
    "resources.*.*.modules.*.tasks.*": keys.ModuleInTask,
    "reward": keys.Reward,
    "reward.memory": keys.Memory,
    "resources.*.exclusive": keys.Exclusive,
    "resources.*.budgeted": keys.Budgeted,
    "resources.*.exclusive.modules.*": keys.Requester,
    "resources.*.budgeted.modules.*": keys.Worker,
    "resources.*.*.locks.*": keys.Lock,
    "resources.*.*.modules.*.fields": keys.Fields,
}

Key = tuple[str, ...]


class ConfigFile(NamedTuple):
    path: Path
    node: str
    namespace: str
    config: Config

    @property
    def full_name(self) -> str:
        return f"{self.namespace.rstrip('/')}/{self.node}"


def load_config(path: str | Path, ros_arguments: Sequence[str] = ()) -> ConfigFile:
    """The error lists each mistake on a line of its own, with the file and the key.

    `ros_arguments` may rename the node, which decides the sections of the file that apply.
    """
    path = Path(path)
    document = load_yaml(path)
    try:
        node, values, notes = parameters_in(document, ros_arguments)
        _refuse_crowds(values)
        config = _with_paths_from(path.resolve().parent, Config.model_validate(values))
        namespace, _, name = node.rpartition("/")
        mistakes = [*conflicts(config, node), *_unsafe_keys(config)]
    except (MmlError, RuntimeError) as error:  # the second: a ~user who does not exist
        mistakes = [str(error)]
    except ValidationError as error:
        mistakes = explained(error)
    if mistakes:
        lines = [f"{path}: {mistake}" for mistake in mistakes[:MOST_MISTAKES_LISTED]]
        more = [f"and {len(mistakes) - len(lines)} more"] if len(mistakes) > len(lines) else []
        raise MmlError("\n".join(lines + more))
    for note in notes:
        _warn_once(f"warning: {path}: {note}")
    return ConfigFile(path, name, namespace or "/", config)


@cache
def _warn_once(text: str) -> None:
    logging.getLogger(__name__).warning("%s", text)


def _unsafe_keys(config: Config) -> Iterator[str]:
    for name, resource in config.resources.items():
        at = f"resources.{name}"
        if isinstance(resource, Exclusive) and (
            cause := missing_stop(resource.type, resource.stop)
        ):
            yield f"{at}.stop: {cause}"
        taken = set(resource.modules)
        for module, own in resource.modules.items():
            if own.renamed_from in taken:
                yield f"{at}.modules.{module}.renamed_from: another module has that name"
            taken.add(own.renamed_from or module)


def _refuse_crowds(values: dict[str, Any]) -> None:
    def under(parent: Any, key: str) -> dict[str, Any]:
        return parent[key] if isinstance(parent, dict) and isinstance(parent.get(key), dict) else {}

    resources = under(values, "resources").values()
    modules = sum(len(under(resource, "modules")) for resource in resources)
    if modules > MOST_MODULES:
        raise MmlError(f"resources: {modules:,} modules, and the limit is {MOST_MODULES:,}")
    if len(resources) > MOST_RESOURCES:
        raise MmlError(f"resources: {len(resources):,} of them, and the limit is {MOST_RESOURCES}")


def _with_paths_from(folder: Path, config: Config) -> Config:
    def anchored(model: Any, key: str, **others: Any) -> Any:
        path = getattr(model, key)
        return model.model_copy(update={key: path and folder / path.expanduser(), **others})

    resources = {name: anchored(each, "strategy") for name, each in config.resources.items()}
    if config.compare and config.compare.strategy:
        baseline = str(folder / config.compare.strategy.expanduser())
        compare = config.compare.model_copy(update={"baseline": baseline})
        config = config.model_copy(update={"compare": compare})
    return anchored(config, "state_dir", resources=resources)


def explained(error: ValidationError) -> list[str]:
    mistakes: dict[Key, str] = {}
    meant: set[Key] = set()
    for finding in error.errors():
        key = tuple(str(part) for part in finding["loc"] if part != "[key]")
        problem = finding["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if finding["type"] == "extra_forbidden":
            valid = _keys_valid_in(key[:-1])
            problem = str(unknown("key", key[-1], valid))
            meant.update((*key[:-1], near) for near in get_close_matches(key[-1], valid, n=1))
        elif finding["type"] == "missing":
            problem = "this key is missing"
        elif finding["input"] == {}:
            problem = "this key has no value"
        elif isinstance(text := finding["input"], str) and "\xa0" in text:
            problem = f"{shown(text)} has a no-break space. Type a plain one"
        elif isinstance(text, str) and finding["type"] in ("float_type", "int_type"):
            problem = f"it should be a number, without quotes or a unit, not '{shown(text)}'"
        elif finding["type"] in ("model_type", "dict_type"):
            problem = "this needs keys under it"
        mistakes[key] = problem
    return [
        f"{'.'.join(key[:2] + key[3:] if key[0] == 'resources' else key)}: {problem}"
        for key, problem in mistakes.items()
        if key not in meant
    ]


def _keys_valid_in(key: Key) -> list[str]:
    for place, model in PLACES.items():
        parts = place.split(".") if place else []
        if len(parts) == len(key) and all(p in ("*", k) for p, k in zip(parts, key, strict=True)):
            return list(model.model_fields)
    return []
