"""The standard messages of places. They are in metres, but simple detectors put pixels in them."""

from array import array
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from mml_core.errors import MmlError
from mml_core.geometry import axes_of
from mml_manager.adapters.adapter import (
    Adapter,
    Camera,
    Coordinate,
    Geometry,
    frame_of,
    in_space,
    moving_points,
)
from mml_manager.adapters.fields import Fields
from scene_memory.detections import Place
from scene_memory.track_memory import MOST_DETECTIONS

# From visualization_msgs/Marker.
ADD, DELETE = 0, 2
CUBE_LIST, SPHERE_LIST, POINTS = 6, 7, 8
FLOAT_CODES = {7: "f4", 8: "f8"}  # from sensor_msgs/PointField


def in_image_or_space(
    place: Place, frame: str, camera: Camera | None, width: float = 0.0, height: float = 0.0
) -> Geometry:
    """A camera sees nothing at a depth of 0. In its frame, or in none, such a place is pixels."""
    x, y, z = place
    if z != 0 or camera is None or frame not in ("", camera.frame_id):
        return in_space(place, frame, camera, min(width, height))
    return Geometry((x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def position_at(path: str, of_list: str | None = None) -> Fields:
    return Fields(list=of_list, x=f"{path}.x", y=f"{path}.y", z=f"{path}.z")


class Positions(Adapter):
    def _geometry(self, element: Any, message: Any, camera: Camera | None) -> Geometry:
        x, y, z = (get(element) for _, get in self._getters)
        return in_image_or_space((x, y, z), frame_of(message), camera)


@dataclass(slots=True)
class _Mark:
    marker: Any
    index: int | None  # of one point, in a marker that is a list of things


class Markers(Adapter):
    """Each added marker is a thing. In a list of points, spheres or cubes, each point is."""

    def __init__(self) -> None:
        super().__init__(Fields(list="markers"))
        self._shown: dict[tuple[str, int], Any] = {}
        self._written = self._shown  # in a message that has not gone out yet

    def stamp(self, data: bytes, of_header: bytes | None) -> bytes | None:
        """That of the first marker, which follows their count."""
        return data[8:16] if len(data) >= 16 else None

    def _elements(self, message: Any) -> Iterable[Any]:
        for marker in (marker for marker in message.markers if marker.action == ADD):
            is_list = marker.type in (CUBE_LIST, SPHERE_LIST, POINTS)
            indices: Iterable[int | None] = range(len(marker.points)) if is_list else [None]
            yield from (_Mark(marker, index) for index in indices)

    def _geometry(self, element: Any, message: Any, camera: Camera | None) -> Geometry:
        marker, at = element.marker, element.marker.pose.position
        place, size = (at.x, at.y, at.z), (marker.scale.x, marker.scale.y)
        if points := marker.points if element.index is None else [marker.points[element.index]]:
            q = marker.pose.orientation
            axes = np.array(axes_of((q.x, q.y, q.z, q.w)))
            turned = np.array([(p.x, p.y, p.z) for p in points]) @ axes + place
            low, high = turned.min(axis=0), turned.max(axis=0)
            place = tuple(((low + high) / 2).tolist())
            size = size if element.index is not None else tuple((high - low)[:2].tolist())
            if element.index is not None and not np.allclose(axes, np.eye(3)):
                return Geometry(place=place)  # its points are not along the image's axes
        found = in_image_or_space(place, marker.header.frame_id, camera, *size)
        # Points count from the marker's own position, so they can shift but not grow.
        return found._replace(metres_per_pixel=(1.0, 1.0)) if points and not found.place else found

    def _naming(self, element: Any) -> tuple[str, float]:
        return element.marker.text or element.marker.ns, 1.0

    def _coordinates(self, element: Any) -> Iterator[Coordinate]:
        marker = element.marker
        if element.index is not None:
            yield from moving_points([marker.points[element.index]])
        else:
            yield from moving_points([marker.pose.position])
            yield Coordinate(marker.scale, "x", marker.scale.x, 0, True, False)
            yield Coordinate(marker.scale, "y", marker.scale.y, 1, True, False)

    def sent(self) -> None:
        self._shown = self._written

    def _assembled(self, elements: list[Any], answer: Any) -> Any | None:
        """RViz shows a marker until it is deleted, so those that have gone are deleted once."""
        kept: dict[int, list[_Mark]] = {}
        for mark in elements:
            kept.setdefault(id(mark.marker), []).append(mark)
        shown: dict[tuple[str, int], Any] = {}
        for marks in kept.values():
            marker = marks[0].marker
            if marks[0].index is not None:
                marker = copy(marker)
                for name in ("points", "colors"):
                    if len(values := getattr(marker, name)) == len(marks[0].marker.points):
                        setattr(marker, name, [values[mark.index] for mark in marks])
            while (marker.ns, marker.id) in shown:  # it came in another message
                marker.id = (marker.id + 1) % 2**31
            shown[marker.ns, marker.id] = marker
        gone = [copy(marker) for key, marker in self._shown.items() if key not in shown]
        for marker in gone:
            marker.action = DELETE
        self._written, self.is_repeatable = shown, not gone
        return super()._assembled([*shown.values(), *gone], answer)

    def _restamp(self, message: Any, stamp: Any) -> None:
        for marker in message.markers:
            marker.header.stamp = stamp


class Cloud(Adapter):
    """sensor_msgs/PointCloud2, with a thing at each point. Its other fields stay as they are."""

    def __init__(self) -> None:
        super().__init__(Fields(list="data"))

    def _elements(self, message: Any) -> Iterable[Any]:
        if not message.width * message.height:
            return []
        order, step = ">" if message.is_bigendian else "<", message.point_step
        floats = {f.name: f for f in message.fields if f.datatype in FLOAT_CODES}
        if not {"x", "y"} <= floats.keys():
            raise MmlError("its points have no float fields x and y")
        axes = [floats[name] for name in "xyz" if name in floats]
        row_step = max(message.row_step, message.width * step)
        if len(message.data) < row_step * (message.height - 1) + message.width * step:
            raise MmlError("its points are cut short")
        layout = {
            "names": [field.name for field in axes],
            "formats": [order + FLOAT_CODES[field.datatype] for field in axes],
            "offsets": [field.offset for field in axes],
            "itemsize": step,
        }
        shape, kind = (message.height, message.width), np.dtype(layout)  # type: ignore[call-overload]
        points = np.ndarray(shape, kind, message.data, strides=(row_step, step))
        finite = np.all([np.isfinite(points[field.name]) for field in axes], axis=0)
        # Copied as plain bytes, since NumPy would leave out the fields that are not named here.
        kept = points.view(f"V{step}")[finite][:MOST_DETECTIONS].copy().view(kind, np.recarray)
        return [kept[index : index + 1] for index in range(len(kept))]

    def _geometry(self, element: Any, message: Any, camera: Camera | None) -> Geometry:
        x, y, z = (*element.item(), 0.0)[:3]
        return in_image_or_space((x, y, z), message.header.frame_id, camera)

    def _naming(self, element: Any) -> tuple[str, float]:
        return "", 1.0

    def _coordinates(self, element: Any) -> Iterator[Coordinate]:
        for axis, name in enumerate("xy"):
            yield Coordinate(element[name], 0, float(element[name][0]), axis, False, False)

    def _assembled(self, elements: list[Any], answer: Any) -> Any | None:
        cloud, step = copy(answer), answer.point_step
        rows = [row.view(f"V{step}", np.ndarray) for row in elements if row.itemsize == step]
        data = b"".join(row.tobytes() for row in rows)
        cloud.height, cloud.width, cloud.row_step = 1, len(rows), len(data)
        is_rclpy = isinstance(answer.data, array)
        cloud.data = array("B", data) if is_rclpy else np.frombuffer(data, np.uint8)
        return cloud
