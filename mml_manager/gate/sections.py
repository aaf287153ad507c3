"""Finds the arbiter's parameters in ROS parameter files, which may also serve other nodes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, NamedTuple

from mml_core.errors import MmlError, shown, unknown
from mml_core.yaml_files import parse_yaml
from mml_manager.gate.config import WORD, Config
from mml_manager.gate.sources import PARAMETERS, Source

DEFAULT_NODE = "arbiter"
MOST_LEVELS = 50
MOST_WILDCARDS = 4
OF_EVERY_NODE = ("start_type_description_service", "qos_overrides")
FREE_FORM = ("stop", "learner_options")  # they may hold what a ROS parameter can only as text
WIRING = ("output", "action", "input", "topic", "discover")

Key = tuple[str, ...]
Section = list[tuple[Key, Any]]


class Parameters(NamedTuple):
    node: str  # with its namespace
    values: dict[str, Any]  # as one nested mapping
    main: Source  # the one that describes the resources
    origins: dict[str, Source]  # of each dotted key
    notes: list[str]


def parameters_in(sources: Sequence[Source], ros_arguments: Sequence[str] = ()) -> Parameters:
    """As in ROS, every section that matches the node applies, and of two values the later wins.

    `/**` is shared with other nodes, so it may hold their keys too.
    """
    read = [(source, sections_of(source)) for source in sources]
    wired = [each for each in read if any(map(_is_wired, each[1].values()))] or read
    with _blaming(wired[0][0]):
        own = _own_section(_joined([sections for _, sections in wired]), ros_arguments)
    main = next((source for source, sections in wired if own in sections), wired[0][0])
    found = Parameters(_remapped(_node_of(own), ros_arguments), {}, main, {}, [])
    for source, sections in read:
        is_shared = len(sections) > 1 or source.is_one_key or (source.path and source is not main)
        for name, section in sections.items():
            if name == own or _matches(name, found.node):
                nested = nested_keys(section, source)
                if name.endswith("*") and is_shared:
                    with _blaming(source):
                        found.notes.extend(_drop_foreign_keys(nested, name, source))
                _apply(nested, source, found, name if "*" in name and name != own else "")
    return found


def sections_of(source: Source) -> dict[str, Section]:
    """The keys under each node's name. Each key starts with `ros__parameters`."""
    sections: dict[str, Section] = {}
    with _blaming(source):
        for key, value in _leaves(source.document):
            if PARAMETERS not in key[1:]:
                raise _outside_parameters(key)
            place = key.index(PARAMETERS, 1)
            name = "/" + "/".join(part.strip("/") for part in key[:place])
            if not re.fullmatch(rf"(/({WORD}|\*\*?))+", name) or name.count("**") > MOST_WILDCARDS:
                raise MmlError(f"'{shown(name)}' is not a ROS node name")
            sections.setdefault(name, []).append((key[place:], value))
    return sections


def nested_keys(section: Section, source: Source) -> dict[str, Any]:
    """One of `sections_of`, as a nested mapping."""
    with _blaming(source):
        return _nested(section)


@contextmanager
def _blaming(source: Source) -> Iterator[None]:
    try:
        yield
    except MmlError as error:
        raise MmlError(f"{source.label}: {error}".removeprefix(": ")) from error


def _is_wired(section: Section) -> bool:
    return any(key[1:2] == ("resources",) and key[-1] in WIRING for key, _ in section)


def _joined(files: Sequence[dict[str, Section]]) -> dict[str, Section]:
    joined: dict[str, Section] = {}
    for sections in files:
        for name, section in sections.items():
            joined.setdefault(name, []).extend(section)
    return joined


def _drop_foreign_keys(nested: dict[str, Any], section: str, source: Source) -> Iterator[str]:
    for key in [key for key in nested if key not in (*Config.model_fields, *OF_EVERY_NODE)]:
        del nested[key]
        near = get_close_matches(key, Config.model_fields, n=1, cutoff=0.75)
        if near and source.is_one_key:  # ignored, `shadwo:=true` would leave it in command
            raise unknown("key", key, Config.model_fields)
        if near:
            guess = f"Did you mean {near[0]}?"
            yield f"{source.label}: {section}: {key} is left to other nodes. {guess}"
        elif source.is_one_key:
            yield f"{source.label}: the arbiter has no such key, so it is left to other nodes"


def _apply(nested: dict[str, Any], source: Source, found: Parameters, wildcard: str) -> None:
    nested = {key: value for key, value in nested.items() if key not in OF_EVERY_NODE}
    found.notes.extend(
        f"{source.label}: {wildcard} comes later in the file, so its {key} wins"
        for key in list(_merge(found.values, nested))
        if wildcard and found.origins.get(key) is source
    )
    found.origins.update((".".join(key), source) for key, _ in _leaves(nested))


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
    node = key[0] if key[1:] and key[0] not in Config.model_fields else DEFAULT_NODE
    return MmlError(f"{'.'.join(key)}: every key belongs under `{node}: {PARAMETERS}:`")


def _nested(section: Section) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in section:
        if value is None and key[1::2] == ("resources", "stop") and len(key) == 4:
            # As `{}` it would be the message of all zeros, which for a position is a move.
            raise MmlError(
                f"{'.'.join(key[1:])}: this key has no value. For all zeros write {{}}, "
                "and for no message write none"
            )
        if key[-1] in FREE_FORM and isinstance(value, str) and value.startswith("{"):
            value = parse_yaml(value.encode(), ".".join(key[1:]))
        _insert(nested, key, {} if value is None and key[-1] != "max_wait_factor" else value)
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
        if key == "stop" and value == {}:  # the message of all zeros, and not "nothing to add"
            values[key] = value
        elif isinstance(value, dict) and isinstance(values.get(key), dict):
            yield from (f"{key}.{inner}" for inner in _merge(values[key], value))
        else:
            if values.get(key, value) != value:
                yield key
            values[key] = value
