import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_core.records import Drive
from world_bridges.arena import Arena, ArenaSetup, Item
from world_bridges.gazebo import server
from world_bridges.gazebo.rover_world import GazeboRover

pytestmark = pytest.mark.robots

SETUP = ArenaSetup(Lens.with_view(64, 48, 90), 1.0, (Item(0.0, True), Item(120.0, False)), 0.3)
TURN = {topics.DRIVE: Drive(0.2, 1.5)}


def rover(**options):
    return closing(GazeboRover(Arena(SETUP, seed=0), **options))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_two_servers_at_once_keep_apart_and_on_loopback(monkeypatch):
    monkeypatch.setenv("GZ_PARTITION", "the_users_own")
    with rover() as one, rover() as other:
        one.reset()
        frames = [one.step(TURN)[topics.FRAME].pixels for _ in range(8)]
        other.reset()
        for frame in frames:
            one.step({topics.DRIVE: Drive(0.4, -1.0)})
            assert np.array_equal(other.step(TURN)[topics.FRAME].pixels, frame)
        assert not np.array_equal(frames[0], frames[4])
        process = psutil.Process(one.server.process.pid)
        assert process.environ()["GZ_PARTITION"] != "the_users_own"
        assert {socket.laddr.ip for socket in process.net_connections("tcp")} == {"127.0.0.1"}
    assert is_gone(process)


@pytest.mark.parametrize(
    ("blow", "message"),
    [(signal.SIGKILL, "Gazebo stopped"), (signal.SIGSTOP, "did not answer within 1 s")],
)
def test_a_dead_or_hung_server_gives_an_error_and_is_cleared_away(blow, message, monkeypatch):
    with rover() as world:
        world.reset()
        monkeypatch.setattr(server, "SECONDS_TO_STEP", 1.0 if blow == signal.SIGSTOP else 60.0)
        process = psutil.Process(world.server.process.pid)
        process.send_signal(blow)
        with pytest.raises(MmlError, match=message):
            world.step(TURN)
        assert is_gone(process)


def test_a_broken_renderer_gives_one_line(monkeypatch, tmp_path):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_DIRS", str(tmp_path))
    with pytest.raises(MmlError, match=r"^Gazebo stopped.*libgl1-mesa-dri.*$"), rover():
        pass


def test_a_window_without_a_display_is_refused(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(MmlError, match="DISPLAY"), rover(gui=True):
        pass


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_ended_keeps_its_epochs_and_leaves_no_process(blow, tmp_path):
    command = ["-m", "mml_bringup.cli", "run", "reaching", "--world", "gazebo", "--out", tmp_path]
    epochs = tmp_path / "epochs.csv"
    with subprocess.Popen([sys.executable, *command], start_new_session=True) as run:
        try:
            wait_until(lambda: epochs.exists() and epochs.read_text().count("\n") > 3)
            children = psutil.Process(run.pid).children(recursive=True)
            os.killpg(run.pid, blow)
            run.wait(120)
        finally:
            run.kill()
    assert children
    wait_until(lambda: all(map(is_gone, children)), 30)
    assert len(list(csv.DictReader(epochs.read_text().splitlines()))) >= 3
    assert (tmp_path / "report.html").exists() == (blow == signal.SIGINT)


def test_a_stop_request_ends_the_wait_for_a_server_that_hangs_as_it_starts(tmp_path):
    command = ["-m", "mml_bringup.cli", "run", "navigation", "--world", "gazebo", "--out", tmp_path]
    with subprocess.Popen([sys.executable, *command]) as run:
        try:
            wait_until(psutil.Process(run.pid).children)
            (child,) = psutil.Process(run.pid).children()
            wait_until(lambda: "server_process" in "".join(child.cmdline()))
            child.suspend()
            time.sleep(0.5)
            run.send_signal(signal.SIGINT)
            assert run.wait(60) == 130
        finally:
            run.kill()
    assert is_gone(child)


def test_a_seed_gives_the_same_epochs_on_ros_as_by_direct_calls(mml, tmp_path):
    for runner in ("ros", "direct"):
        options = ["--world", "gazebo", "--epochs", 10, "--runner", runner, "--out", runner]
        ended = mml("run", "reaching", *options)
        assert ended.returncode == 0, ended.stderr
    on_ros, direct = ((tmp_path / name / "epochs.csv").read_text() for name in ("ros", "direct"))
    assert on_ros == direct
    assert "success" in direct
