"""Finds the arbiter's parameters in a ROS parameter file, which may also serve other nodes."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from mml_core.errors import MmlError, shown, unknown
from mml_manager.gate.config import WORD, Config

PARAMETERS = "ros__parameters"
DEFAULT_NODE = "arbiter"
MOST_LEVELS = 50
MOST_WILDCARDS = 4

Key = tuple[str, ...]
Section = list[tuple[Key, Any]]


def parameters_in(
    document: dict[str, Any], ros_arguments: Sequence[str] = ()
) -> tuple[str, dict[str, Any], list[str]]:
    """The node's full name, its parameters as one nested mapping, and notes for the user.

    As in ROS, every section whose name matches the node's applies, and of two values for one key
    the later in the file wins. `/**` is shared with other nodes, so it may hold their keys too.
    """
    sections = _sections(document)
    own = _own_section(sections, ros_arguments)
    node = _remapped(_node_of(own), ros_arguments)
    values: dict[str, Any] = {}
    notes: list[str] = []
    for name, section in sections.items():
        if name != own and not _matches(name, node):
            continue
        nested = _nested(section)
        if name.endswith("*") and len(sections) > 1:
            for key in [key for key in nested if key not in Config.model_fields]:
                del nested[key]
                if near := get_close_matches(key, Config.model_fields, n=1, cutoff=0.75):
                    notes.append(f"{name}: {key} is left to other nodes. Did you mean {near[0]}?")
        replaced = list(_merge(values, nested))
        if "*" in name and name != own:
            notes += [f"{name} comes later in the file, so its {key} wins" for key in replaced]
    return node, values, notes


def _sections(document: dict[str, Any]) -> dict[str, Section]:
    sections: dict[str, Section] = {}
    for key, value in _leaves(document):
        if PARAMETERS not in key[1:]:
            raise _outside_parameters(key)
        place = key.index(PARAMETERS, 1)
        name = "/" + "/".join(part.strip("/") for part in key[:place])
        if not re.fullmatch(rf"(/({WORD}|\*\*?))+", name) or name.count("**") > MOST_WILDCARDS:
            raise MmlError(f"'{shown(name)}' is not a ROS node name")
        sections.setdefault(name, []).append((key[place:], value))
    return sections


def _own_section(sections: dict[str, Section], ros_arguments: Sequence[str]) -> str:
    """The one that names the arbiter. It is known by its keys, and then by its name."""

    def likeness(name: str) -> tuple[bool, ...]:
        keys = {key[1] for key, _ in sections[name] if key[1:]} - {"use_sim_time"}
        named, node = not name.endswith("*"), _node_of(name)
        has_resources = any(get_close_matches("resources", [key], cutoff=0.8) for key in keys)
        called_arbiter = named and node.endswith(f"/{DEFAULT_NODE}")
        only_ours = bool(keys) and keys <= Config.model_fields.keys()
        is_arbiter = has_resources or called_arbiter
        asked_for = is_arbiter and _matches(name, _remapped(node, ros_arguments))
        return asked_for, named and has_resources, called_arbiter, has_resources, only_ours

    likenesses = {name: likeness(name) for name in sections}
    most = max(likenesses.values(), default=())
    best = [name for name in sections if likenesses[name] == most]
    if len({_node_of(name) for name in best}) > 1 and any(most):
        raise MmlError(
            f"this file has arbiters called {' and '.join(best[:5])}. Choose one with "
            "`--ros-args -r __ns:=NAMESPACE -r __node:=NAME`"
        )
    return best[0] if best else f"/{DEFAULT_NODE}"


def _node_of(section: str) -> str:
    parts = (f"{section}/{DEFAULT_NODE}" if section.endswith("*") else section).split("/")
    return "/".join(part for part in parts if "*" not in part)


def _remapped(node: str, ros_arguments: Sequence[str]) -> str:
    """Of several rules for the name or the namespace, ROS takes the first."""
    namespace, _, name = node.rpartition("/")
    rules = (re.fullmatch(rf"(?:{name}:)?__(node|name|ns):=(.+)", each) for each in ros_arguments)
    for rule in reversed(list(filter(None, rules))):
        if rule[1] == "ns":
            namespace = rule[2].rstrip("/")
        else:
            name = rule[2]
    return f"{namespace}/{name}"


def _matches(section: str, node: str) -> bool:
    return bool(re.fullmatch(section.replace("/*", r"(/\w+)"), node))


def _leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    if len(key) > MOST_LEVELS:
        raise MmlError(f"a key has more than {MOST_LEVELS} levels")
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _leaves(inner, (*key, *name.split(".")))
    else:
        yield key, value


def _outside_parameters(key: Key) -> MmlError:
    for place, part in enumerate(key[1:], start=1):
        if get_close_matches(part, [PARAMETERS]):
            return MmlError(f"{'.'.join(key[:place])}: {unknown('key', part, [PARAMETERS])}")
    return MmlError(f"{'.'.join(key)}: every key belongs under `{DEFAULT_NODE}: {PARAMETERS}:`")


def _nested(section: Section) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in section:
        if value is None and key[1::2] == ("resources", "stop") and len(key) == 4:
            # As `{}` it would be the message of all zeros, which for a position is a move.
            raise MmlError(
                f"{'.'.join(key[1:])}: this key has no value. For all zeros write {{}}, "
                "and for no message write none"
            )
        _insert(nested, key, {} if value is None else value)
    if not isinstance(nested[PARAMETERS], dict):
        raise MmlError(f"{PARAMETERS}: this needs keys under it")
    return nested[PARAMETERS]


def _insert(nested: dict[str, Any], key: Key, value: Any) -> None:
    for part in key[:-1]:
        nested = nested.setdefault(part, {})
        if not isinstance(nested, dict):
            break
    else:
        if key[-1] not in nested or (value == {} and isinstance(nested[key[-1]], dict)):
            nested.setdefault(key[-1], dict(value) if value == {} else value)
            return
    raise MmlError(f"{'.'.join(key[1:])}: this key is given twice")


def _merge(values: dict[str, Any], later: dict[str, Any]) -> Iterator[str]:
    """Gives the keys whose values it changed."""
    for key, value in later.items():
        if isinstance(value, dict) and isinstance(values.get(key), dict):
            yield from (f"{key}.{inner}" for inner in _merge(values[key], value))
        else:
            if values.get(key, value) != value:
                yield key
            values[key] = value
