"""Where a message keeps its detections: the `fields` key of a module."""

import re
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from mml_core.errors import MmlError, shown, unknown
from mml_core.models import Strict

SHAPES = (
    (),
    ("x", "y"),
    ("x", "y", "z"),
    ("x", "y", "width", "height"),
    ("left", "top", "width", "height"),
    ("left", "top", "right", "bottom"),
)
COORDINATES = tuple(dict.fromkeys(name for shape in SHAPES for name in shape))


def _checked(path: str) -> str:
    if len(path) > 200 or not re.fullmatch(r"[a-z]\w*(\.([a-z]\w*|\d{1,6}))*", path, re.ASCII):
        raise ValueError(f"'{shown(path)}' is not a field, as bbox.center.x or corners.0.x")
    return path


FieldPath = Annotated[str, AfterValidator(_checked)]


class Fields(Strict):
    """`list` starts at the message, and the others at one element of that list.

    With no `list`, the message is one thing. `x` and `y` are a centre. All are pixels, unless
    there is a `z`.
    """

    list: FieldPath | None = None
    x: FieldPath | None = None
    y: FieldPath | None = None
    z: FieldPath | None = None
    width: FieldPath | None = None
    height: FieldPath | None = None
    left: FieldPath | None = None
    top: FieldPath | None = None
    right: FieldPath | None = None
    bottom: FieldPath | None = None
    label: FieldPath | None = None
    score: FieldPath | None = None

    @property
    def coordinates(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in COORDINATES if getattr(self, name)}

    @model_validator(mode="after")
    def _is_a_shape(self) -> Self:
        if not any(set(shape) == set(self.coordinates) for shape in SHAPES):
            shapes = "; ".join(", ".join(shape) for shape in SHAPES[1:])
            raise ValueError(f"{', '.join(self.coordinates)} make no shape. Give one of: {shapes}")
        if not (self.list or self.label or self.coordinates):
            raise ValueError("name a list, a label or coordinates")
        return self


def field_names(message: Any) -> list[str]:
    """Of a message of rclpy or of rosbags, whose constants are in capitals."""
    if hasattr(message, "get_fields_and_field_types"):
        return list(message.get_fields_and_field_types())
    names = getattr(message, "__dataclass_fields__", ())
    return [name for name in names if name[0].islower() and not name.startswith("structure_needs")]


@cache
def getter(path: str) -> Callable[[Any], Any]:
    if not re.search(r"(^|\.)\d", path):
        return attrgetter(path) if path else lambda value: value

    def get(value: Any) -> Any:
        for part in path.split("."):
            value = value[int(part)] if part.isdigit() else getattr(value, part)
        return value

    return get


def explain_path(value: Any, path: str) -> Any:
    """As `getter`, but slow, and with an error that says where the path goes wrong."""
    for part in path.split("."):
        if not part.isdigit() and part not in field_names(value):
            raise unknown("field", part, field_names(value))
        try:
            value = getter(part)(value)
        except (IndexError, TypeError):
            raise MmlError(f"{path} has no element {part}") from None
    return value
