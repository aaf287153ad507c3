"""A configuration as ROS parameters: dotted names, with plain values or lists of one type."""

import math
from collections.abc import Iterator
from typing import Any

import yaml

from mml_manager.gate.config import Config
from mml_manager.gate.sections import FREE_FORM

PLAIN = (bool, int, float, str)


def flattened(config: Config) -> dict[str, Any]:
    """What was stated, and the defaults of the top level. It loads as the same configuration.

    Other defaults are left out, since to state one can change its meaning, as for a `timeout`.
    """
    defaults = {key: value for key, value in config if isinstance(value, PLAIN)}
    values: dict[str, Any] = defaults | config.model_dump(exclude_unset=True)
    for name, resource in config.resources.items():
        keys = values["resources"][name]
        if len(resource.modules) > 1:
            keys["order"] = list(resource.modules)  # `ros2 param dump` sorts the modules by name
        if resource.max_wait_factor is None:
            keys["max_wait_factor"] = math.inf
        _make_text(keys)
    _make_text(values)
    return {
        name: value if _fits(value) else str(value)
        for name, value in _leaves(values)
        if value not in (None, [], {})
    }


def _make_text(keys: dict[str, Any]) -> None:
    for key in FREE_FORM:
        value = keys.get(key)
        if isinstance(value, dict) and not all(_fits(each) for _, each in _leaves(value)):
            keys[key] = yaml.safe_dump(value, default_flow_style=True, width=math.inf).strip()


def _fits(value: Any) -> bool:
    """Whether a ROS parameter can hold it."""
    items = value if isinstance(value, list) else [value]
    kinds = set(map(type, items))
    is_too_large = kinds == {int} and max(map(abs, items)) >= 2**63
    return len(kinds) == 1 and kinds <= set(PLAIN) and not is_too_large


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, f"{name}.{key}" if name else key)
    else:
        yield name, value
