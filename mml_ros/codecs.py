"""Each kind of record as standard ROS messages, exactly: floats travel as 64 bits.

An empty answer is an empty `frame_id`, an empty string, a NaN, or a cloud with no rows.
"""

import math
import struct
from abc import ABC, abstractmethod
from array import array
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PointStamped, PoseStamped, TwistStamped
from nav_msgs.msg import Odometry as OdometryMessage
from sensor_msgs.msg import CameraInfo, Image, JointState, PointCloud2, PointField
from std_msgs.msg import Float64, Header, String

from mml_core.geometry import Camera, Lens, Vector
from mml_core.graph import Carries, Topic
from mml_core.records import Drive, Frame, Observation, Odometry, ProtoObject, Request, Tick
from mml_ros.camera_info import lens_of

FIXED_FRAME = "world"
CAMERA_FRAME = "camera_optical"
BASE_FRAME = "base_link"
EPOCH_START = "epoch"


def to_stamp(seconds: float) -> Time:
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def from_stamp(stamp: Time) -> float:
    return stamp.sec + stamp.nanosec / 1e9


class Codec(ABC):
    """`encode` fills and returns the same message objects each time: send them at once."""

    # The ROS topics that carry one record: what each adds to the topic's name, and its type.
    wires: ClassVar[Sequence[tuple[str, Any]]]
    fixed_frame = FIXED_FRAME  # a base's odometry has a name of its own for it

    def __init__(self) -> None:
        self.messages = [message_type() for _, message_type in self.wires]

    def encode(self, value: Any, stamp: Time) -> list[Any]:
        for message in self.messages:
            if hasattr(message, "header"):
                message.header.stamp = stamp
        self.fill(value, *self.messages)
        return self.messages

    @abstractmethod
    def fill(self, *value_and_messages: Any, **never: Any) -> None: ...

    @abstractmethod
    def decode(self, *messages: Any, **never: Any) -> Any: ...


def _set_xyz(target: Any, values: Vector) -> None:
    # rclpy sends an int or a NumPy float32 in a float64 field as garbage.
    target.x, target.y, target.z = map(float, values)


class TickCodec(Codec):
    wires = (("", Header),)

    def fill(self, tick: Tick, header: Header) -> None:
        header.stamp = to_stamp(tick.time)
        header.frame_id = EPOCH_START if tick.starts_epoch else ""

    def decode(self, header: Header) -> Tick:
        return Tick(from_stamp(header.stamp), header.frame_id == EPOCH_START)


class FrameCodec(Codec):
    wires = (("", Image),)

    def fill(self, frame: Frame, image: Image) -> None:
        image.header.frame_id = CAMERA_FRAME
        image.height, image.width, channels = frame.pixels.shape
        image.encoding, image.step = "bgr8", image.width * channels
        if len(image.data) != frame.pixels.size:
            image.data = array("B", bytes(frame.pixels.size))
        np.frombuffer(image.data, np.uint8).reshape(frame.pixels.shape)[:] = frame.pixels

    def decode(self, image: Image) -> Frame:
        return Frame(partial(_decoded, image))


def _decoded(image: Image) -> Any:
    from mml_ros.images import decode_image  # only nodes that read pixels pay for OpenCV

    return decode_image(image)


class CameraCodec(Codec):
    wires = (("/camera_info", CameraInfo), ("/pose", PoseStamped))
    _lens: Lens | None = None

    def fill(self, camera: Camera, info: CameraInfo, pose: PoseStamped) -> None:
        if camera.lens != self._lens:
            self._lens = info.width, info.height, fx, fy, cx, cy = camera.lens
            info.header.frame_id = CAMERA_FRAME
            info.distortion_model, info.d = "plumb_bob", [0.0] * 5
            info.k[:] = fx, 0, cx, 0, fy, cy, 0, 0, 1
            info.r[:] = 1, 0, 0, 0, 1, 0, 0, 0, 1
            info.p[:] = fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0
        pose.header.frame_id = self.fixed_frame
        _set_xyz(pose.pose.position, camera.position)
        turn = pose.pose.orientation
        turn.x, turn.y, turn.z, turn.w = map(float, camera.orientation)

    def decode(self, info: CameraInfo, pose: PoseStamped) -> Camera:
        place, turn = pose.pose.position, pose.pose.orientation
        lens = lens_of(info)
        return Camera(lens, (place.x, place.y, place.z), (turn.x, turn.y, turn.z, turn.w))


class JointsCodec(Codec):
    wires = (("", JointState),)

    def fill(self, angles: dict[str, float], joints: JointState) -> None:
        joints.name, joints.position = list(angles), array("d", angles.values())

    def decode(self, joints: JointState) -> dict[str, float]:
        return dict(zip(joints.name, map(float, joints.position), strict=True))


