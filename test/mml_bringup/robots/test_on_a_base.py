import signal
import sys
import time
from contextlib import closing

import pytest
from geometry_msgs.msg import Twist
from std_msgs.msg import Bool, String

from mml_analysis.tables import read_epochs
from mml_bringup.stand_ins.base import StandInBase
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
        assert operator.node.count_publishers("/cmd_vel") == 0
    assert not base.commands


def test_it_drives_to_a_target_that_it_truly_reaches(operator, base, tmp_path):
    (tmp_path / "fast.yaml").write_text(MOUNTING + "max_speed: 0.4\nmax_turn_rate: 1.6\n")
    with operator.mml(*RUN, "--robot", "fast.yaml", "--enable-motion"):
        operator.until_armed(lambda: "success" in base.outcomes)
    assert "success" in [epoch.outcome for epoch in read_epochs(tmp_path / "out/epochs.csv")]
    assert (tmp_path / "out/report.html").exists()


def test_each_fault_stops_it_within_half_a_second_until_it_is_armed(operator, base, tmp_path):
    def stops(blow, cause):
        operator.until_armed(lambda: base.commands and base.commands[-1][1])
        struck = time.monotonic()
        blow()
        operator.until(lambda: not base.commands[-1][1])
        print(f"{cause}: stopped after {base.commands[-1][0] - struck:.2f} s")
        assert base.commands[-1][0] - struck < 0.5
        if cause:
            operator.until(lambda: operator.state == "stopped" and cause in operator.reason)

    def stays_stopped(seconds=1.5):
        since = len(base.commands)
        operator.watch(seconds)
        assert not any(moves for _, moves in base.commands[since:])

    def switch_camera(on):
        base.camera_is_on = on

    (tmp_path / "robot.yaml").write_text(MOUNTING + "judge: operator\n")
    lock = operator.node.create_publisher(Bool, "/mml/lock", 1)
    with operator.mml(
        *RUN, "--robot", "robot.yaml", "--policy", "random", "--enable-motion"
    ) as run:
        stops(lambda: switch_camera(False), "/camera/image_raw")
        assert "/camera/image_raw" in operator.call("arm").message
        switch_camera(True)
        stays_stopped()
        stops(lambda: lock.publish(Bool(data=True)), "/mml/lock")
        assert not operator.call("arm").success
        lock.publish(Bool(data=False))
        stays_stopped()
        for node in ("policy", "locate_red"):
            stops(operator.process_of(node).kill, f"'{node}'")
            stays_stopped()
        operator.until_armed(lambda: base.commands[-1][1])
        operator.process_of("world").kill()
        operator.until(lambda: "'world' was restarted" in operator.reason)
        operator.until(lambda: not base.commands[-1][1])
        stays_stopped()
        stops(lambda: run.send_signal(signal.SIGINT), "")


def test_doctor_names_what_is_missing_and_passes_the_stand_in(mml):
    missing = mml("doctor", "--world", "base", "--robot", SHIPPED)
    assert missing.returncode == 1
    assert "/odom: nothing has arrived. Start the base's driver" in missing.stdout
    doctor = [
        sys.executable,
        "-m",
        "mml_bringup.cli",
        "doctor",
        "--world",
        "base",
        "--robot",
        SHIPPED,
    ]
    found = mml("standin", "base", "--", *doctor)
    assert found.returncode == 0, found.stdout + found.stderr
    assert "calibrated, 160x120, 90° wide" in found.stdout
