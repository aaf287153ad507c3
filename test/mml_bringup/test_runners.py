import os
import signal

import pytest

from mml_bringup import runners
from mml_bringup.runs import prepare


@pytest.fixture
def on_a_base(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # the supervisor chooses a transport
    robot = tmp_path / "robot.yaml"
    robot.write_text("camera_position: [0, 0, 1]\ncamera_tilt_degrees: 30\nseconds_to_connect: 1\n")
    return prepare("navigation", world="base", robot=robot, out=tmp_path / "out")


def test_a_world_that_gave_up_is_not_started_again(on_a_base, mml):
    errors = mml("run", "navigation", "--world=base", "--robot=robot.yaml").stderr
    assert "'world' died" in errors
    assert errors.count("not ready within 1 s") == 1


def test_ctrl_z_ends_the_run(on_a_base, monkeypatch):
    class Keyboard:
        def is_set(self):
            assert not presses
            assert signal.getsignal(signal.SIGTSTP) != before  # or it would suspend the tests
            presses.append(signal.SIGTSTP)
            signal.raise_signal(signal.SIGTSTP)
            return False

    presses, before = [], signal.getsignal(signal.SIGTSTP)
    monkeypatch.setattr(runners, "nodes_of", lambda _: [])
    runners.run(on_a_base, "processes", Keyboard())
    assert presses
    assert signal.getsignal(signal.SIGTSTP) == before
