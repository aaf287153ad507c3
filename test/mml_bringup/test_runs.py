"""`mml run` as users call it, on real rclpy."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from mml_analysis.tables import read_epochs
from mml_bringup import cli
from mml_bringup.direct import open_loop, run_direct
from mml_bringup.runs import conclude, prepare
from mml_bringup.scenarios import SCENARIOS
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from mml_manager import Arbiter


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


@pytest.fixture
def endless_run(tmp_path):
    """Starts a run, and returns once it has done a few epochs."""
    started = []

    def start(runner, name="out"):
        out = tmp_path / name
        command = [sys.executable, "-m", "mml_bringup.cli", "run", "reaching", "--out", out]
        command += ["--epochs", "1000000", "--runner", runner]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(psutil.Popen(command, start_new_session=True, **pipes))
        epochs = out / "epochs.csv"
        wait_until(lambda: epochs.is_file() and len(read_epochs(epochs)) > 3)
        return started[-1], out

    yield start
    for run in started:
        run.terminate() if run.poll() is None else None
        run.communicate(timeout=60)


@pytest.mark.parametrize(("scenario", "epochs"), [("reaching", 8), ("navigation", 3)])
def test_a_seed_gives_the_same_epochs_by_calls_in_one_process_and_in_many(
    mml, tmp_path, scenario, epochs
):
    written = set()
    for runner in ("direct", "ros", "processes"):
        run = mml(
            "run", scenario, "--epochs", epochs, "--seed", 3, "--runner", runner, "--out", runner
        )
        assert (run.returncode, run.stderr) == (0, "")
        assert run.stdout.endswith(f"Report: {tmp_path / runner / 'report.html'}\n")
        names = ("epochs.csv", "strategy.json", "film.json")
        written.add(tuple((tmp_path / runner / name).read_text() for name in names))
    assert len(written) == 1
    assert [result.epoch for result in read_epochs(tmp_path / "ros/epochs.csv")] == [*range(epochs)]


def test_two_runs_at_once_keep_apart_stay_on_loopback_and_keep_results_on_ctrl_c(endless_run):
    runs = [endless_run("ros", name) for name in "ab"]
    for run, _ in runs:
        addresses = {
            socket.laddr.ip for socket in psutil.net_connections() if socket.pid == run.pid
        }
        assert addresses == {"127.0.0.1"}
        os.killpg(run.pid, signal.SIGINT)
    for run, out in runs:
        assert run.communicate(timeout=120)[1] == ""
        assert run.returncode == 130
        assert "Learning curve" in (out / "report.html").read_text()
        assert sum(Arbiter.load(out / "strategy.json").grants.values()) > 0
    shorter, longer = sorted((read_epochs(out / "epochs.csv") for _, out in runs), key=len)
    assert longer[: len(shorter)] == shorter


def test_a_dead_node_ends_the_run_with_an_error_and_leaves_no_process(endless_run):
    run, out = endless_run("processes")
    nodes = {child.name(): child for child in run.children()}
    nodes["memory"].kill()
    assert "Node 'memory' died" in run.communicate(timeout=120)[1]
    assert run.returncode == 1
    assert not any(node.is_running() for node in nodes.values())
    assert (out / "report.html").is_file()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "reaching", "--epoch", "3"], "--epochs"),
        (["run", "reaching", "--epochs", "many"], "valid integer"),
        (["run", "reeching"], "Did you mean 'reaching'"),
        (["run", "reaching", "--beside", "round-robbin"], "Did you mean 'round-robin'"),
        (["bench", "reaching", "--seeds", "5"], "FIRST:STOP"),
    ],
)
def test_a_wrong_command_gets_one_line_and_makes_no_folder(mml, tmp_path, arguments, cause):
    run = mml(*arguments)
    assert run.returncode == 1
    assert cause in run.stderr
    assert run.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epochs": 0}, "epochs"),
        ({"seed": -1}, "seed"),
        ({"gui": True}, "no window"),
        ({"learner_options": {"seed": 3}}, "no option of a learner"),
        ({"parameters": {"nearest_object": 27}}, "nearest_object"),
        ({"parameters": {"nearest_object": 0.65}}, "beyond farthest_object"),
        ({"strategy": "other.json", "learner_options": {"alpha": 1}}, "keeps its own options"),
        ({"world": "gazbo"}, "Did you mean 'gazebo'"),
        ({"learner": "salience"}, "Did you mean 'saliency'"),
        ({"policy": "best"}, "Unknown policy"),
        ({"parameters": {"view": 3}}, "view_degrees"),
        ({"learner": "mml", "learner_options": {"speed": 1}}, "speed"),
        ({"learner": "saliency", "learner_options": {"speed": 1}}, "no strategy or options"),
        ({"strategy": "absent.json"}, "absent.json"),
        ({"strategy": "other.json"}, "knows none of the modules"),
        ({"strategy": "other.json", "learner": "random"}, "learned by 'mml'"),
        ({"strategy": "other.json", "learner": "perfect"}, "perfect"),
    ],
)
def test_wrong_settings_are_refused_before_a_folder_is_made(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    Arbiter(["other"], learner="mml").save("other.json")
    with pytest.raises(MmlError, match=cause):
        prepare("reaching", **options)
    assert not (tmp_path / "runs").exists()


def test_a_scenario_file_goes_on_from_a_strategy_and_its_policy(mml, tmp_path):
    common = ["--runner", "direct", "--epochs", 5]
    mml("run", "reaching", *common, "--learner", "mml", "--policy", "thesis", "--out", "here/first")
    (tmp_path / "here/mine.YAML").write_text(
        "scenario: reaching\npolicy: thesis\nepochs: 99\nstrategy: first/strategy.json\n"
        "parameters: {boredom_rate: 2}\n"
    )
    assert mml("run", "here/mine.YAML", *common, "--out", "second").returncode == 0
    first, second = (Arbiter.load(tmp_path / f / "strategy.json") for f in ("here/first", "second"))
    assert second.learner_name == "mml"
    assert sum(second.grants.values()) > sum(first.grants.values())
    assert json.loads((tmp_path / "second/run.json").read_text())["policy_file"].endswith(
        "first/policy.json"
    )
    assert [result.outcome for result in read_epochs(tmp_path / "second/epochs.csv")] == [
        "bored"
    ] * 5


def test_a_run_that_never_began_leaves_its_folder_free_and_a_run_file_repeats_one(tmp_path):
    settings = prepare("reaching", out=tmp_path / "first", seed=7)
    again = prepare(str(tmp_path / "first/run.json"), out=tmp_path / "again")
    assert again == settings.model_copy(update={"out": tmp_path / "again"})
    assert "No epoch" in conclude(settings)
    assert list((tmp_path / "first").iterdir()) == []


def test_doctor_and_run_agree_on_whether_gazebo_is_here(mml):
    doctor = mml("doctor", "--world", "gazebo")
    assert "ok       world embedded" in mml("doctor").stdout
    if doctor.returncode == 0:
        pytest.skip("Gazebo is installed in this environment")
    run = mml("run", "reaching", "--world", "gazebo")
    assert run.returncode == 1
    assert run.stderr.removeprefix("error: ") in doctor.stdout


@pytest.mark.parametrize("reward", [0.0, 1.0])
def test_a_run_stopped_in_its_first_epoch_keeps_what_reward_taught(tmp_path, monkeypatch, reward):
    monitor = "task_policies.navigation_monitor.NavigationMonitor"
    monkeypatch.setattr(f"{monitor}.step", lambda *_: (reward, None))
    settings = prepare("navigation", out=tmp_path, learner="mml")
    with open_loop(settings) as loop:
        for _ in range(5):
            loop.step()
    conclude(settings)
    assert (tmp_path / "strategy.json").exists() == any(tmp_path.iterdir()) == bool(reward)


@pytest.mark.parametrize(("policy", "is_loaded"), [("default", False), ("thesis", True)])
def test_a_strategy_loads_whether_or_not_the_policy_beside_it_fits(tmp_path, policy, is_loaded):
    stored = Path(__file__).parents[1] / "stored/version-1/mml"
    settings = prepare("reaching", out=tmp_path, strategy=stored / "strategy.json", policy=policy)
    assert (settings.policy_file == stored / "policy.json") == is_loaded
    with pytest.raises(MmlError, match="another policy"):
        prepare("reaching", strategy=stored / "strategy.json", policy_file=stored / "policy.json")


def test_a_peer_plays_the_epochs_of_its_own_run_and_stands_in_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    demo = Path(__file__).parents[2] / "config/demo.yaml"
    short = ["--epochs=6", "--runner=direct", f"--out={tmp_path}"]
    assert not cli.run(["run", str(demo), "--beside=round-robin", *short])
    alone = run_direct(Settings(scenario="busy", learner="round-robin", epochs=6))
    played = read_epochs(tmp_path / "beside/epochs.csv")
    assert [epoch.grants for epoch in played] == [epoch.grants for epoch in alone.epochs]
    page = (tmp_path / "report.html").read_text()
    assert f"round-robin has {alone.percent():.0f}%" in page
    assert "round-robin, in the same epochs" in page


def test_the_command_lists_the_scenarios_and_has_the_version_of_the_ros_package(capsys):
    assert not cli.run(["run"])
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()[:-2]]
    assert listed == SCENARIOS.names()
    assert not cli.run(["--version"])
    number = capsys.readouterr().out.split()[1]
    assert f"<version>{number}<" in (Path(__file__).parents[2] / "package.xml").read_text()