def _fill_point(codec: Codec, point: Vector | None, message: PointStamped) -> None:
    message.header.frame_id = "" if point is None else codec.fixed_frame
    _set_xyz(message.point, point or (0.0, 0.0, 0.0))


def _decode_point(message: PointStamped) -> Vector | None:
    point = message.point
    return (point.x, point.y, point.z) if message.header.frame_id else None


class PointCodec(Codec):
    wires = (("", PointStamped),)
    fill = _fill_point
    decode = staticmethod(_decode_point)


class RequestCodec(Codec):
    wires = (("/request", Float64), ("/look_at", PointStamped))

    def fill(self, request: Request, activity: Float64, target: PointStamped) -> None:
        activity.data = float(request.activity)
        _fill_point(self, request.target, target)

    def decode(self, activity: Float64, target: PointStamped) -> Request:
        return Request(activity.data, _decode_point(target))


class ObservationsCodec(Codec):
    """One point for each record, with the record's fields under their own names."""

    wires = (("", PointCloud2),)
    record: ClassVar[Any] = Observation

    def __init__(self) -> None:
        super().__init__()
        cloud, codes = self.messages[0], "<"
        for name, kind in self.record.__annotations__.items():
            datatype = PointField.INT32 if kind is int else PointField.FLOAT64
            offset = struct.calcsize(codes)
            cloud.fields.append(PointField(name=name, offset=offset, datatype=datatype, count=1))
            codes += "i" if kind is int else "d"
        self._layout = struct.Struct(codes)
        cloud.point_step, cloud.is_dense = self._layout.size, True

    def fill(self, records: list[Any] | None, cloud: PointCloud2) -> None:
        packed = [self._layout.pack(*record) for record in records or ()]
        cloud.header.frame_id = self.fixed_frame
        cloud.height = int(records is not None)
        cloud.width, cloud.row_step = len(packed), len(packed) * self._layout.size
        cloud.data = array("B", b"".join(packed))

    def decode(self, cloud: PointCloud2) -> list[Any] | None:
        if not cloud.height:
            return None
        return list(map(self.record._make, self._layout.iter_unpack(cloud.data)))


class MemoryCodec(ObservationsCodec):
    record = ProtoObject


class NumberCodec(Codec):
    wires = (("", Float64),)

    def fill(self, number: float | None, message: Float64) -> None:
        message.data = math.nan if number is None else float(number)

    def decode(self, message: Float64) -> float | None:
        return None if math.isnan(message.data) else message.data


class TextCodec(Codec):
    wires = (("", String),)

    def fill(self, text: str | None, message: String) -> None:
        message.data = text or ""

    def decode(self, message: String) -> str | None:
        return message.data or None


class DriveCodec(Codec):
    wires = (("", TwistStamped),)

    def fill(self, drive: Drive | None, message: TwistStamped) -> None:
        message.header.frame_id = "" if drive is None else BASE_FRAME
        message.twist.linear.x, message.twist.angular.z = map(float, drive or (0, 0))

    def decode(self, message: TwistStamped) -> Drive | None:
        twist = message.twist
        return Drive(twist.linear.x, twist.angular.z) if message.header.frame_id else None


class OdometryCodec(Codec):
    """A quaternion returns a heading within rounding only, so `Odometry.at` rounds it first."""

    wires = (("", OdometryMessage),)

    def fill(self, odometry: Odometry, message: OdometryMessage) -> None:
        message.header.frame_id, message.child_frame_id = self.fixed_frame, BASE_FRAME
        pose = message.pose.pose
        _set_xyz(pose.position, (odometry.x, odometry.y, 0.0))
        pose.orientation.z = math.sin(odometry.heading / 2)
        pose.orientation.w = math.cos(odometry.heading / 2)

    def decode(self, message: OdometryMessage) -> Odometry:
        place, turn = message.pose.pose.position, message.pose.pose.orientation
        return Odometry.at(place.x, place.y, 2 * math.atan2(turn.z, turn.w))


CODECS: dict[Carries, type[Codec]] = {
    Carries.TICK: TickCodec,
    Carries.FRAME: FrameCodec,
    Carries.CAMERA: CameraCodec,
    Carries.JOINTS: JointsCodec,
    Carries.POINT: PointCodec,
    Carries.REQUEST: RequestCodec,
    Carries.OBSERVATIONS: ObservationsCodec,
    Carries.MEMORY: MemoryCodec,
    Carries.NUMBER: NumberCodec,
    Carries.TEXT: TextCodec,
    Carries.DRIVE: DriveCodec,
    Carries.ODOMETRY: OdometryCodec,
}


def wires_of(topic: Topic) -> list[tuple[str, Any]]:
    """The name and message type of each ROS topic that carries `topic`."""
    return [(topic.name + suffix, kind) for suffix, kind in CODECS[topic.carries].wires]
