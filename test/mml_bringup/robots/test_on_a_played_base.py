import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import Odometry as OdometryMessage
from sensor_msgs.msg import CameraInfo, CompressedImage, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_core.records import Odometry
from mml_ros.codecs import CameraCodec, OdometryCodec, from_stamp, to_stamp
from world_bridges.arena import rover_camera
from world_bridges.bag.playback import recorded_steps
from world_bridges.bag.reader import Bag

pytestmark = pytest.mark.robots

# Frames so large that a few steps fill the recorder's memory.
LENS, PLACE = Lens.with_view(1024, 768, 70), Odometry(0.0, 0.0, 0.0)
BLANK = cv2.imencode(".jpg", np.full((768, 1024, 3), 99, np.uint8))[1].tobytes()
ROBOT = """
camera_position: [0, 0, 1]
camera_tilt_degrees: 35
floor_is_clear: true
step_seconds: 0.5
image_width: 1024
"""
RUN = ("run", "navigation", "--world=base", "--robot=robot.yaml", "--out=out")


def play_a_base(node, jpeg, frames_in_second=20):
    images = node.create_publisher(CompressedImage, "/camera/image_raw", 1)
    infos = node.create_publisher(CameraInfo, "/camera/camera_info", 1)
    poses = node.create_publisher(OdometryMessage, "/odom", 10)
    commands = []
    node.create_subscription(Twist, "/cmd_vel", commands.append, 1)
    odometry = OdometryCodec()
    odometry.fixed_frame = "odom_combined"
    image = CompressedImage(format="jpeg", data=jpeg)

    def publish():
        image.header.stamp = now = to_stamp(time.time())
        poses.publish(*odometry.encode(PLACE, now))
        infos.publish(CameraCodec().encode(rover_camera(PLACE, LENS), now)[0])

    node.create_timer(0.05, publish)
    node.create_timer(1 / frames_in_second, lambda: images.publish(image))
    return commands


def times_in(folder: Path):
    with Bag(folder) as bag:
        return [step[topics.TICK].time for step in recorded_steps(bag, [topics.FRAME])]


def test_no_step_is_lost_to_a_stalled_disk_or_a_dead_node(operator, tmp_path, capfd):
    def take_steps(count):
        since = len(ticks)
        operator.until_armed(lambda: len(ticks) >= since + count)

    def note(tick):
        ticks.append(from_stamp(tick.stamp))

    def is_waiting_for_the_disk():
        """A busy machine silences it too, so its own word is needed."""
        said.append(capfd.readouterr().err)
        if "'recorder' is waiting for the disk" in "".join(said):
            return True
        if operator.state == "stopped":
            operator.call("arm")
        operator.watch(0.2)
        return False

    def stop_and_write(folder, since):
        """What a killed recorder still has in its memory is lost, so the disk must catch up."""

        def is_written():
            operator.watch(0.5)
            with suppress(MmlError):  # until the writer has begun
                return times_in(folder) == ticks[since:]

        operator.call("stop")
        operator.until(is_written, 30)
        return ticks[since:]

    ticks, said = [], []
    play_a_base(operator.node, BLANK)
    operator.node.create_subscription(Header, "/mml/tick", note, 50)
    (tmp_path / "robot.yaml").write_text(ROBOT)
    with operator.mml(*RUN, "--learner=round-robin", "--record", "--enable-motion"):
        take_steps(2)
        recorder = operator.process_of("recorder")
        (writer,) = recorder.children()
        writer.suspend()
        try:
            operator.until(is_waiting_for_the_disk)
            operator.until(lambda: operator.state == "stopped")
            operator.watch(1)
            operator.until(lambda: "'recorder'" in operator.refusal())
        finally:
            writer.resume()
        take_steps(1)
        operator.process_of("policy").kill()
        operator.until(lambda: operator.state == "stopped")
        take_steps(2)
        first = stop_and_write(tmp_path / "out/bag", since=0)
        recorder.kill()
        operator.watch(0.5)
        take_steps(4)
        stop_and_write(tmp_path / "out/bag-2", since=len(first))
    assert times_in(tmp_path / "out/bag") == first
    assert times_in(tmp_path / "out/bag-2") == ticks[len(first) :]


def test_a_run_that_may_not_move_saves_no_strategy_and_no_policy(operator, tmp_path):
    play_a_base(operator.node, BLANK)
    (tmp_path / "robot.yaml").write_text(ROBOT.replace("1024", "320"))
    with operator.mml(*RUN, "--policy=thesis", "--epochs=2") as run:
        failure = operator.node.create_client(Trigger, "/mml/failure")
        operator.node.create_timer(1.2, lambda: failure.call_async(Trigger.Request()))
        operator.until(lambda: run.poll() is not None, 120)
    assert run.returncode == 0
    assert (tmp_path / "out/report.html").exists()
    assert not {"strategy.json", "policy.json"} & {f.name for f in (tmp_path / "out").iterdir()}


def test_the_fixed_frame_is_the_odometrys_own(operator, tmp_path):
    def note(name, message):
        header = message.markers[-1].header if name.endswith("markers") else message.header
        if header.frame_id:
            frames[name] = header.frame_id

    frames, ball = (
        {},
        cv2.circle(np.full((768, 1024, 3), 99, np.uint8), (512, 384), 42, (0, 0, 255), -1),
    )
    kinds = {
        "camera/pose": PoseStamped,
        "odom": OdometryMessage,
        "locate_red/observations": PointCloud2,
        "proto_objects": PointCloud2,
        "proto_objects/markers": MarkerArray,
    }
    for name, kind in kinds.items():
        operator.node.create_subscription(kind, f"/mml/{name}", partial(note, name), 1)
    play_a_base(operator.node, cv2.imencode(".jpg", ball)[1].tobytes())
    (tmp_path / "robot.yaml").write_text(ROBOT.replace("1024", "320"))
    with operator.mml(*RUN, "--learner=unconstrained"):
        operator.until(lambda: len(frames) == len(kinds))
    assert set(frames.values()) == {"odom_combined"}


def test_it_drives_and_is_guarded_behind_a_discovery_server(discovery_server, operator, tmp_path):
    commands = play_a_base(operator.node, BLANK)
    (tmp_path / "robot.yaml").write_text(ROBOT.replace("1024", "320"))
    with operator.mml(*RUN, "--policy=random", "--enable-motion"):
        operator.until_armed(lambda: commands and commands[-1] != Twist())
        operator.process_of("world").kill()
        operator.until(lambda: commands[-1] == Twist())


@pytest.mark.parametrize(
    ("jpeg", "said"), [(BLANK, "1024x768, and blank"), (b"\xff\xd8", "")], ids=["blank", "broken"]
)
def test_doctor_fails_a_slow_camera_and_frames_that_show_nothing(operator, mml, jpeg, said):
    play_a_base(operator.node, jpeg, frames_in_second=5)
    with ThreadPoolExecutor() as beside:
        doctor = beside.submit(mml, "doctor", "--world", "base")
        operator.until(doctor.done)
    print(doctor.result().stdout, doctor.result().stderr)
    assert f"missing  frame: {said}" in doctor.result().stdout
    assert "missing  /camera/image_raw" in doctor.result().stdout
    assert "missing  --robot FILE" in doctor.result().stdout
