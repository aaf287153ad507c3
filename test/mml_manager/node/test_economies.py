"""The work that the node leaves out, and the bounds on what that may delay."""

from types import SimpleNamespace

import pytest
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from mml_manager.node import camera, updates
from mml_manager.node.calm import Calm
from mml_ros.previews import FrameReader
from scene_memory.detections import Detection
from scene_memory.track_memory import TrackMemory


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    for module in (camera, updates):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_a_frame_and_its_doubt_take_one_decision(clock):
    decided = []
    gate = updates.Updates(lambda: decided.append(clock.now) or 5.0)
    assert gate.seconds_to_wait() == 5
    gate.after_doubt()
    assert gate.seconds_to_wait() == pytest.approx(0.01)
    clock.now += 0.001
    gate.seconds_to_wait()
    assert decided == [100, 100.001]


@pytest.mark.parametrize(("due_in", "decides_after"), [(5.0, 0.012), (0.004, 0.006)])
def test_a_stream_of_frames_puts_off_nothing_that_is_due(clock, due_in, decides_after):
    decided = []
    gate = updates.Updates(lambda: decided.append(clock.now) or due_in)
    gate.now()
    for _ in range(10):
        gate.after_doubt()
        gate.seconds_to_wait()
        clock.now += 0.003
    assert decided[1] - decided[0] == pytest.approx(decides_after)


def test_a_camera_that_has_fallen_behind_drops_its_oldest_frames(clock):
    jobs, stamps = [], []
    inlet = SimpleNamespace(type_name="sensor_msgs/msg/Image", topic="eye", stamp=lambda _: None)
    gate = SimpleNamespace(memory=TrackMemory(), notice=None)
    thread = SimpleNamespace(submit=lambda work, then: jobs.append(work))
    eye = camera.CameraInput(inlet, gate, thread, FrameReader())
    eye.is_relied_on = True
    eye.answers["cpu", "a"] = SimpleNamespace(publish=lambda _, h: stamps.append(h.stamp.sec))
    for number in range(50):
        header = Header()
        header.stamp.sec = number
        clock.now += 0.1
        image = Image(header=header, height=1, width=1, step=1, encoding="mono8", data=[0])
        eye.hear(serialize_message(image))
    for job in jobs:
        job()
    assert stamps == [47, 48, 49]
    assert "come faster than they can be tracked" in eye.warnings()[0]


def test_detectors_are_surveyed_after_each_change_and_now_and_then():
    counts = {"found": 1, "image": 1}
    graph = SimpleNamespace(count_publishers=counts.get, count_subscribers=counts.get)
    calm = Calm(graph, ["found"], ["image"])
    for topic in counts:
        counts[topic] += 1
        assert [n for n in range(30) if not calm.holds()] == [0, 1, 2, 3, 4, 12, 24]


def test_an_answer_is_not_repeated_for_ever_on_frames_that_cannot_be_decoded(clock):
    held, memory = [], TrackMemory({"a": "eye"}, ["a"])
    inlet = SimpleNamespace(type_name="sensor_msgs/msg/Image", topic="eye", stamp=lambda _: None)
    thread = SimpleNamespace(submit=lambda work, then: work())
    gate = SimpleNamespace(memory=memory, notice=None)
    eye = camera.CameraInput(inlet, gate, thread, FrameReader())
    eye.names.add("eye")
    eye.answers["a"] = SimpleNamespace(publish=lambda tracks, _: held.append(tracks()))
    memory.correct("a", [Detection(box=(0, 0, 1, 1))], clock.now)
    for _ in range(3):
        clock.now += 6
        eye.hear(serialize_message(Image(encoding="h264")))
    assert [[track.fresh for track in tracks] for tracks in held] == [[True], [False], []]
