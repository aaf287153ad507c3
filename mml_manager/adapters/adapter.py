"""The adapter for any type whose fields are named. Those of known types build on it."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_manager.adapters.fields import Fields, explain_path, getter
from scene_memory.detections import Box, Detection, Place, Track
from scene_memory.track_memory import MOST_DETECTIONS

LISTS = (list, array, np.ndarray)
AXIS_OF = {"x": 0, "left": 0, "right": 0, "width": 0, "y": 1, "top": 1, "bottom": 1, "height": 1}


class Camera(NamedTuple):
    """Whose frames a detector reads."""

    frame_id: str
    lens: Lens | None = None


class Geometry(NamedTuple):
    box: Box | None = None
    place: Place | None = None
    metres_per_pixel: tuple[float, float] | None = None  # if the box is the place's projection


class Motion(NamedTuple):
    """Takes a coordinate c to scale · c + offset. Each has one value for x and one for y."""

    scale: tuple[float, float]
    offset: tuple[float, float]

    @classmethod
    def between(cls, old: Box, new: Box) -> "Motion":
        sx = (new[2] - new[0]) / (old[2] - old[0]) if old[2] != old[0] else 1.0
        sy = (new[3] - new[1]) / (old[3] - old[1]) if old[3] != old[1] else 1.0
        dx = (new[0] + new[2] - sx * (old[0] + old[2])) / 2
        return cls((sx, sy), (dx, (new[1] + new[3] - sy * (old[1] + old[3])) / 2))

    @classmethod
    def sideways(cls, old: Box, new: Box, metres_per_pixel: tuple[float, float]) -> "Motion":
        """Of a place in the camera's frame, which keeps its depth."""
        dx = (new[0] + new[2] - old[0] - old[2]) / 2 * metres_per_pixel[0]
        return cls((1.0, 1.0), (dx, (new[1] + new[3] - old[1] - old[3]) / 2 * metres_per_pixel[1]))


class Coordinate(NamedTuple):
    """One number of a message that moves with a box, and the value that the detector gave it."""

    owner: Any
    name: str | int
    value: Any
    axis: int
    is_length: bool
    is_whole: bool

    @classmethod
    def at(cls, element: Any, path: str, role: str) -> "Coordinate":
        inner, _, name = path.rpartition(".")
        value = getter(path)(element)
        whole = not isinstance(value, float) and isinstance(value, Integral)
        key = int(name) if name.isdigit() else name
        length = role in ("width", "height")
        return cls(getter(inner)(element), key, value, AXIS_OF[role], length, whole)

    def kept_in(self, numbers: Any, index: int) -> "Coordinate":
        return Coordinate(numbers, index, *self[2:])


def put(coordinate: Coordinate, value: Any) -> None:
    if isinstance(coordinate.name, int):
        coordinate.owner[coordinate.name] = value
    else:
        setattr(coordinate.owner, coordinate.name, value)


@dataclass(slots=True)
class Element:
    """A detection's part of its message, which `Adapter.write` changes in place."""

    value: Any
    shown_at: Box | None
    metres_per_pixel: tuple[float, float] | None
    coordinates: list[Coordinate] | None = None


