"""Cameras, detectors and the arbiter as processes on one graph, and what is measured of them."""

import struct
import sys
import time
from array import array
from collections.abc import Callable, Iterable, Sequence
from inspect import signature
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import yaml
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from mml_bench.benches._rig import Rig
from mml_bench.benches._video_detectors import detector_from
from mml_core.errors import MmlError
from mml_core.interrupts import stop_requests
from mml_core.records import Pixels
from mml_core.supervisor import MML, PYTHON
from mml_manager.adapters import Camera, adapter_for
from mml_manager.cpu.meter import LocalProcess
from mml_ros.images import decode_image
from mml_ros.spinning import ros_node, spin
from scene_memory.detections import Detection

SECONDS_TO_START = 60.0
STAMP = struct.Struct("<iI")


class Heard(NamedTuple):
    sent_at: float  # by DDS, on the wall clock
    data: bytes

    @property
    def stamp(self) -> float | None:
        """That of the first marker."""
        return _seconds(*STAMP.unpack_from(self.data, 8)) if len(self.data) >= 16 else None

    def detections(self) -> list[Detection]:
        markers = deserialize_message(self.data, MarkerArray)
        return adapter_for("visualization_msgs/msg/MarkerArray").read(markers, Camera(""))


def _seconds(whole: int, nanoseconds: int) -> float:
    return whole + nanoseconds / 1e9


def to_and_fro(number: int, length: int) -> int:
    lap = abs(number) % (2 * length - 2)
    return min(lap, 2 * length - 2 - lap)


def serialised(pixels: Pixels, as_jpeg: bool = False) -> bytes:
    if as_jpeg:
        data = array("B", cv2.imencode(".jpg", pixels)[1].tobytes())
        return serialize_message(CompressedImage(format="jpeg", data=data))
    height, width, _ = pixels.shape
    image = Image(height=height, width=width, encoding="bgr8", step=3 * width)
    image.data = array("B", pixels.tobytes())
    return serialize_message(image)


def markers_of(detections: Iterable[Detection], header: Header) -> MarkerArray:
    """No wheel has vision_msgs. A marker is a little dearer to read and write than its boxes."""
    markers = []
    for number, detection in enumerate(detections):
        left, top, right, bottom = map(float, detection.box or ())
        marker = Marker(header=header, id=number, type=Marker.CUBE, text=detection.label)
        marker.pose.position.x, marker.pose.position.y = (left + right) / 2, (top + bottom) / 2
        marker.scale.x, marker.scale.y = right - left, bottom - top
        markers.append(marker)
    return MarkerArray(markers=markers)


class Site:
    """Camera N publishes cameraN/image. Its detector reads detectorN/image."""

    def __init__(self, rig: Rig, cameras: int, kind: Any = Image) -> None:
        self.rig, self.kind = rig, kind
        self.names = [f"detector{number}" for number in range(cameras)]
        self.detectors: list[LocalProcess] = []
        self._ends: list[Any] = []

    def start_detectors(self, model: Path | None, repeats: int) -> None:
        for name in self.names:
            process = self.rig.processes.start(
                name, [*PYTHON, __name__, name, model or "", repeats]
            )
            self.detectors.append(LocalProcess(process.pid))

    def start_arbiter(self, resource: dict[str, Any], tracked: bool, **keys: Any) -> LocalProcess:
        modules = {
            name: {
                "input": f"camera{number}/image",
                "output": f"{name}/image",
                "done": f"{name}/detections",
                **({"tracked": f"{name}/tracked"} if tracked else {}),
                **keys,
            }
            for number, name in enumerate(self.names)
        }
        values = {"resources": {"cpu": {**resource, "modules": modules}}}
        file = self.rig.folder / f"arbiter{time.monotonic_ns()}.yaml"
        file.write_text(yaml.safe_dump({"arbiter": {"ros__parameters": values}}))
        return LocalProcess(self.rig.processes.start("arbiter", [*MML, "arbitrate", file]).pid)

    def connect(self, feeds: str, hears: str) -> tuple[list[Any], list[list[Heard]]]:
        """Publishers of frames and lists of what is heard, on topics with {} for the number."""
        node, heard = self.rig.node, [list[Heard]() for _ in self.names]
        cameras = [node.create_publisher(self.kind, feeds.format(n), 10) for n in range(len(heard))]
        listeners = [
            node.create_subscription(MarkerArray, hears.format(n), _keeper(own), 100, raw=True)
            for n, own in enumerate(heard)
        ]
        self._ends = [cameras, listeners]

        def is_connected() -> bool:
            fed = all(camera.get_subscription_count() for camera in cameras)
            return fed and all(node.count_publishers(each.topic_name) for each in listeners)

        if not self.rig.until(is_connected, SECONDS_TO_START):
            raise MmlError(f"The nodes did not start: {self.rig.log.read_text()[-1000:]}")
        return cameras, heard

    def stop_arbiter(self) -> None:
        arbiter = self.rig.processes.running.pop("arbiter")
        arbiter.terminate()
        arbiter.wait()

    def play(
        self,
        cameras: Sequence[Any],
        frames: Sequence[Sequence[bytes]],
        numbers: range,
        rate: float,
        is_sent: Callable[[int, int], bool] = lambda camera, number: True,
    ) -> np.ndarray:
        """The cameras take their frames evenly in turn. Gives the times, by camera and frame."""
        times, began, slots = np.zeros((len(cameras), len(numbers))), time.monotonic(), count()
        for place, number in enumerate(numbers):
            for which, (camera, own) in enumerate(zip(cameras, frames, strict=True)):
                self.rig.wait(began + next(slots) / rate / len(cameras) - time.monotonic())
                frame = own[to_and_fro(number, len(own))]
                stamp = divmod(time.time_ns(), 10**9)
                if is_sent(which, number):
                    camera.publish(
                        b"".join([frame[:4], STAMP.pack(*stamp), memoryview(frame)[12:]])
                    )
                times[which, place] = _seconds(*stamp)
        self.rig.wait(began + len(numbers) / rate - time.monotonic())
        return times


def _keeper(heard: list[Heard]) -> Callable[..., None]:
    def keep(data: Any, details: Any = None) -> None:
        # The events executor of rclpy 7.1 passes the message and its details as one pair.
        data, details = (data, details) if details else data
        heard.append(Heard(details["source_timestamp"] / 1e9, data))

    keep.__signature__ = signature(lambda data, details: None)  # type: ignore[attr-defined]
    return keep


def cpu_seconds(processes: Iterable[LocalProcess]) -> float:
    return sum(process.cpu_seconds() for process in processes)


def latencies_ms(heard: Iterable[Iterable[Heard]], since: float) -> np.ndarray:
    """From a frame's stamp, taken before it is published, until its tracked message is sent."""
    stamped = ((each.stamp, each.sent_at) for own in heard for each in own)
    return 1000 * np.array([sent - stamp for stamp, sent in stamped if stamp and stamp >= since])


def serve_detector(name: str, model: str, repeats: str) -> None:
    detect = detector_from(Path(model) if model else None)
    detect(np.zeros((480, 640, 3), np.uint8))  # a first run is several times as slow
    with stop_requests() as stop, ros_node(name) as node:
        answers = node.create_publisher(MarkerArray, "~/detections", 10)

        def answer(image: Image) -> None:
            found = [detect(decode_image(image)) for _ in range(int(repeats))]
            answers.publish(markers_of(found[-1], image.header))

        node.create_subscription(Image, "~/image", answer, 1)
        spin([node], stop.is_set)


if __name__ == "__main__":
    serve_detector(*sys.argv[1:])
