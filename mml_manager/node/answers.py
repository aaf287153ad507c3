"""One module's answers: read for the memory, and published again as its tracks move."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from mml_core.errors import MmlError
from mml_manager.adapters import Adapter, Camera, Fields, adapter_for, has_adapter
from mml_manager.adapters.template import Writer
from mml_manager.node.inlet import Inlet
from mml_manager.node.messages import message_class
from mml_manager.node.outlet import Outlet
from scene_memory.detections import Detection, Track
from scene_memory.track_memory import MOST_DETECTIONS

CLOUD = "sensor_msgs/msg/PointCloud2"
TRACK = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("id", "<u4"), ("age", "<f4"), ("fresh", "u1")]
)
FIELD_CODES = {"<f4": PointField.FLOAT32, "<u4": PointField.UINT32, "|u1": PointField.UINT8}
TRACK_FIELDS = [
    PointField(name=name, offset=offset, datatype=FIELD_CODES[kind.str], count=1)
    for name, (kind, offset, *_) in (TRACK.fields or {}).items()
]


class Answers:
    """`detections` and `stamp` are for the node's thread, and the rest for the memory's.

    Args:
        needed: Whether the file relies on what the answers say. If not, only known types are read,
            and one that cannot be read is no problem.
    """

    def __init__(self, inlet: Inlet, fields: Fields | None, needed: bool) -> None:
        self.inlet = inlet
        self.camera: Camera | None = None
        self.tracked: Outlet | None = None
        self.tracks: Outlet | None = None
        self.unreadable: str | None = None
        self.unwritable: str | None = None
        self.is_crowded = self.has_unmoved_places = self.was_read_with_lens = False
        self._fields, self._needed = fields, needed
        self._class_of = cache(message_class)  # which looks at the disk
        self._adapters: dict[str, Adapter] = {}
        self._writers: dict[str, Writer] = {}
        self._latest: tuple[str, Any] | None = None  # with the name of its type

    def stamp(self, data: bytes) -> bytes | None:
        return self._adapter(str(self.inlet.type_name)).stamp(data, self.inlet.stamp(data))

    def detections(self, data: bytes) -> Iterator[Detection] | None:
        """It decodes when it is iterated, which the memory does on its own thread."""
        kind = str(self.inlet.type_name)
        return self._read(kind, data) if self._needed or has_adapter(kind) else None

    def prepare(self, tracks: Sequence[Track]) -> None:
        """Does the slow part of writing a new answer, so that the next frame need not wait."""
        if self._latest and self.tracked and self.tracked.is_heard():
            kind, answer = self._latest
            with suppress(MmlError):  # `publish` reports it
                self._writer(kind).template_for(tracks, answer)

    def publish(self, tracks: Callable[[], Sequence[Track]], frame_header: Any) -> None:
        """It asks for the tracks only if somebody listens."""
        kind = self.inlet.type_name
        if not (self.tracked and self.tracks and kind) or self.unreadable:
            return
        if self._latest is None:
            self._latest = kind, _blank(kind, frame_header.frame_id)
        if self._latest[0] != kind:
            return
        try:
            if self.tracked.is_heard():
                writer, answer = self._writer(kind), self._latest[1]
                for data in writer.messages(tracks(), answer, frame_header.stamp):
                    self.tracked.send((kind, data))
            if self.tracks.is_heard():
                self.tracks.send((CLOUD, serialize_message(_cloud_of(tracks(), frame_header))))
            self.unwritable = None
        except MmlError as error:
            self.unwritable = f"{self.tracked.topic} cannot be written: {error}"

    def _writer(self, kind: str) -> Writer:
        if kind not in self._writers:
            self._writers[kind] = Writer(self._adapter(kind), serialize_message, Time)
        return self._writers[kind]

    def _adapter(self, kind: str) -> Adapter:
        if kind not in self._adapters:
            self._adapters[kind] = adapter_for(kind, self._fields)
        return self._adapters[kind]

    def _read(self, kind: str, data: bytes) -> Iterator[Detection]:
        try:
            answer = deserialize_message(data, self._class_of(kind))
            found = self._adapter(kind).read(answer, self.camera)
        except (MmlError, RuntimeError) as error:
            if self._needed:
                self.unreadable = f"the {kind} on {self.inlet.topic} cannot be read: {error}"
            return
        self._latest, self.unreadable = (kind, answer), None
        self.is_crowded = len(found) == MOST_DETECTIONS
        self.has_unmoved_places = bool(self.tracked) and any(d.place and not d.box for d in found)
        self.was_read_with_lens = bool(self.camera and self.camera.lens)
        yield from found


def _blank(kind: str, frame_id: str) -> Any:
    message = message_class(kind)()
    if hasattr(getattr(message, "header", None), "frame_id"):
        message.header.frame_id = frame_id
    return message


def _cloud_of(tracks: Sequence[Track], frame_header: Any) -> PointCloud2:
    """What no detector's type has room for, with a point for each thing of the tracked message."""
    nowhere = (np.nan,) * 3
    points = [
        (*(Detection(t.box).position or nowhere), t.id % 2**32, t.age, t.fresh) for t in tracks
    ]
    stamp = Time(sec=frame_header.stamp.sec, nanosec=frame_header.stamp.nanosec)
    header = Header(stamp=stamp, frame_id=frame_header.frame_id)
    cloud = PointCloud2(header=header, height=1, width=len(points), fields=TRACK_FIELDS)
    cloud.point_step, cloud.row_step = TRACK.itemsize, TRACK.itemsize * len(points)
    cloud.data.frombytes(np.array(points, TRACK).tobytes())
    return cloud
