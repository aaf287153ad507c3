"""Translates twist_mux's files.

twist_mux forwards a message if its input has the highest priority among those that have not timed
out and are not below an engaged lock. So each input becomes an override, in the order of priority,
and each lock spares the inputs that are not below it. docs/twist-mux.md gives the rules in full.
"""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from mml_core.errors import MmlError, describe_invalid, shown
from mml_manager.arbiter import MOST_MODULES
from mml_manager.drafting.text import Draft, block, comment, document, entry, free_name
from mml_manager.gate.config import SHORTEST_PERIOD, Topic
from mml_manager.gate.sections import DEFAULT_NODE, nested_keys, sections_of
from mml_manager.gate.sources import PARAMETERS, Source, file_source

OUTPUT = "cmd_vel_out"
GROUPS = ("topics", "locks")
SWITCHES = ("use_stamped", "use_sim_time")
HIGHEST_PRIORITY = 255
LONGEST_TIMEOUT = 1e6


def _plain_number(value: Any) -> Any:
    if value in (None, {}):
        raise ValueError("this key has no value")
    if isinstance(value, bool | str):
        raise ValueError(f"it should be a number, without quotes or a unit, not '{shown(value)}'")
    return value


class Handle(BaseModel):
    """An input or a lock. Like twist_mux, it passes over other keys, and clamps the priority."""

    topic: Topic
    timeout: Annotated[float, BeforeValidator(_plain_number), Field(allow_inf_nan=False)]
    priority: Annotated[
        int,
        BeforeValidator(_plain_number),
        AfterValidator(lambda priority: max(0, min(priority, HIGHEST_PRIORITY))),
    ]


class Mux(NamedTuple):
    node: str
    topics: dict[str, Handle]  # in twist_mux's order, in which the first of equals wins
    locks: dict[str, Handle]
    switches: dict[str, bool]


def translated(paths: Sequence[Path]) -> Draft:
    """An arbiter's file that picks the same winners as twist_mux does with these files.

    Raises:
        MmlError: If twist_mux could not use the files, or would forward nothing.
    """
    mux = _read(paths)
    inputs, left_out = _possible_winners(mux.topics)
    if not inputs:
        raise MmlError(f"{_listed(paths)}: every priority is 0, so twist_mux forwards nothing")
    names: dict[str, str] = {}
    for name in inputs:
        names[name] = free_name(name, names.values())
    lines = [entry("output", OUTPUT, "remap it as you remapped twist_mux's")]
    if (stamped := mux.switches.get("use_stamped")) is not None:
        lines.append(entry("type", "geometry_msgs/msg/Twist" + "Stamped" * stamped))
    lines.append(entry("order", list(names.values()), "of those that ask, the first wins"))
    lines += comment("To let reward choose between some modules, take `override` away from them.")
    lines += block("modules", (_module(names[n], each, mux) for n, each in inputs.items()))
    locks: dict[str, str] = {}
    for name, lock in mux.locks.items():
        spared = [names[n] for n, each in inputs.items() if each.priority >= lock.priority]
        if len(spared) == len(inputs):
            left_out.append(f"Lock {name} is left out, since no input has a lower priority.")
            continue
        keys: dict[str, Any] = {"topic": _topic(lock, mux)}
        keys |= {"timeout": min(lock.timeout, LONGEST_TIMEOUT)} if lock.timeout > 0 else {}
        keys |= {"spares": spared} if spared else {}
        own = free_name(name, locks)
        locks[own] = entry(own, keys, f"priority {lock.priority}")
    lines += block("locks", locks.values()) if locks else []
    header = comment(f"Translated by `mml init` from {_listed(paths)}. {' '.join(left_out)}")
    header += [
        "# In your launch file, replace twist_mux's node, and keep its namespace and remappings:",
        '#   Node(package="mml_attention", executable="arbiter", parameters=[THIS_FILE],',
        f'#        remappings=[("{OUTPUT}", "YOUR_BASES_TOPIC")])',
    ]
    top = [entry("use_sim_time", True)] if mux.switches.get("use_sim_time") else []
    node = f"{mux.node.rpartition('/')[0]}/{DEFAULT_NODE}".removeprefix("/")
    text = document(header, node, top + block("resources", block("base", lines)))
    return Draft(text, [f"base: {' before '.join(names.values())}, on {OUTPUT}", *left_out])


def _possible_winners(topics: dict[str, Handle]) -> tuple[dict[str, Handle], list[str]]:
    """The inputs that can ever win, the strongest first, and why each of the others cannot."""
    winners: dict[str, Handle] = {}
    left_out, everlasting = [], None
    for name, handle in sorted(topics.items(), key=lambda item: -item[1].priority):
        if handle.priority == 0:
            left_out.append(f"Input {name} is left out, since priority 0 never wins in twist_mux.")
        elif everlasting is not None:
            left_out.append(
                f"Input {name} is left out. It never wins in twist_mux, where {everlasting} goes "
                "before it and, with a timeout of 0, never expires."
            )
        else:
            winners[name] = handle
            everlasting = name if handle.timeout <= 0 else None
    return winners, left_out


