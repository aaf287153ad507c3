"""The messages of detectors that report boxes in an image."""

import math
import struct
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from mml_manager.adapters.adapter import (
    Adapter,
    Camera,
    Coordinate,
    Element,
    Geometry,
    Motion,
    bounds,
    frame_of,
    in_space,
    moving_points,
    restamp,
)
from mml_manager.adapters.fields import Fields, getter

FRAME_ID_AT = 12  # bytes, after the header of CDR and a stamp


class TurnedBoxes(Adapter):
    """Boxes whose centre is a `Pose2D`. The memory gets the upright box around each."""

    def _geometry(self, element: Any, message: Any, camera: Camera | None) -> Geometry:
        x, y, width, height = (get(element) for _, get in self._getters)
        theta = getter(str(self.fields.x).removesuffix(".position.x"))(element).theta
        theta = theta if math.isfinite(theta) else 0.0
        cos, sin = abs(math.cos(theta)) / 2, abs(math.sin(theta)) / 2
        across, down = width * cos + height * sin, width * sin + height * cos
        return Geometry((x - across, y - down, x + across, y + down))


class Hypotheses(Adapter):
    """vision_msgs' detections, named by their likeliest result."""

    def _elements(self, message: Any) -> Iterable[Any]:
        for detection in super()._elements(message):
            # Its own stamp tells consumers in which frame it was really seen.
            if not (detection.header.stamp.sec or detection.header.stamp.nanosec):
                detection.header = message.header
            yield detection

    def _naming(self, element: Any) -> tuple[str, float]:
        best = max((r.hypothesis for r in element.results), key=getter("score"), default=None)
        return (best.class_id, best.score) if best else ("", 1.0)


class Detections2D(Hypotheses, TurnedBoxes):
    pass


class Boxes3D(Adapter):
    """Boxes whose centre is a `Pose`, in metres."""

    def _geometry(self, element: Any, message: Any, camera: Camera | None) -> Geometry:
        box = getattr(element, "bbox", element)
        at, narrowest = box.center.position, min(box.size.x, box.size.y, box.size.z)
        frame = frame_of(element) or frame_of(message)
        return in_space((at.x, at.y, at.z), frame, camera, narrowest)


class Detections3D(Hypotheses, Boxes3D):
    pass


class Yolo(TurnedBoxes):
    """Its masks and key points move along. Its 3D box is at the origin unless a node adds it."""

    def __init__(self) -> None:
        centre = {"x": "bbox.center.position.x", "y": "bbox.center.position.y"}
        size = {"width": "bbox.size.x", "height": "bbox.size.y"}
        naming = {"label": "class_name", "score": "score"}
        super().__init__(Fields(list="detections", **centre, **size, **naming))

    def _coordinates(self, element: Any) -> Iterator[Coordinate]:
        yield from super()._coordinates(element)
        yield from moving_points([*element.mask.data, *(k.point for k in element.keypoints.data)])


class Darknet(Adapter):
    """Its `header` has the time of the answer. The frame's is in `image_header`, which follows."""

    def __init__(self) -> None:
        corners = {"left": "xmin", "top": "ymin", "right": "xmax", "bottom": "ymax"}
        naming = {"label": "class_id", "score": "probability"}
        super().__init__(Fields(list="bounding_boxes", **corners, **naming))

    def stamp(self, data: bytes, of_header: bytes | None) -> bytes | None:
        if len(data) < FRAME_ID_AT + 4:
            return None
        (name_bytes,) = struct.unpack_from("<I" if data[1] else ">I", data, FRAME_ID_AT)
        start = FRAME_ID_AT + 4 + -(-name_bytes // 4) * 4
        return data[start : start + 8]

    def _restamp(self, message: Any, stamp: Any) -> None:
        restamp(message, "header", stamp)
        restamp(message, "image_header", stamp)


@dataclass(slots=True)
class _Tag:
    detection: Any
    homography: Any  # as it was detected


class AprilTags(Adapter):
    """A tag's box is that around its corners. Its centre and its homography move along."""

    moves_only_coordinates = False

    def __init__(self) -> None:
        super().__init__(Fields(list="detections", label="id"))

    def _elements(self, message: Any) -> Iterable[Any]:
        return (_Tag(tag, np.reshape(tag.homography, (3, 3))) for tag in message.detections)

    def _geometry(self, element: Any, message: Any, camera: Camera | None) -> Geometry:
        return Geometry(bounds([element.detection.centre, *element.detection.corners]))

    def _naming(self, element: Any) -> tuple[str, float]:
        return f"{element.detection.family}:{element.detection.id}", 1.0

    def _coordinates(self, element: Any) -> Iterator[Coordinate]:
        return moving_points([element.detection.centre, *element.detection.corners])

    def _move(self, element: Element, motion: Motion) -> None:
        super()._move(element, motion)
        (sx, sy), (dx, dy) = motion
        moved = np.array([[sx, 0, dx], [0, sy, dy], [0, 0, 1]]) @ element.value.homography
        element.value.detection.homography = moved.ravel()

    def _assembled(self, elements: list[Any], answer: Any) -> Any | None:
        return super()._assembled([tag.detection for tag in elements], answer)


class Region(Adapter):
    """sensor_msgs/RegionOfInterest. One with no area means that nothing was found."""

    def __init__(self) -> None:
        super().__init__(Fields(left="x_offset", top="y_offset", width="width", height="height"))

    def _elements(self, message: Any) -> Iterable[Any]:
        return [message] if message.width and message.height else []

    def _assembled(self, elements: list[Any], answer: Any) -> Any | None:
        if elements:
            return elements[0]
        nothing = copy(answer)
        nothing.x_offset = nothing.y_offset = nothing.width = nothing.height = 0
        return nothing
