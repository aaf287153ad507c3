"""Which adapter reads which type. Nothing is guessed from the names of a type's fields."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from numbers import Integral
from typing import Any

from mml_core.errors import MmlError
from mml_manager.adapters.adapter import LISTS, Adapter
from mml_manager.adapters.boxes import (
    AprilTags,
    Boxes3D,
    Darknet,
    Detections2D,
    Detections3D,
    Region,
    TurnedBoxes,
    Yolo,
)
from mml_manager.adapters.fields import Fields, field_names
from mml_manager.adapters.places import Cloud, Markers, Positions, position_at
from scene_memory.track_memory import MOST_DETECTIONS

ENVELOPES = ("Header", "MultiArrayLayout")


class Ids(Adapter):
    """A type with one field beside its header: a text, a whole number, or a list of those."""

    def __init__(self) -> None:
        super().__init__(Fields(list="ids"))

    def _elements(self, message: Any) -> Iterable[Any]:
        values = [getattr(message, name) for name in field_names(message)]
        own = [value for value in values if not type(value).__name__.endswith(ENVELOPES)]
        ids = own[0][:MOST_DETECTIONS] if len(own) == 1 and isinstance(own[0], LISTS) else own
        if len(own) > 1 or not all(isinstance(each, str | Integral) for each in ids):
            raise MmlError("this type has no adapter. Name its `fields` in the module")
        return [each for each in ids if each != ""]

    def _assembled(self, elements: list[Any], answer: Any) -> Any | None:
        return copy(answer) if elements else type(answer)()

    def _explain(self, message: Any) -> None:
        """It reads no field by name."""


def _box_2d(at: str, of_list: str | None) -> Fields:
    centre = {"x": f"{at}center.position.x", "y": f"{at}center.position.y"}
    return Fields(list=of_list, **centre, width=f"{at}size_x", height=f"{at}size_y")


ADAPTERS: dict[str, Callable[[], Adapter]] = {
    "vision_msgs/Detection2DArray": partial(Detections2D, _box_2d("bbox.", "detections")),
    "vision_msgs/Detection2D": partial(Detections2D, _box_2d("bbox.", None)),
    "vision_msgs/BoundingBox2DArray": partial(TurnedBoxes, _box_2d("", "boxes")),
    "vision_msgs/Detection3DArray": partial(
        Detections3D, position_at("bbox.center.position", "detections")
    ),
    "vision_msgs/Detection3D": partial(Detections3D, position_at("bbox.center.position")),
    "vision_msgs/BoundingBox3DArray": partial(Boxes3D, position_at("center.position", "boxes")),
    "vision_msgs/Classification": partial(
        Adapter, Fields(list="results", label="class_id", score="score")
    ),
    "yolo_msgs/DetectionArray": Yolo,
    "darknet_ros_msgs/BoundingBoxes": Darknet,
    "apriltag_msgs/AprilTagDetectionArray": AprilTags,
    "geometry_msgs/PoseArray": partial(Positions, position_at("position", "poses")),
    "geometry_msgs/PoseStamped": partial(Positions, position_at("pose.position")),
    "geometry_msgs/PointStamped": partial(Positions, position_at("point")),
    "geometry_msgs/Point": partial(Positions, Fields(x="x", y="y", z="z")),
    "visualization_msgs/MarkerArray": Markers,
    "sensor_msgs/RegionOfInterest": Region,
    "sensor_msgs/PointCloud2": Cloud,
}


def adapter_for(type_name: str, fields: Fields | None = None) -> Adapter:
    """A new adapter for one module's answers.

    Args:
        type_name: As vision_msgs/msg/Detection2DArray.
        fields: The module's `fields`. They go before what is known of the type.
    """
    return Adapter(fields) if fields else ADAPTERS.get(type_name.replace("/msg/", "/"), Ids)()


def has_adapter(type_name: str) -> bool:
    return type_name.replace("/msg/", "/") in ADAPTERS