def _module(name: str, handle: Handle, mux: Mux) -> str:
    keys: dict[str, Any] = {"topic": _topic(handle, mux), "override": True}
    remark = f"priority {handle.priority}"
    if handle.timeout > 0:
        keys["timeout"] = max(SHORTEST_PERIOD, min(handle.timeout, LONGEST_TIMEOUT))
    else:
        remark += ". It had no timeout; now its silence stops the robot after 0.5 s"
    return entry(name, keys, remark)


def _topic(handle: Handle, mux: Mux) -> str:
    """A private topic was under twist_mux's name, and its publishers still use that."""
    return handle.topic.replace("~", mux.node.rpartition("/")[2])


def _read(paths: Sequence[Path]) -> Mux:
    groups: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
    switches: dict[str, bool] = {}
    files: dict[tuple[str, str], Path] = {}
    found = [(path, *each) for path in paths for each in _sections(file_source(path))]
    for path in paths:
        if not any(at == path and keys.keys() & {*GROUPS, *SWITCHES} for at, _, keys in found):
            raise MmlError(f"{path} is not a file of twist_mux: it has no `topics` or `locks`")
    muxes = {n for _, n, keys in found if not n.endswith("*") and any(map(keys.get, GROUPS))}
    if len(muxes) > 1:
        raise MmlError(
            f"{_listed(paths)}: {' and '.join(sorted(muxes)[:5])} each have `topics` or `locks`. "
            "Copy those of one twist_mux to a file of their own"
        )
    is_listed = False
    for path, node, keys in found:
        if muxes and node not in muxes and not node.endswith("*"):
            continue
        for key in keys.keys() - GROUPS:
            if near := get_close_matches(key, GROUPS, n=1, cutoff=0.8):
                raise MmlError(f"{path}: Unknown key '{shown(key)}'. Did you mean '{near[0]}'?")
        for key in keys.keys() & SWITCHES:
            if not isinstance(keys[key], bool):
                raise MmlError(f"{path}: {key} should be true or false, not '{shown(keys[key])}'")
            switches[key] = keys[key]
        is_listed |= isinstance(keys.get("topics"), list)
        for group in keys.keys() & GROUPS:
            if isinstance(keys[group], list):  # in ROS 1 a later list replaces an earlier one
                groups[group].clear()
            for name, values in _entries(keys[group] or {}, f"{path}: {group}"):
                groups[group].setdefault(name, {}).update(values)
                files[group, name] = path
    if not groups["topics"]:
        raise MmlError(f"{_listed(paths)}: no `topics` are listed. Add their file with --from")

    def handles(group: str) -> dict[str, Handle]:
        # ROS 1 keeps the order of the list. ROS 2 gives a node its parameters sorted by name.
        names = groups[group] if is_listed else sorted(groups[group], key=lambda name: f"{name}.")
        return {
            name: _handle(groups[group][name], f"{files[group, name]}: {group}.{shown(name)}")
            for name in names
        }

    node = "/".join(part for part in next(iter(muxes), "/twist_mux").split("/") if "*" not in part)
    return Mux(node, handles("topics"), handles("locks"), switches)


def _sections(source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    """The keys of each node. A ROS 1 file has them at its top, or right under a node's name."""
    if PARAMETERS in str(source.document):
        for node, section in sections_of(source).items():
            yield node, nested_keys(section, source)
    elif source.document.keys() & GROUPS:
        yield "/**", source.document
    else:
        for node, keys in source.document.items():
            if isinstance(keys, dict):
                yield f"/{free_name(node, ())}", keys


def _entries(group: Any, at: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(group, dict | list):
        raise MmlError(f"{at}: this needs entries under it")
    if len(group) > MOST_MODULES:
        raise MmlError(f"{at}: {len(group):,} of them, and the limit is {MOST_MODULES:,}")
    seen = set()
    for key, values in group.items() if isinstance(group, dict) else enumerate(group, start=1):
        if not isinstance(values, dict):
            raise MmlError(f"{at}.{shown(key)}: this needs `topic`, `timeout` and `priority`")
        name = str(key if isinstance(group, dict) else values.get("name", f"entry_{key}"))
        if name in seen:
            raise MmlError(f"{at}: two entries are called {shown(name)}")
        seen.add(name)
        yield name, values


def _handle(values: dict[str, Any], at: str) -> Handle:
    try:
        return Handle.model_validate(values)
    except ValidationError as error:
        problems = describe_invalid(error).replace("Field required", "this key is missing")
        raise MmlError(f"{at}.{problems}") from error


def _listed(paths: Sequence[Path]) -> str:
    return " and ".join(map(str, paths))
