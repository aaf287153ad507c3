import os
import signal
import subprocess
import sys

from mml_bringup.robots import supervisor
from mml_bringup.runs import prepare


def test_a_node_whose_supervisor_died_while_it_started_ends_at_once(tmp_path):
    robot, out = tmp_path / "robot.yaml", tmp_path / "out"
    robot.write_text("camera_position: [0, 0, 1]\ncamera_tilt_degrees: 30\nseconds_to_connect: 1\n")
    prepare("navigation", world="base", robot=robot, out=out)

    def world_under(pid):
        node = [sys.executable, "-m", "mml_bringup.robots.node_process", out, str(pid), "world"]
        return subprocess.run(node, capture_output=True, text=True, timeout=120)

    assert "not ready within 1 s" in world_under(os.getpid()).stderr
    assert world_under(os.getppid()).returncode == 0


def test_ctrl_z_ends_the_run(monkeypatch, tmp_path):
    def press_ctrl_z():
        assert not presses
        assert signal.getsignal(signal.SIGTSTP) != before  # or it would suspend the tests
        presses.append(signal.SIGTSTP)
        signal.raise_signal(signal.SIGTSTP)
        return False

    presses, before = [], signal.getsignal(signal.SIGTSTP)
    monkeypatch.setattr(os, "environ", dict(os.environ))  # the supervisor chooses a transport
    monkeypatch.setattr(supervisor, "robot_graph", lambda _: [])
    supervisor.supervise(prepare("navigation", out=tmp_path / "out"), False, press_ctrl_z)
    assert presses
    assert signal.getsignal(signal.SIGTSTP) == before


def test_a_supervisor_whose_launch_died_while_it_started_starts_nothing(tmp_path):
    with subprocess.Popen(["true"]) as launch:
        command = [sys.executable, "-m", supervisor.__name__, tmp_path, str(launch.pid)]
    orphan = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "`ros2 launch` has ended" in orphan.stderr
