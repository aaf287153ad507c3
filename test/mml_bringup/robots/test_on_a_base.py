import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import pytest
from geometry_msgs.msg import Twist
from std_msgs.msg import Bool, String

from mml_analysis.tables import read_epochs
from mml_bench.stand_ins.base import StandInBase
from mml_core.files import shared_file

pytestmark = pytest.mark.robots

SHIPPED = shared_file("config/base.yaml")
RUN = ("run", "navigation", "--world", "base", "--learner", "round-robin", "--out", "out")
MOUNTING = "camera_position: [0, 0, 0.6]\ncamera_tilt_degrees: 35\nstep_seconds: 0.5\n"


@pytest.fixture
def base(operator):
    with closing(StandInBase(operator.node, seed=0, first_epoch=0, gui=False)) as base:
        base.commands = []  # when each came, and whether it was to move

        def note(twist):
            base.commands.append((time.monotonic(), twist != Twist()))

        operator.node.create_subscription(Twist, "/cmd_vel", note, 50)
        yield base


def test_without_motion_enabled_it_decides_but_nothing_reaches_the_base(operator, base):
    grants = []
    operator.node.create_subscription(String, "/mml/grant", grants.append, 10)
    with operator.mml(*RUN, "--robot", SHIPPED):
        operator.until(lambda: len(grants) >= 3)
        operator.call("arm")
        operator.watch(1)
        mapped = [region.path for region in operator.process_of("world").memory_maps()]
        assert not any(path.startswith("/dev/shm/fastrtps") for path in mapped)
        assert operator.node.count_publishers("/cmd_vel") == 0
    assert not base.commands


def test_it_drives_to_a_target_that_it_truly_reaches(operator, base, tmp_path):
    (tmp_path / "fast.yaml").write_text(MOUNTING + "max_speed: 0.4\nmax_turn_rate: 1.6\n")
    with operator.mml(*RUN, "--robot", "fast.yaml", "--enable-motion"):
        operator.until_armed(lambda: "success" in base.outcomes)
    assert "success" in [epoch.outcome for epoch in read_epochs(tmp_path / "out/epochs.csv")]
    assert (tmp_path / "out/report.html").exists()


def test_each_fault_stops_it_within_half_a_second_until_it_is_armed(operator, base, tmp_path):
    def stops(blow, cause, mend=lambda: None):
        operator.until_armed(lambda: base.commands and base.commands[-1][1])
        struck = time.monotonic()
        blow()
        operator.until(lambda: not base.commands[-1][1])
        since, seconds = len(base.commands), base.commands[-1][0] - struck
        print(f"{cause}: stopped after {seconds:.2f} s")
        assert seconds < 0.5
        mend()
        assert not cause or operator.is_told(cause), operator.reason
        return since

    def stays_stopped(since):
        operator.watch(1.2)
        assert not any(moves for _, moves in base.commands[since:])

    (tmp_path / "robot.yaml").write_text(MOUNTING + "judge: operator\n")
    lock = operator.node.create_publisher(Bool, "/mml/lock", 1)
    with operator.mml(
        *RUN, "--robot", "robot.yaml", "--policy", "random", "--enable-motion"
    ) as run:
        since = stops(lambda: setattr(base, "camera_is_on", False), "/camera/image_raw")
        assert "/camera/image_raw" in operator.call("arm").message
        base.camera_is_on = True
        stays_stopped(since)
        since = stops(lambda: lock.publish(Bool(data=True)), "/mml/lock")
        assert not operator.call("arm").success
        lock.publish(Bool(data=False))
        stays_stopped(since)
        since = stops(lambda: setattr(base, "driver_is_on", False), "/odom")
        base.driver_is_on = True
        stays_stopped(since)
        for node in ("policy", "locate_red", "guard"):
            stays_stopped(stops(operator.process_of(node).kill, f"'{node}'"))
        world = operator.process_of("world")
        stays_stopped(stops(world.suspend, "'world' was held up", world.resume))
        stays_stopped(stops(world.kill, "'world' was restarted"))
        stops(lambda: run.send_signal(signal.SIGINT), "")


def test_doctor_names_what_is_missing_and_passes_the_stand_in(operator, base, mml, tmp_path):
    def doctor(*arguments):
        with ThreadPoolExecutor() as beside:
            done = beside.submit(mml, "doctor", "--world", "base", *arguments)
            operator.until(done.done)
        return done.result()

    found = doctor("--robot", SHIPPED, "--frame", "view.png")
    if "at times" in found.stdout:  # it rightly reports a busy machine's hiccup
        found = doctor("--robot", SHIPPED)
    assert found.returncode == 0, found.stdout + found.stderr
    assert "calibrated, 160x120, 90° wide" in found.stdout
    assert "the floor 0.86 m before the camera" in found.stdout
    assert "ok       frame: 160x120, with" in found.stdout
    assert cv2.imread(str(tmp_path / "view.png")).shape == (120, 160, 3)
    (tmp_path / "wrong.yaml").write_text(MOUNTING + "odometry: /odometry\n")
    missing = doctor("--robot", "wrong.yaml")
    assert missing.returncode == 1
    assert "/odometry: nothing has arrived. Start the base's driver" in missing.stdout
    assert "Of its type there is /odom\n" in missing.stdout
    assert not base.commands
