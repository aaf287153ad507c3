"""The launch files, under the real `ros2 launch`."""

import shutil
import signal
import subprocess
import time

import psutil
import pytest

from mml_analysis.tables import read_epochs
from mml_core.files import shared_file

pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS distro")
if not shutil.which("ros2"):
    pytest.skip("the ros2 command comes only with a ROS distro", allow_module_level=True)

REACHING = "reaching_while_interacting"


def launch(name, *arguments):
    command = ["ros2", "launch", shared_file(f"launch/{name}.launch.py"), *arguments]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize(
    ("name", "scenario"), [(REACHING, "reaching"), ("navigation", "navigation")]
)
def test_a_launch_ends_by_itself_with_the_epochs_of_direct_calls(mml, tmp_path, name, scenario):
    run = launch(name, "epochs:=3", "seed:=2", "learner:=mml", f"out:={tmp_path / 'launched'}")
    assert "Report: " in run.communicate(timeout=300)[0]
    assert run.returncode == 0
    mml(
        "run",
        scenario,
        "--epochs",
        3,
        "--seed",
        2,
        "--learner",
        "mml",
        "--runner",
        "direct",
        "--out",
        "direct",
    )
    assert read_epochs(tmp_path / "launched/epochs.csv") == read_epochs(
        tmp_path / "direct/epochs.csv"
    )


@pytest.mark.parametrize("ending", ["dead node", "ctrl-c"])
def test_an_early_end_keeps_the_results_and_leaves_no_process(tmp_path, ending):
    run = launch(REACHING, "epochs:=1000000", f"out:={tmp_path}")
    epochs, deadline = tmp_path / "epochs.csv", time.monotonic() + 240
    while not (epochs.is_file() and read_epochs(epochs)) and time.monotonic() < deadline:
        time.sleep(0.1)
    nodes = run.children(recursive=True)
    if ending == "dead node":
        next(node for node in nodes if node.name() == "policy").kill()
    else:
        for process in (run, *run.children()):
            process.send_signal(signal.SIGINT)
    output = run.communicate(timeout=120)[0]
    assert ("Node 'policy' died" in output) == (run.returncode != 0) == (ending == "dead node")
    assert (tmp_path / "report.html").is_file()
    assert not any(node.is_running() for node in nodes)


def test_a_wrong_argument_is_named():
    run = launch(REACHING, "learner:=mnl")
    assert "Did you mean 'mml'" in run.communicate(timeout=120)[0]
    assert run.returncode != 0
