import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from multiprocessing import Pipe

import numpy as np
import psutil
import pytest
import yaml
from rosbags.highlevel import AnyReader

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.records import Frame, Observation, Request, Tick
from mml_ros.bags.writer import BagWriter
from world_bridges.bag import recorder_process
from world_bridges.bag.playback import recorded_steps
from world_bridges.bag.reader import Bag
from world_bridges.bag.recorder import Recorder

SEEN, ASKED = topics.observations_of("a-b"), topics.request_of("a-b")
TOPICS = [topics.TICK, topics.FRAME, topics.GRANT, SEEN, ASKED, topics.GAZE]


def noise(number):
    return np.random.default_rng(number).integers(0, 256, (120, 160, 3), np.uint8)


def values_at(number, seconds=None):
    tick = Tick(number / 2 if seconds is None else seconds, number == 0)
    seen = [Observation(number / 3, 0.1, 0.2)] * (number % 3)
    grant, gaze = ("a-b", (0.1, 0.2, number / 7)) if number % 2 else (None, None)
    return [tick, Frame(lambda: noise(number)), grant, seen, Request(0.25, gaze), gaze]


def steps_in(folder, wanted=TOPICS):
    with Bag(folder) as bag:
        return list(recorded_steps(bag, wanted)), bag.problems


def steps_saved(folder, wanted=TOPICS):
    try:
        return len(steps_in(folder, wanted)[0])
    except MmlError:
        return 0


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def writer_of(process):
    return next(c for c in process.children() if "recorder_process" in " ".join(c.cmdline()))


TIMES = [*np.arange(38) / 2, 18.5, 3.0]  # the clock stands still, then jumps back


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded") / "bag"
    with closing(Recorder(folder, TOPICS, {"a": "b"})) as recorder:
        for number, seconds in enumerate(TIMES):
            recorder.step(values_at(number, seconds))
    return folder


def test_every_value_comes_back_exactly(recorded):
    steps, problems = steps_in(recorded)
    assert not problems
    for number, (step, seconds) in enumerate(zip(steps, TIMES, strict=True)):
        expected = dict(zip(TOPICS, values_at(number, seconds), strict=True))
        assert (step.pop(topics.FRAME).pixels == expected.pop(topics.FRAME).pixels).all()
        assert step == expected


def test_a_recording_without_its_frames_names_what_it_lacks(tmp_path):
    with closing(BagWriter(tmp_path / "bag", {})) as bag:
        recorder_process.StepWriter(bag, [topics.TICK]).write([Tick(0.0, True)])
    with pytest.raises(MmlError, match="lacks '/recorded/camera/image_raw'"):
        steps_in(tmp_path / "bag")


def test_another_library_reads_it_by_its_own_definitions_and_hashes(recorded):
    with AnyReader([recorded]) as peer:
        messages = [(c.topic, peer.deserialize(raw, c.msgtype)) for c, _, raw in peer.messages()]
        assert len(messages) == peer.message_count
    assert [m.data for topic, m in messages if topic == "/recorded/grant"] == ["a-b"] * 20
    assert all(topic.startswith("/recorded/") and "-" not in topic for topic, _ in messages)


def test_the_metadata_has_the_keys_that_rosbag2_requires(recorded):
    """As in rosbag2_storage/yaml.hpp of Jazzy, for version 8."""
    stated = yaml.safe_load((recorded / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    extent = {
        "duration": {"nanoseconds": 18_500_000_002},
        "starting_time": {"nanoseconds_since_epoch": 0},
        "message_count": sum(t["message_count"] for t in stated["topics_with_message_count"]),
    }
    assert stated.pop("topics_with_message_count")[-1]["topic_metadata"] == {
        "name": "/recorded/tick",
        "type": "std_msgs/msg/Header",
        "serialization_format": "cdr",
        "offered_qos_profiles": "",
        "type_description_hash": (
            "RIHS01_f49fb3ae2cf070f793645ff749683ac6b06203e41c891e17701b1cb597ce6a01"
        ),
    }
    assert stated == {
        "version": 8,
        "storage_identifier": "mcap",
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": ["bag_0.mcap"],
        "files": [{"path": "bag_0.mcap", **extent}],
        "custom_data": {},
        "ros_distro": "jazzy",
        **extent,
    }


def test_a_killed_run_leaves_a_whole_bag(tmp_path):
    script = """
import pathlib, sys
from mml_core import records, topics
from world_bridges.bag.recorder import Recorder
recorder = Recorder(pathlib.Path(sys.argv[1]), [topics.TICK], {})
for number in range(7):
    recorder.step([records.Tick(number, False)])
input()
"""
    command = [sys.executable, "-c", script, tmp_path / "bag"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as run:
        wait_for(lambda: steps_saved(tmp_path / "bag", [topics.TICK]) == 7)
        run.kill()
    wait_for((tmp_path / "bag/metadata.yaml").exists)
    steps, problems = steps_in(tmp_path / "bag", [topics.TICK])
    assert (len(steps), problems) == (7, [])


def test_steps_reach_the_disk_while_the_run_is_idle_and_outlive_the_writer(tmp_path):
    assert recorder_process.SECONDS_BETWEEN_FLUSHES < 1
    with closing(Recorder(tmp_path / "bag", TOPICS, {})) as recorder:
        for number in range(3):
            recorder.step(values_at(number))
        wait_for(lambda: steps_saved(tmp_path / "bag") == 3)
        os.kill(writer_of(psutil.Process()).pid, signal.SIGKILL)
    steps, problems = steps_in(tmp_path / "bag")
    assert len(steps) == 3
    assert "cut short" in problems[0]


def test_a_failing_write_stops_the_recording_and_not_the_run(tmp_path, capfd):
    with closing(Recorder(tmp_path / "bag", TOPICS, {})) as recorder:
        wait_for((tmp_path / "bag").exists)
        writer_of(psutil.Process()).rlimit(resource.RLIMIT_FSIZE, (3 * 2**19,) * 2)
        for number in range(400):
            recorder.step(values_at(number))
    said = capfd.readouterr().err
    assert "File too large" in said
    assert said.count("the run goes on") == 1
    assert "Traceback" not in said
    assert 0 < len(steps_in(tmp_path / "bag")[0]) < 400


def test_recording_leaves_room_for_the_results(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "mml_ros.bags.writer.BYTES_LEFT_FREE", shutil.disk_usage(tmp_path).total + 1
    )
    source, _sender = Pipe(duplex=False)
    with pytest.raises(OSError, match="the disk has under"):
        recorder_process.record(source, tmp_path / "bag", TOPICS, {})
    assert steps_in(tmp_path / "bag") == ([], [])
