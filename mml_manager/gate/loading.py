"""From a file in any of the shapes of a ROS parameter file to a checked `Config`."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from mml_core.errors import MmlError, unknown
from mml_core.models import Strict
from mml_core.yaml_files import load_yaml
from mml_manager.arbiter import MOST_MODULES
from mml_manager.gate import config as keys
from mml_manager.gate.config import WORD, Config
from mml_manager.gate.conflicts import conflicts

PARAMETERS = "ros__parameters"
DEFAULT_NODE = "arbiter"
MOST_MISTAKES_LISTED = 20
MOST_LEVELS = 50
MOST_RESOURCES = 100
# Which keys are valid where. Pydantic puts a resource's kind after its name.
PLACES: dict[str, type[Strict]] = {
    "": Config,
    "reward": keys.Reward,
    "reward.memory": keys.Memory,
    "resources.*.exclusive": keys.Exclusive,
    "resources.*.budgeted": keys.Budgeted,
    "resources.*.exclusive.modules.*": keys.Requester,
    "resources.*.budgeted.modules.*": keys.Worker,
    "resources.*.*.locks.*": keys.Lock,
}

Key = tuple[str, ...]


class ConfigFile(NamedTuple):
    path: Path
    node: str
    namespace: str
    config: Config


def load_config(path: str | Path) -> ConfigFile:
    """The error lists each mistake on a line of its own, with the file and the key."""
    path = Path(path)
    document = load_yaml(path)
    try:
        node, values = _unwrapped(document)
        _refuse_crowds(values)
        config = _with_paths_from(path.resolve().parent, Config.model_validate(values))
        namespace, _, name = node.rpartition("/")
        mistakes = list(conflicts(config, node))
    except (MmlError, RuntimeError) as error:  # the second: a ~user who does not exist
        mistakes = [str(error)]
    except ValidationError as error:
        mistakes = _explained(error)
    if mistakes:
        lines = [f"{path}: {mistake}" for mistake in mistakes[:MOST_MISTAKES_LISTED]]
        more = [f"and {len(mistakes) - len(lines)} more"] if len(mistakes) > len(lines) else []
        raise MmlError("\n".join(lines + more))
    return ConfigFile(path, name, namespace or "/", config)


def _leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    if len(key) > MOST_LEVELS:
        raise MmlError(f"a key has more than {MOST_LEVELS} levels")
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _leaves(inner, (*key, *name.split(".")))
    elif value is None and "stop" in key[-1:] and key[-3:-2] == ("resources",):
        # As `{}` it would be the message of all zeros, which for a position is a move.
        raise MmlError(f"{'.'.join(key[-3:])}: this key has no value. For all zeros, write {{}}")
    else:
        yield key, {} if value is None else value


def _unwrapped(document: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The node's full name, and the parameters of every section as one nested mapping."""
    nodes: set[str] = set()
    nested: dict[str, Any] = {}
    for key, value in _leaves(document):
        if PARAMETERS not in key[1:]:
            raise _outside_parameters(key)
        place = key.index(PARAMETERS, 1)
        section = "/" + "/".join(part.strip("/") for part in key[:place])
        if not re.fullmatch(rf"(/({WORD}|\*\*?))+", section):
            raise MmlError(f"'{section}' is not a ROS node name")
        nodes.add(section)
        _insert(nested, key[place:], value)
    named = sorted(node for node in nodes if not node.endswith("*"))
    if len(named) > 1:
        raise MmlError(f"this file is for one node, but names {' and '.join(named)}")
    parts = (named or [f"{max(nodes, default='')}/{DEFAULT_NODE}"])[0].split("/")
    values = nested.get(PARAMETERS, {})
    if not isinstance(values, dict):
        raise MmlError(f"{PARAMETERS}: this needs keys under it")
    return "/".join(part for part in parts if "*" not in part), values


def _outside_parameters(key: Key) -> MmlError:
    for place, part in enumerate(key[1:], start=1):
        if get_close_matches(part, [PARAMETERS]):
            return MmlError(f"{'.'.join(key[:place])}: {unknown('key', part, [PARAMETERS])}")
    return MmlError(f"{'.'.join(key)}: every key belongs under `{DEFAULT_NODE}: {PARAMETERS}:`")


def _insert(nested: dict[str, Any], key: Key, value: Any) -> None:
    for part in key[:-1]:
        nested = nested.setdefault(part, {})
        if not isinstance(nested, dict):
            break
    else:
        if key[-1] not in nested or (value == {} and isinstance(nested[key[-1]], dict)):
            nested.setdefault(key[-1], value)
            return
    raise MmlError(f"{'.'.join(key[1:])}: this key is given twice")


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
    return anchored(config, "state_dir", resources=resources)


def _explained(error: ValidationError) -> list[str]:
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