class Adapter:
    """Reads one type of message as detections, and writes tracks as that type.

    Args:
        fields: Where the type keeps its detections.
    """

    moves_only_coordinates = True
    is_repeatable = True  # whether the last message may be sent again, with its things moved

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self._paths = fields.coordinates
        self._getters = [(role, getter(path)) for role, path in self._paths.items()]

    def stamp(self, data: bytes, of_header: bytes | None) -> bytes | None:
        """The stamp of the frame that a serialised answer is for."""
        return of_header

    def read(self, message: Any, camera: Camera | None = None) -> list[Detection]:
        """The first 256 things with finite coordinates.

        Args:
            message: From rclpy or from rosbags.
            camera: Whose frames the detector reads, if it reads any.

        Raises:
            MmlError: If the message lacks a field, or a coordinate is no number.
        """
        try:
            found = (self._detection(e, message, camera) for e in self._elements(message))
            finite = (d for d in found if math.isfinite(sum(d.box or ()) + sum(d.place or ())))
            return list(islice(finite, MOST_DETECTIONS))
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            self._explain(message)
            raise MmlError(f"its fields are not the usual ones of this type: {error}") from error

    def write(self, tracks: Sequence[Track], answer: Any, stamp: Any) -> Any | None:
        """A message like the answer, with these tracks and this stamp.

        It is None if there are no tracks and the type cannot say so. It shares its parts with the
        messages that the tracks were read from.
        """
        self.move(tracks, [track.detection.item for track in tracks])
        message = self.message(tracks, answer, stamp)
        self.sent()
        return message

    def sent(self) -> None:
        """The last `message` has gone out. A type whose messages build on each other notes it."""

    def move(self, tracks: Sequence[Track], elements: Sequence[Element]) -> None:
        for track, element in zip(tracks, elements, strict=True):
            old, new, gain = track.detection.box, track.box, element.metres_per_pixel
            if old and new and new != element.shown_at:
                motion = Motion.sideways(old, new, gain) if gain else Motion.between(old, new)
                self._move(element, motion)
                element.shown_at = new

    def message(self, tracks: Sequence[Track], answer: Any, stamp: Any) -> Any | None:
        message = self._assembled([track.detection.item.value for track in tracks], answer)
        if message is not None:
            self._restamp(message, stamp)
        return message

    def coordinates_of(self, element: Element) -> list[Coordinate]:
        if element.coordinates is None:
            element.coordinates = list(self._coordinates(element.value))
        return element.coordinates

    def _elements(self, message: Any) -> Iterable[Any]:
        elements = getter(self.fields.list)(message) if self.fields.list else [message]
        if not isinstance(elements, LISTS):
            raise MmlError(f"{self.fields.list} is no list")
        return elements

    def _detection(self, element: Any, message: Any, camera: Camera | None) -> Detection:
        box, place, gain = self._geometry(element, message, camera)
        return Detection(box, place, *self._naming(element), Element(element, box, gain))

    def _geometry(self, element: Any, message: Any, camera: Camera | None) -> Geometry:
        at = {role: float(get(element) + 0) for role, get in self._getters}
        if not at:
            return Geometry()
        if "z" in at:
            return in_space((at["x"], at["y"], at["z"]), frame_of(message), camera)
        width, height = at.get("width", 0.0), at.get("height", 0.0)
        left = at["left"] if "left" in at else at["x"] - width / 2
        top = at["top"] if "top" in at else at["y"] - height / 2
        return Geometry((left, top, at.get("right", left + width), at.get("bottom", top + height)))

    def _naming(self, element: Any) -> tuple[str, float]:
        label, score = self.fields.label, self.fields.score
        name = getter(label)(element) if label else "" if self._paths else element
        if not isinstance(name, str | Real):
            raise MmlError("a label must be a text or a number: name its label in `fields`")
        return str(name), float(getter(score)(element) + 0) if score else 1.0

    def _coordinates(self, element: Any) -> Iterator[Coordinate]:
        return (Coordinate.at(element, p, role) for role, p in self._paths.items() if role != "z")

    def _move(self, element: Element, motion: Motion) -> None:
        scale, offset = motion
        for coordinate in self.coordinates_of(element):
            _, _, value, axis, is_length, is_whole = coordinate
            moved: Any = scale[axis] * float(value) + (0.0 if is_length else offset[axis])
            # The field may be unsigned, unless the detector itself has gone below zero.
            put(coordinate, max(min(0, int(value)), round(moved)) if is_whole else float(moved))

    def _assembled(self, elements: list[Any], answer: Any) -> Any | None:
        if not self.fields.list:
            return copy(elements[0]) if elements else None
        message = owner = copy(answer)
        *inner, name = self.fields.list.split(".")
        for part in inner:
            owner = getter(part)(owner)
        kinds: dict[str, str] = getattr(owner, "get_fields_and_field_types", dict)()
        if "[" in kinds.get(name, ""):
            raise MmlError(f"{self.fields.list} has a fixed length, so lost things cannot leave it")
        was = getattr(owner, name)
        if isinstance(was, np.ndarray):
            setattr(owner, name, np.array(elements, was.dtype))
        else:
            setattr(owner, name, elements)
        return message

    def _restamp(self, message: Any, stamp: Any) -> None:
        restamp(message, "header", stamp)

    def _explain(self, message: Any) -> None:
        """Raises the error of the first field that is wrong, if any is."""
        elements = explain_path(message, self.fields.list) if self.fields.list else [message]
        for element in elements[:MOST_DETECTIONS]:
            for role, path in self.fields.model_dump(exclude={"list"}, exclude_none=True).items():
                if not isinstance(explain_path(element, path), Real) and role != "label":
                    raise MmlError(f"{path} is no number")


def frame_of(message: Any) -> str:
    return getattr(getattr(message, "header", None), "frame_id", "")


def in_space(place: Place, frame: str, camera: Camera | None, size: float = 0.0) -> Geometry:
    """A place in metres has a box if it is ahead of the camera, in its frame, with a known lens."""
    x, y, z = place
    if not (camera and camera.lens and frame == camera.frame_id and z > 0):
        return Geometry(place=place)
    lens = camera.lens
    if not (lens.fx > 0 and lens.fy > 0):  # a camera that was never calibrated sends zeros
        return Geometry(place=place)
    u, v = lens.cx + lens.fx * x / z, lens.cy + lens.fy * y / z
    if not (0 <= u < lens.width and 0 <= v < lens.height):
        return Geometry(place=place)
    across, down = lens.fx * size / z / 2, lens.fy * size / z / 2
    return Geometry((u - across, v - down, u + across, v + down), place, (z / lens.fx, z / lens.fy))


def restamp(message: Any, name: str, stamp: Any) -> None:
    """With a header of its own, since detections may share the one that it has."""
    header: Any = getattr(message, name, None)
    if hasattr(header, "stamp"):
        setattr(message, name, type(header)(stamp=stamp, frame_id=header.frame_id))


def moving_points(points: Iterable[Any]) -> Iterator[Coordinate]:
    for point in points:
        yield Coordinate(point, "x", point.x, 0, False, False)
        yield Coordinate(point, "y", point.y, 1, False, False)


def bounds(points: Sequence[Any]) -> Box:
    xs, ys = [point.x for point in points], [point.y for point in points]
    return min(xs), min(ys), max(xs), max(ys)
