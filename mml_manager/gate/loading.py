"""From files and ROS parameters, in any of their shapes, to a checked `Config`."""

import logging
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from mml_core.errors import MmlError, shown, unknown
from mml_core.models import Strict
from mml_manager.arbiter import MOST_MODULES
from mml_manager.gate import config as keys
from mml_manager.gate.config import Config, Exclusive
from mml_manager.gate.conflicts import conflicts
from mml_manager.gate.sections import DEFAULT_NODE as DEFAULT_NODE
from mml_manager.gate.sections import Parameters, parameters_in
from mml_manager.gate.sources import file_source, parameter_sources, without_parameters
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
    """`path` is None if no lasting file describes the resources, as with a launch dictionary."""

    path: Path | None
    node: str
    namespace: str
    config: Config
    ros_arguments: list[str]  # those that are left for rclpy, such as remappings

    @property
    def full_name(self) -> str:
        return f"{self.namespace.rstrip('/')}/{self.node}"


def load_config(path: str | Path | None, ros_arguments: Sequence[str] = ()) -> ConfigFile:
    """The error lists each mistake on a line of its own, with the file and the key.

    `ros_arguments` may add parameter files and single keys, which go over those of `path`. They
    may also rename the node, which decides the sections that apply.
    """
    sources = [file_source(Path(path))] if path else []
    sources += parameter_sources(ros_arguments)
    if not sources:
        raise MmlError(
            "The arbiter needs a file: name it, or list it under `parameters` in the launch file, "
            "which passes over a path that does not exist. `mml init` writes one"
        )
    found = parameters_in(sources, ros_arguments)
    config, mistakes = _checked(found)
    if mistakes or not config:
        lines = [f"{_origin(each, found)}: {each}" for each in mistakes[:MOST_MISTAKES_LISTED]]
        more = [f"and {len(mistakes) - len(lines)} more"] if len(mistakes) > len(lines) else []
        raise MmlError("\n".join(lines + more))
    for note in found.notes:
        _warn_once(f"warning: {note}")
    namespace, _, name = found.node.rpartition("/")
    left = ["--ros-args", *without_parameters(ros_arguments)]
    return ConfigFile(found.main.path, name, namespace or "/", config, left)


def _checked(found: Parameters) -> tuple[Config | None, list[str]]:
    """The configuration if it can be built, and each mistake as `key: problem`."""
    try:
        _refuse_crowds(found.values)
        config = _with_whole_paths(Config.model_validate(found.values), found)
    except (MmlError, RuntimeError) as error:  # the second: a ~user who does not exist
        return None, [str(error)]
    except ValidationError as error:
        return None, explained(error)
    return config, [*conflicts(config, found.node), *_unsafe_keys(config), *_orders(config, found)]


def _origin(mistake: str, found: Parameters) -> str:
    """The source of the key at fault, or of the first key under it."""
    at = mistake.partition(": ")[0] + "."
    sources = [source for key, source in found.origins.items() if f"{key}.".startswith(at)]
    return (sources[0] if sources else found.main).label


def _orders(config: Config, found: Parameters) -> Iterator[str]:
    for name, resource in config.resources.items():
        at = f"resources.{name}.order"
        for module in resource.order:
            if module not in resource.modules:
                yield f"{at}: {unknown('module', module, resource.modules)}"
        unranked = [
            n for n, m in resource.modules.items() if m.override and n not in resource.order
        ]
        if not found.main.path and len(unranked) > 1 and unranked == sorted(unranked):
            yield (
                f"{at}: launch may have sorted the modules by name, and the first override wins. "
                f"List {', '.join(unranked)} here, the most important first"
            )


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


def _with_whole_paths(config: Config, found: Parameters) -> Config:
    """A path is relative to the file that states it, or else to the current folder."""

    def whole(path: Path, *keys: str) -> Path:
        file = next((found.origins[key] for key in keys if key in found.origins), found.main).path
        return (file.resolve().parent if file else Path.cwd()) / path.expanduser()

    resources = dict(config.resources)
    for name, each in resources.items():
        if each.strategy:
            strategy = whole(each.strategy, f"resources.{name}.strategy")
            resources[name] = each.model_copy(update={"strategy": strategy})
    changes: dict[str, Any] = {"resources": resources}
    if config.state_dir:
        changes["state_dir"] = whole(config.state_dir, "state_dir")
    if config.compare and config.compare.strategy:
        baseline = str(whole(config.compare.strategy, "compare.baseline", "compare"))
        changes["compare"] = config.compare.model_copy(update={"baseline": baseline})
    return config.model_copy(update=changes)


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
