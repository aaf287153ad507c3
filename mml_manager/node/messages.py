"""What the arbiter needs to know of messages of any type."""

import array
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mml_core.errors import MmlError, shown, unknown
from mml_manager.gate.config import Config, Exclusive, Stop
from mml_manager.gate.stops import VELOCITIES, missing_stop

NUMBERS = ("std_msgs/msg/Float64", "std_msgs/msg/Float32")
BOOL = "std_msgs/msg/Bool"
GOAL_STATUS = "action_msgs/msg/GoalStatusArray"


def message_class(name: str) -> Any:
    """Files name types, and importing runs code: so only a package of messages is imported."""
    if named := re.fullmatch(r"([a-z]\w*)/(msg|srv|action)/([A-Z]\w*)", name):
        package = find_spec(named[1])
        folders = (package and package.submodule_search_locations) or ()
        if any(Path(folder, named[2]).is_dir() for folder in folders):
            with suppress(ImportError, AttributeError):
                return getattr(import_module(f"{named[1]}.{named[2]}"), named[3])
    raise MmlError(f"type {shown(name)} is not installed here: source its workspace")


def stop_message(type_name: str, fields: Stop) -> Any | None:
    if cause := missing_stop(type_name, fields):
        raise MmlError(cause)
    if fields == "none" or (fields is None and type_name not in VELOCITIES):
        return None
    kinds = message_class(type_name).get_fields_and_field_types()
    if not fields and (lists := [n for n, kind in kinds.items() if kind.startswith("sequence")]):
        raise MmlError(
            f"stop would leave {' and '.join(lists)} empty, and a controller ignores such a "
            f"{type_name}. State the values, as in `stop: {{data: [0.0, 0.0]}}`"
        )
    try:
        return _filled(message_class(type_name)(), fields or {})
    except (AssertionError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise MmlError(f"stop does not fit {type_name}: {error}") from error


def stop_mistakes(config: Config) -> Iterator[str]:
    """Those that a stated `type` shows, as `key: problem`. None if ROS is not installed."""
    for name, keys in config.resources.items():
        if isinstance(keys, Exclusive) and keys.type and find_spec("rclpy"):
            key = "type"
            try:
                message_class(keys.type)
                key = "stop"
                stop_message(keys.type, keys.stop)
            except MmlError as error:
                yield f"resources.{name}.{key}: {error}"


def _filled(message: Any, fields: dict[str, Any]) -> Any:
    kinds = message.get_fields_and_field_types()
    for name, value in fields.items():
        if name not in kinds:
            raise unknown("field of stop", name, kinds)
        setattr(message, name, _converted(getattr(message, name), kinds[name], value))
    return message


def _converted(default: Any, kind: str, value: Any) -> Any:
    """rclpy checks no field's type by default, and sends an int in a float field as garbage."""
    if hasattr(default, "get_fields_and_field_types"):
        return _filled(default, value)
    if isinstance(default, array.array):
        return array.array(default.typecode, value)
    if isinstance(default, np.ndarray):
        return np.array(value, dtype=default.dtype).reshape(default.shape)
    if isinstance(default, list) and isinstance(value, list):
        element = kind.removeprefix("sequence<").split(",")[0].split("[")[0].rstrip(">")
        blank = message_class(element.replace("/", "/msg/")) if "/" in element else None
        plain = False if element == "boolean" else ""
        return [_converted(blank() if blank else plain, element, each) for each in value]
    if type(value) is not type(default) and (type(value), type(default)) != (int, float):
        raise TypeError(f"{value!r} is no {kind}")
    return type(default)(value)
