"""One of four OpenCV detectors: people in the far, mid or near third of the image, or faces."""

import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image
from visualization_msgs.msg import Marker, MarkerArray

BANDS = {"far": (0.0, 0.42), "mid": (0.25, 0.72), "near": (0.58, 1.0), "faces": (0.0, 1.0)}
ZOOM = 1.6
CASCADES = [Path(cv2.__file__).parent / "data", Path("/usr/share/opencv4/haarcascades")]


class Detector(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.hog = cv2.HOGDescriptor()
        self.hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
        folder = next(folder for folder in CASCADES if folder.is_dir())
        self.cascade = cv2.CascadeClassifier(str(folder / "haarcascade_frontalface_default.xml"))
        self.detections = self.create_publisher(MarkerArray, "~/detections", 10)
        self.create_subscription(Image, "~/image", self.detect, 1)

    def boxes(self, grey: np.ndarray) -> np.ndarray:
        if self.get_name() == "faces":
            return self.cascade.detectMultiScale(grey, 1.3, 5)
        zoomed = cv2.resize(grey, None, fx=ZOOM, fy=ZOOM)
        return np.divide(self.hog.detectMultiScale(zoomed, winStride=(8, 8), scale=1.15)[0], ZOOM)

    def detect(self, image: Image) -> None:
        pixels = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)
        top, bottom = (int(share * image.height) for share in BANDS[self.get_name()])
        boxes = self.boxes(cv2.cvtColor(pixels[top:bottom], cv2.COLOR_BGR2GRAY))
        answer = MarkerArray()
        for number, (x, y, width, height) in enumerate(np.asarray(boxes, float).tolist()):
            marker = Marker(header=image.header, ns=self.get_name(), id=number, type=Marker.CUBE)
            marker.pose.position.x, marker.pose.position.y = x + width / 2, top + y + height / 2
            marker.scale.x, marker.scale.y = width, height
            answer.markers.append(marker)
        if rclpy.ok():  # a signal may have come during the run
            self.detections.publish(answer)


if __name__ == "__main__":
    cv2.setNumThreads(0)
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Detector(sys.argv[1]))
