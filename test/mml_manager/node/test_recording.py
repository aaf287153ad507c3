"""`mml arbitrate --record` on a live graph, and what-if on its bag."""

import signal
from array import array

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PointStamped
from rclpy.serialization import serialize_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from mml_analysis.tables import read_table
from mml_manager.node.messages import message_class
from mml_manager.node.recording import definition_of
from mml_replay import session
from mml_ros.bags import background
from world_bridges.bag.reader import Bag


def test_a_recording_of_remapped_nodes_is_enough_for_what_if(graph, tmp_path, monkeypatch):
    spot = {"input": "image", "output": "spot/image", "done": "spot/found", "cost": 0.05}
    graph.write(resources={"cpu": {"budget": 0.1, "modules": {"spot": {**spot, "tracked": "now"}}}})
    camera = graph.node.create_publisher(Image, "eye/image_raw", 10)
    answers = graph.node.create_publisher(PointStamped, "spot/found", 10)
    graph.stream("eye/camera_info", CameraInfo(), period=0.5)
    frames, answered = [], []

    def send():
        pixels = np.zeros((24, 32), np.uint8)
        pixels[8:16, 8:16] = 255
        frames.append(Header(stamp=Time(sec=len(frames))))
        data = array("B", pixels.tobytes())
        camera.publish(
            Image(header=frames[-1], height=24, width=32, step=32, encoding="mono8", data=data)
        )

    def detect(image):
        answered.append(image.header.stamp.sec)
        answers.publish(PointStamped(header=image.header, point=Point(x=12.0, y=12.0)))

    graph.node.create_timer(0.05, send)
    graph.node.create_subscription(Image, "spot/image", detect, 10)
    out = tmp_path / "out"
    arbiter = graph.arbitrate("--record", "--out", out, "--ros-args", "-r", "image:=eye/image_raw")
    graph.until(lambda: len(answered) >= 25)  # though its view never changes
    graph.shows("cpu", "budget", "0.4")
    arbiter.send_signal(signal.SIGINT)
    assert arbiter.wait(90) in (0, 130)
    with Bag(out) as bag:
        counts = {s.topic.split(graph.namespace)[1]: n for s, n in bag.contents.counts.items()}
        assert not bag.problems
    assert counts["/image"] >= counts["/spot/found/run_sent"] >= 25
    assert counts["/camera_info"]
    monkeypatch.setattr(session, "write_report", lambda *_: "")
    session.compare(out, tmp_path / "whatif", None, None, [], [], [])
    rows = {row[0]: row for row in read_table(tmp_path / "whatif/modules.csv")[1:]}
    assert float(rows["default"][2]) > 0.8
    assert float(rows["default"][4]) < float(rows["throttle"][4]) / 2  # it would have rested


@pytest.mark.usefixtures("detector_messages")
def test_a_users_own_type_is_stored_with_a_definition_that_decodes_it():
    name = "vision_msgs/msg/Detection2DArray"
    message = message_class(name)(detections=[message_class("vision_msgs/msg/Detection2D")(id="7")])
    types = get_typestore(Stores.EMPTY)
    types.register(get_types_from_msg(definition_of(name), name))
    assert types.deserialize_cdr(serialize_message(message), name).detections[0].id == "7"


def test_a_full_disk_ends_the_bag_with_what_it_has(tmp_path, monkeypatch):
    bag = background.BackgroundBag(tmp_path / "bag", {}, lambda _: "int32 data\n")
    monkeypatch.setattr("mml_ros.bags.writer.BYTES_LEFT_FREE", 2**62)
    bag.write("/count", "own_msgs/msg/Count", bytes(8))
    bag._thread.join(90)
    assert "the disk has under" in bag.failure
    bag.write("/count", "own_msgs/msg/Count", bytes(8))
    bag.close()
    with Bag(tmp_path / "bag") as read:
        assert read.contents.counts.total() == 1
