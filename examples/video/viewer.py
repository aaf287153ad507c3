"""A consumer of the tracked boxes. It prints what it got, and for how much CPU.

It also draws the boxes on /viewer/image, for rqt_image_view or RViz.
"""

from array import array
from collections import Counter
from contextlib import suppress
from functools import partial

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image
from visualization_msgs.msg import Marker, MarkerArray

DETECTORS = ("far", "mid", "near", "faces")
SECONDS = 3.0
GREEN = (0, 255, 0)


class Viewer(Node):
    def __init__(self) -> None:
        super().__init__("viewer")
        self.counts = Counter[str]()
        self.boxes: dict[str, list[Marker]] = {}
        self.status: dict[str, str] = {}
        self.images = self.create_publisher(Image, "~/image", 1)
        subscribe = self.create_subscription
        subscribe(Image, "camera/image_raw", self.draw, qos_profile_sensor_data, raw=True)
        subscribe(DiagnosticArray, "/diagnostics", self.note, 10)
        for name in DETECTORS:
            subscribe(MarkerArray, f"{name}/detections", lambda _: self.counts.update(["runs"]), 10)
            subscribe(MarkerArray, f"{name}/tracked", partial(self.hold, name), 10)
        self.create_timer(SECONDS, self.report)

    def hold(self, name: str, message: MarkerArray) -> None:
        self.counts["tracked"] += 1
        self.boxes[name] = [marker for marker in message.markers if marker.action == Marker.ADD]

    def note(self, diagnostics: DiagnosticArray) -> None:
        for status in diagnostics.status:
            if status.name.endswith("arbiter: cpu"):
                self.status = {pair.key: pair.value for pair in status.values}

    def draw(self, frame: bytes) -> None:
        self.counts["frames"] += 1
        if self.images.get_subscription_count():
            image = deserialize_message(frame, Image)
            pixels = np.array(image.data, np.uint8).reshape(image.height, image.width, 3)
            for box in (box for boxes in self.boxes.values() for box in boxes):
                at, width, height = box.pose.position, box.scale.x, box.scale.y
                rectangle = (at.x - width / 2, at.y - height / 2, width, height)
                cv2.rectangle(pixels, [round(value) for value in rectangle], GREEN, 2)
            image.data = array("B", pixels.tobytes())
            self.images.publish(image)

    def report(self) -> None:
        counts, self.counts = self.counts, Counter()
        costs = [float(self.status.get(f"{name}.cost", 0)) for name in DETECTORS]
        if all(costs) and counts["frames"]:
            spent, every_frame = (
                float(self.status["spent"]),
                sum(costs) * counts["frames"] / SECONDS,
            )
            print(
                f"{counts['frames']} frames, {counts['runs']} detector runs, {counts['tracked']} "
                f"tracked messages, {sum(map(len, self.boxes.values()))} boxes now. "
                f"The detectors use {spent:.2f} cores, and would need {every_frame:.1f} for every "
                f"frame: {1 - spent / every_frame:.0%} saved.",
                flush=True,
            )


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Viewer())
