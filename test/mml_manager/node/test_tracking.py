"""The arbiter's process between a camera and detectors with compiled messages."""

from array import array
from collections import deque

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Twist
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Bool, Float32, Header

from mml_manager.adapters import Camera, adapter_for
from mml_manager.node.answers import TRACK
from mml_manager.node.messages import message_class, stop_message

pytestmark = pytest.mark.usefixtures("detector_messages")

SIDE, TOP, FOCAL, DEPTH = 96, 200, 500.0, 2.0
NOISE = np.random.default_rng(0).integers(0, 256, (72, 92, 3), np.uint8)
WALL = cv2.resize(NOISE[:60, :80] // 2, (640, 480), interpolation=cv2.INTER_CUBIC)
PATCH = cv2.resize(NOISE[60:, 80:], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
FRAMES_LATE = 3


def left_at(number):
    """A patch goes to and fro. A frame's stamp is its number."""
    return round(270 + 200 * np.sin(number / 50))


def frame(number, compressed=False):
    pixels, header = WALL.copy(), Header(stamp=Time(sec=number), frame_id="eye")
    pixels[TOP : TOP + SIDE, left_at(number) : left_at(number) + SIDE] = PATCH
    if compressed:
        data = array("B", cv2.imencode(".jpg", pixels)[1].tobytes())
        return CompressedImage(header=header, format="jpeg", data=data)
    data = array("B", pixels.tobytes())
    return Image(header=header, height=480, width=640, step=1920, encoding="bgr8", data=data)


def answer_of(kind, number):
    left, header = left_at(number), {"stamp": {"sec": number}, "frame_id": "eye"}
    x, y = left + SIDE / 2, TOP + SIDE / 2
    results = [{"hypothesis": {"class_id": "patch", "score": 0.5}}]
    if "darknet" in kind:
        box = {"xmin": left, "ymin": TOP, "xmax": left + SIDE, "ymax": TOP + SIDE}
        boxes = [{**box, "class_id": "patch", "probability": 0.5}]
        values = {"header": {"stamp": {"sec": 1}}, "image_header": header, "bounding_boxes": boxes}
        return stop_message(kind, values)
    box = {"center": {"position": {"x": x, "y": y}}, "size_x": SIDE, "size_y": SIDE}
    if "3D" in kind:
        place = {"x": (x - 320) * DEPTH / FOCAL, "y": (y - 240) * DEPTH / FOCAL, "z": DEPTH}
        box = {"center": {"position": place}, "size": dict.fromkeys("xyz", SIDE * DEPTH / FOCAL)}
    return stop_message(kind, {"header": header, "detections": [{"bbox": box, "results": results}]})


class Site:
    """Sends a frame when the one before has been tracked. Its detectors answer some frames late."""

    def __init__(self, graph, modules, compressed):
        self.graph, self.number, self.compressed = graph, 1, compressed
        kind = CompressedImage if compressed else Image
        self.camera = graph.node.create_publisher(kind, "eye/image", 10)
        self.tracked, self.answers, self.due = {}, {}, deque()
        for name, answer_type in modules.items():
            answers = graph.node.create_publisher(message_class(answer_type), f"{name}/found", 10)

            def detect(image, answers=answers, answer_type=answer_type):
                answer = answer_of(answer_type, image.header.stamp.sec)
                self.due.append((self.number + FRAMES_LATE, answers, answer))

            graph.node.create_subscription(kind, f"{name}/in", detect, qos_profile_sensor_data)
            self.tracked[name] = graph.listen(f"{name}/tracked", message_class(answer_type))
            self.answers[name] = graph.listen(f"{name}/found", message_class(answer_type))
        graph.node.create_timer(0.03, self.step)
        self.ticks = 0

    def step(self):
        self.ticks += 1
        heard = [own[-1].header.stamp.sec for own in self.tracked.values() if own]
        if heard == [self.number] * len(self.tracked) or (not all(heard or [0]) or self.ticks > 30):
            self.number, self.ticks = self.number + 1, 0
            self.camera.publish(frame(self.number, self.compressed))
        while self.due and self.due[0][0] <= self.number:
            _, publisher, answer = self.due.popleft()
            publisher.publish(answer)


def module(name, **keys):
    topics = {"output": f"{name}/in", "done": f"{name}/found", "tracked": f"{name}/tracked"}
    return {"input": "eye/image", **topics, **keys}


@pytest.mark.parametrize("compressed", [False, True], ids=["raw", "jpeg"])
def test_every_frame_gets_the_detectors_own_message_with_its_boxes_moved(graph, compressed):
    kinds = {
        "flat": "vision_msgs/msg/Detection2DArray",
        "dark": "darknet_ros_msgs/msg/BoundingBoxes",
        "deep": "vision_msgs/msg/Detection3DArray",
    }
    modules = {name: module(name, cost=0.1, timeout=60) for name in kinds}
    graph.write(resources={"cpu": {"budget": 0.6, "modules": modules}})
    site, tracks = Site(graph, kinds, compressed), graph.listen("flat/tracked/tracks", PointCloud2)
    graph.arbitrate()
    if compressed:
        graph.shows("cpu", "message", "places of deep are repeated and not moved")
    k = [FOCAL, 0.0, 320.0, 0.0, FOCAL, 240.0, 0.0, 0.0, 1.0]
    graph.stream("eye/camera_info", CameraInfo(width=640, height=480, k=k), period=0.2)

    def centre(name, message):
        (found,) = adapter_for(kinds[name]).read(message, Camera("eye")) or [None]
        assert found is None or (found.label, found.score) == ("patch", 0.5)
        x = found and found.position[0]
        return found and (320 + x * FOCAL / DEPTH if found.place else x)

    def is_on_the_patch(name, message):
        error = (centre(name, message) or np.inf) - left_at(message.header.stamp.sec) - SIDE / 2
        return abs(error) < 5

    def has_followed(name):
        recent = site.tracked[name][-3:]
        moving = recent and abs(np.cos(recent[0].header.stamp.sec / 50)) > 0.5
        return moving and all(is_on_the_patch(name, message) for message in recent)

    for name in kinds:
        graph.until(lambda name=name: has_followed(name))

    def keeps_up():
        """A busy machine makes it drop frames, so it gets several stretches to show this."""
        first = {name: len(heard) for name, heard in site.tracked.items()}
        graph.more(site.tracked["flat"], 40)
        stretches = {name: heard[first[name] :] for name, heard in site.tracked.items()}
        return all(
            set(np.diff([each.header.stamp.sec for each in heard])) == {1}
            and np.mean([is_on_the_patch(name, each) for each in heard]) > 0.9
            for name, heard in stretches.items()
        )

    assert any(keeps_up() for _ in range(4))
    for name, heard in site.tracked.items():
        assert len(site.answers[name]) < len(heard) / 2
        assert graph.node.count_publishers(f"{graph.namespace}/{name}/found") == 1
    latest = site.tracked["flat"][-1]
    assert latest.header.stamp.sec - latest.detections[0].header.stamp.sec >= FRAMES_LATE
    assert site.tracked["dark"][-1].image_header.stamp == site.tracked["dark"][-1].header.stamp
    graph.until(
        lambda: {0, 1} <= {f for c in tracks for f in np.frombuffer(c.data, TRACK)["fresh"]}
    )
    assert np.frombuffer(tracks[-1].data, TRACK)["age"][0] > 0


def test_what_cannot_be_decoded_or_read_is_relayed_and_named(graph, mml):
    modules = {"odd": module("odd"), "text": module("text", input="words")}
    plain = {"plain": {"input": "other/image", "output": "plain/in", "cost": 0.01}}
    graph.write(
        resources={"cpu": {"budget": 1, "modules": modules}, "gpu": {"budget": 1, "modules": plain}}
    )
    untracked = graph.listen("plain/in", CompressedImage)
    graph.stream("other/image", CompressedImage(format="h264", data=b"\0\0\1abc"))
    relayed = graph.listen("odd/in", CompressedImage)
    graph.stream("eye/image", CompressedImage(format="h264", data=b"\0\0\1abc"))
    graph.stream("odd/found", Float32())
    graph.stream("words", Bool())
    graph.arbitrate()
    graph.shows("cpu", "message", "cannot be decoded, so they are only relayed")
    graph.shows("cpu", "message", "this type has no adapter. Name its `fields`")
    graph.shows("cpu", "message", "text cannot be tracked")
    checks = (mml("check", graph.file, "--live", "--wait", wait) for wait in (1, 4, 30))
    assert any("odd.done: its std_msgs/msg/Float32 cannot be read" in c.stderr for c in checks)
    assert bytes(graph.more(relayed, 5)[-1].data) == b"\0\0\1abc"
    graph.more(untracked, 5)
    graph.statuses.clear()
    graph.until(lambda: "gpu" in graph.statuses)
    assert "decoded" not in graph.statuses["gpu"]["message"]


def test_a_stuck_decoder_holds_up_no_relay_and_no_lock(graph):
    locks = {"halt": {"topic": "halt"}}
    drive = {"output": "wheels", "modules": {"go": {"topic": "go", "timeout": 60}}, "locks": locks}
    graph.write(resources={"drive": drive, "cpu": {"budget": 1, "modules": {"a": module("a")}}})
    stuck = "import mml_ros.previews as p, time; p.preview = lambda *_: time.sleep(1000)"
    arbiter = graph.python(
        "-c", f"{stuck}; from mml_bringup.cli import main; main()", "arbitrate", graph.file
    )
    forward, halt = Twist(), Bool()
    forward.linear.x = 1.0
    wheels, relayed = graph.listen("wheels", Twist), graph.listen("a/in", Image)
    for topic, message in {"go": forward, "halt": halt, "a/found": Bool()}.items():
        graph.stream(topic, message)
    graph.stream("eye/image", Image(height=1, width=1, encoding="mono8", data=[0]))
    graph.more(relayed, 40)
    graph.more(wheels, 1, lambda command: command == forward)
    halt.data = True
    graph.more(wheels, 1, lambda command: command == Twist())
    arbiter.terminate()
    assert arbiter.wait(60) == 0
