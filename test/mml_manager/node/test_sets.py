"""The arbiter's process between cameras and nodes that need several inputs of one moment."""

import random
import signal

import pytest
from builtin_interfaces.msg import Time
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Bool, Header

from mml_manager.gate.loading import load_config
from mml_manager.node.awaited import awaited_topics
from mml_ros.camera_info import camera_info_topic

LATCHED = QoSProfile(depth=1, durability=1)
TAGS = {"input": "color/image_raw", "output": "tags/image", "cost": 0.01}
GRASP = {
    **TAGS,
    "output": "grasp/color/image",
    "together": {"depth": {"input": "depth/image_raw", "output": "grasp/depth/image"}},
}
NEAR = {
    **TAGS,
    "output": "near/left",
    "together": {"right": {"input": "right/image_raw", "output": "near/right"}},
    "slop": 0.01,
}


class Cameras:
    """Sends the messages of each moment in a random order. A calibration holds its number.

    It waits a while for the last moment to be relayed, so that a loaded machine loses nothing.
    """

    def __init__(self, graph):
        self.number, self._draw = 0, random.Random(0)
        kinds = dict.fromkeys(["color/image_raw", "depth/image_raw", "right/image_raw"], Image)
        kinds |= {"color/camera_info": CameraInfo, "rear/image/compressed": CompressedImage}
        self.publishers = {t: graph.node.create_publisher(k, t, 10) for t, k in kinds.items()}
        self.relayed, self._patience = [], 0
        graph.node.create_timer(0.01, self._tick)

    def _tick(self):
        self._patience -= 1
        if self._patience <= 0 or (self.relayed and self.relayed[-1].width == self.number):
            self._patience = 10
            self.send()

    def send(self):
        self.number += 1
        for topic, publisher in self._draw.sample([*self.publishers.items()], len(self.publishers)):
            stamp = Time(sec=self.number // 25, nanosec=self.number % 25 * 40_000_000)
            stamp.nanosec += 3_000_000 * topic.startswith("right")
            fields = {"width": self.number} if "rear" not in topic else {}
            publisher.publish(publisher.msg_type(header=Header(stamp=stamp), **fields))


def stamps(messages):
    return [(message.header.stamp.sec, message.header.stamp.nanosec) for message in messages]


@pytest.mark.parametrize(
    ("image", "info"),
    [
        ("/camera/image_raw", "/camera/camera_info"),
        ("/a/b/image/compressed", "/a/b/camera_info"),
        ("/depth/image/compressedDepth", "/depth/camera_info"),
        ("/image", "/camera_info"),
    ],
)
def test_camera_info_is_where_image_transport_looks(image, info):
    assert camera_info_topic(image) == info


def test_inputs_of_one_moment_arrive_together_and_are_read_only_for_a_listener(graph):
    rear = {"input": "rear/image/compressed", "output": "packed/image/compressed", "cost": 0.01}
    mixed = {"a": {**TAGS, "output": "mixed/a"}, "b": {**rear, "output": "mixed/b"}}
    modules = {"tags": TAGS, "grasp": GRASP, "packed": rear, **mixed}
    graph.write(resources={"cpu": {"budget": 2.0, "modules": modules}})
    cameras, node = Cameras(graph), graph.node
    node.create_publisher(CameraInfo, "rear/camera_info", LATCHED).publish(CameraInfo(width=7))
    arbiter = graph.arbitrate()
    graph.shows("cpu", "tags.state", "nobody listens")
    graph.until(lambda: node.count_publishers(f"{graph.namespace}/tags/camera_info"))

    def read():
        return {t for t, each in cameras.publishers.items() if each.get_subscription_count()}

    assert read() == set()
    packed_infos = graph.listen(
        "packed/camera_info", CameraInfo, QoSProfile(depth=99, durability=1)
    )
    graph.more(packed_infos, 1)  # as for a node that subscribes to images only after that
    infos = graph.listen("tags/camera_info", CameraInfo)
    grasp_infos = graph.listen("grasp/color/camera_info", CameraInfo)
    graph.until(lambda: read() == {"color/camera_info"})
    packed = graph.listen("packed/image/compressed", CompressedImage)
    images = cameras.relayed = graph.listen("tags/image", Image, qos_profile_sensor_data)
    colour, depth = (graph.listen(f"grasp/{each}/image", Image) for each in ("color", "depth"))
    graph.until(lambda: min(map(len, (packed, images, colour, depth))) >= 25)
    assert read() == cameras.publishers.keys() - {"right/image_raw"}
    for frames, beside in ((images, infos), (colour, grasp_infos), (colour, depth)):
        numbers = dict(zip(stamps(beside), (each.width for each in beside), strict=True))
        assert [numbers.get(s) for s in stamps(frames[3:20])] == [f.width for f in frames[3:20]]
    assert set(stamps(packed[:20])) <= set(stamps(packed_infos))
    assert {info.width for info in packed_infos} == {7}
    assert len(grasp_infos) < cameras.number

    # After a backlog, each frame soon has its own calibration again.
    arbiter.send_signal(signal.SIGSTOP)
    for _ in range(60):
        cameras.send()
    arbiter.send_signal(signal.SIGCONT)
    before = len(images)
    graph.until(lambda: len(images) > before + 30)
    numbers = dict(zip(stamps(infos), (each.width for each in infos), strict=True))
    latest = images[-10:-5]
    assert [numbers.get(stamp) for stamp in stamps(latest)] == [frame.width for frame in latest]

    graph.listen("grasp/depth/camera_info", CameraInfo)
    graph.listen("mixed/camera_info", CameraInfo)
    graph.listen("enable", Bool)
    node.destroy_publisher(cameras.publishers.pop("depth/image_raw"))
    config = load_config(graph.file).config
    awaited = {
        each.text.split(" waits for ")[1].replace(f"{graph.namespace}/", "")[:70]: each.is_vital
        for each in awaited_topics(node, config, node.resolve_topic_name)
    }
    assert awaited == {
        "grasp/depth/camera_info, which follows depth/camera_info, and nobody p": True,
        "mixed/camera_info. That gets nothing, since it would mix color/camera_": True,
        "enable, and nobody publishes that.": False,
    }
    for text in ("Give the output of each camera", "depth/camera_info gets nothing", "make no set"):
        graph.until(lambda text=text: any(text in line.msg for line in graph.log))
    for subscription in list(node.subscriptions):
        if subscription.msg_type in (Image, CompressedImage, CameraInfo):
            node.destroy_subscription(subscription)
    graph.until(lambda: not read())


def test_the_synchronisers_of_message_filters_pair_the_granted_frames(graph):
    filters = pytest.importorskip("message_filters", reason="it comes only with a ROS distro")
    modules = {"tags": TAGS, "grasp": GRASP, "near": NEAR}
    graph.write(resources={"cpu": {"budget": 3.0, "modules": modules}})
    cameras = Cameras(graph)
    wirings = {
        "tags": ["image", "camera_info"],
        "grasp": ["color/image", "depth/image", "color/camera_info"],
        "near": ["left", "right", "camera_info"],
    }
    granted, paired = {name: [] for name in wirings}, {name: [] for name in wirings}
    cameras.relayed = granted["grasp"]
    for name, topics in wirings.items():
        inputs = [
            filters.Subscriber(graph.node, CameraInfo if "info" in t else Image, f"{name}/{t}")
            for t in topics
        ]
        if name == "near":
            synchroniser = filters.ApproximateTimeSynchronizer(inputs, 10, NEAR["slop"])
        else:
            synchroniser = filters.TimeSynchronizer(inputs, 10)
        inputs[0].registerCallback(granted[name].append)
        synchroniser.registerCallback(lambda *set_, own=paired[name]: own.append(set_))
    graph.arbitrate()
    graph.until(lambda: min(map(len, granted.values())) >= 110)
    for name, sets in paired.items():
        numbers = {one[0].width for one in sets if len({each.width for each in one}) == 1}
        assert sum(frame.width in numbers for frame in granted[name][:100]) >= 99, name
