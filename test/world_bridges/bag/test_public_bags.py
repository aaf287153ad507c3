from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from mml_core.errors import MmlError
from mml_ros.images import decode_image, image_values
from world_bridges.bag.reader import Bag, deserialize

BAGS = Path(__file__).resolve().parents[4] / "shared/data/bags"
pytestmark = pytest.mark.skipif(not BAGS.is_dir(), reason=f"the public bags are not in {BAGS}")

COUNTS = {
    "ros1/aruco_images.bag": 16,
    "ros1/ctu_compressedDepth.bag": 1,
    "ros1/ctu_raw.bag": 4,
    "ros1/example-bz2.bag": 8647,
    "ros1/no-messages.bag": 0,
    "ros2/empty_sqlite": 0,
    "ros2/nav2_zstd_mcap": 693,
    "ros2/nav2_zstd_mcap/_tmp_cm_bag_0.mcap.zstd": 693,
    "ros2/service_events_mcap": 10,
    "ros2/split_mcap": 6074,
    "ros2/talker_mcap": 20,
    "ros2/talker_mcap/talker.mcap": 20,
    "ros2/talker_sqlite": 20,
    "ros2/talker_sqlite/metadata.yaml": 20,
    "ros2/talker_sqlite_no_typedefs": 20,
    "ros2/tiny_images_sqlite": 3,
    "ros2/zstd_file_sqlite": 775,
}


def messages_of(name, topic):
    with Bag(BAGS / name) as bag:
        return [deserialize(stream, data) for stream, _, data in bag.messages([topic])]


@pytest.mark.parametrize("name", COUNTS)
def test_each_bag_gives_all_its_messages(name):
    with Bag(BAGS / name) as bag:
        assert bag.contents.counts.total() == len(list(bag.messages())) == COUNTS[name]
        assert 0 <= bag.contents.seconds < 200
        assert not bag.problems


def test_raw_frames_of_a_real_robot_have_the_right_pixels():
    with AnyReader([BAGS / "ros1/ctu_raw.bag"]) as peer:
        originals = {c.topic: peer.deserialize(raw, c.msgtype) for c, _, raw in peer.messages()}
    assert {image.encoding for image in originals.values()} == {"rgb8", "mono8", "16UC1"}
    for topic, image in originals.items():
        values = image.data.view("<u2") // 257 if image.encoding == "16UC1" else image.data
        expected = values.reshape(image.height, image.width, -1)[..., ::-1]
        (message,) = messages_of("ros1/ctu_raw.bag", topic)
        assert (decode_image(message) == expected).all()


def test_compressed_depth_equals_the_raw_depth_that_it_was_made_from():
    topic = "/spot/depth/frontleft/image"
    (raw,) = messages_of("ros1/ctu_raw.bag", topic)
    (packed,) = messages_of("ros1/ctu_compressedDepth.bag", f"{topic}/compressedDepth")
    np.testing.assert_array_equal(image_values(packed)[0], image_values(raw)[0])


def test_a_frame_in_format_jpg_is_decoded():
    (message,) = messages_of("ros1/aruco_images.bag", "/raspicam_node/image/compressed")
    assert decode_image(message).shape == (960, 1280, 3)
    np.testing.assert_array_equal(decode_image(message), cv2.imdecode(message.data, 1))


def test_frames_of_a_bag_without_definitions_are_decoded():
    messages = messages_of("ros2/tiny_images_sqlite", "/image")
    assert len(messages) == 3
    for message in messages:
        assert (decode_image(message) == message.data.reshape(2, 2, 1)).all()


@pytest.mark.parametrize(
    ("name", "topic", "said"),
    [
        ("ros2/talker_mcap", None, "talker_mcap has no camera.*/topic"),
        ("ros1/no-messages.bag", None, "no camera.*no messages"),
        ("ros1/ctu_raw.bag", None, "several cameras.*frontleft.*hand_color.*hand_mono"),
        ("ros2/tiny_images_sqlite", "/imag", "Did you mean '/image'"),
    ],
)
def test_a_missing_or_unclear_camera_is_named(name, topic, said):
    with Bag(BAGS / name) as bag, pytest.raises(MmlError, match=said):
        bag.camera(topic)


def test_info_lists_topics_types_and_rates(mml):
    lines = mml("info", BAGS / "ros2/nav2_zstd_mcap").stdout.splitlines()
    assert lines[1].split() == ["/clock", "rosgraph_msgs/msg/Clock", "231", "20.00"]
    assert lines[-1] == "693 messages"
