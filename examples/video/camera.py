"""Plays a video in a loop as a camera. Set VIDEO to play another."""

import os
import sys
from array import array
from contextlib import suppress
from pathlib import Path

import cv2
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

VIDEO = os.getenv("VIDEO", "/usr/share/doc/opencv-doc/examples/data/vtest.avi")


class Camera(Node):
    def __init__(self) -> None:
        super().__init__("camera")
        self.video = cv2.VideoCapture(VIDEO)
        self.images = self.create_publisher(Image, "~/image_raw", qos_profile_sensor_data)
        self.create_timer(0.1, self.send_frame)

    def send_frame(self) -> None:
        found, pixels = self.video.read()
        if not found:
            self.video.set(cv2.CAP_PROP_POS_FRAMES, 0)
            return
        height, width, _ = pixels.shape
        image = Image(height=height, width=width, encoding="bgr8", step=3 * width)
        image.header.frame_id, image.header.stamp = "camera", self.get_clock().now().to_msg()
        image.data = array("B", pixels.tobytes())
        if rclpy.ok():  # a signal may have come meanwhile
            self.images.publish(image)


if __name__ == "__main__":
    if not Path(VIDEO).is_file():
        sys.exit(f"{VIDEO} is missing. Install Debian's or Ubuntu's opencv-doc, or set VIDEO.")
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Camera())
