"""examples/my_lab: a learner, a module and a scenario from outside the package."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mml_analysis.tables import read_epochs, read_table
from mml_bench import benching
from mml_bringup.cli import run
from mml_bringup.direct import run_direct
from mml_bringup.scenarios import describe
from mml_bringup.scenarios.own_modules import module_node
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.graph import check_wiring
from mml_core.records import Frame, Observation, Request
from mml_manager import Arbiter, Learner
from perception_modules.gaze_module import GazeModule

EXAMPLE = Path(__file__).parents[1] / "examples/my_lab"
OWN = ["run", "my_lab:DOORS", "--learner", "my_lab:Bandit", "--epochs", "20"]


def forget_my_lab():
    """As in a new process."""
    sys.modules.pop("my_lab", None)
    os.environ["MML_IMPORTS"] = ""


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    shutil.copy(EXAMPLE / "my_lab.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("MML_IMPORTS", "")
    monkeypatch.setattr("mml_bringup.runs.conclude", lambda settings: "")  # reports are slow
    yield
    forget_my_lab()


def mml_here(*arguments):
    return run([*map(str, arguments)])


def test_a_process_for_each_node_gives_the_epochs_of_direct_calls(mml):
    assert not mml_here(*OWN, "--runner", "direct", "--out", "direct")
    assert not mml(*OWN, "--runner", "processes", "--out", "processes").returncode
    assert len(epochs := read_epochs(Path("direct/epochs.csv"))) == 20
    assert read_epochs(Path("processes/epochs.csv")) == epochs


def test_a_launch_gives_the_epochs_of_direct_calls():
    pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS distro")
    arguments = ["scenario:=my_lab:DOORS", "learner:=my_lab:Bandit", "epochs:=20", "out:=launched"]
    launch = ["ros2", "launch", shared_file("launch/scenario.launch.py")]
    subprocess.run([*launch, *arguments, "modules:=my_lab:Redness"], check=True, timeout=300)
    mml_here(*OWN, "--module", "my_lab:Redness", "--runner", "direct", "--out", "direct")
    assert read_epochs(Path("launched/epochs.csv")) == read_epochs(Path("direct/epochs.csv"))


def test_no_file_imports_the_code_that_it_names(monkeypatch):
    assert not mml_here(*OWN, "--runner", "direct", "--record", "--out", "a")
    Path("scenario.yaml").write_text("scenario: navigation\nmodules: {x: 'my_lab:Redness'}")
    Path("arbiter.yaml").write_text(
        "arbiter: {ros__parameters: {learner: 'my_lab:Bandit', resources: {gaze: "
        "{output: /o, modules: {a: {topic: /a}}}}}}"
    )
    forget_my_lab()
    for command in (
        "run a/run.json",
        "run scenario.yaml",
        "run navigation --strategy a/strategy.json",
        "check arbiter.yaml",
        "replay a",
        "whatif a",
        "learn a",
    ):
        assert "MML_IMPORTS=my_lab" in mml_here(*command.split()), command
        assert "my_lab" not in sys.modules
    monkeypatch.setenv("MML_IMPORTS", "other,my_lab")
    assert not mml_here("check", "arbiter.yaml")
    assert not mml_here("learn", "a", "--learner", "my_lab:Bandit", "--out", "fit")
    learned, fitted = (Arbiter.load(f"{run}/strategy.json").learner.values for run in ("a", "fit"))
    assert learned.any()
    assert fitted == pytest.approx(learned)


@pytest.mark.parametrize("key", ["scenario", "learner", "modules"])
@pytest.mark.parametrize("name", ["os:abort", "subprocess:Popen", "sys:modules", "scipy:io"])
def test_a_file_cannot_call_what_happens_to_be_imported(key, name):
    values = {"scenario": "navigation", key: {"x": name} if key == "modules" else name}
    Path("scenario.yaml").write_text(json.dumps(values))
    assert mml_here("run", "scenario.yaml").startswith("error: ")
    assert not Path("runs").exists()


def test_entry_points_give_short_names_that_files_may_use(tmp_path, monkeypatch):
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := tmp_path / "my_lab-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "".join(f"[{g}]\n{k} = {v}\n" for g, names in groups.items() for k, v in names.items())
    )
    monkeypatch.syspath_prepend(tmp_path)
    Path("s.yaml").write_text(
        "{scenario: doors, learner: bandit, modules: {x: redness}, epochs: 2}"
    )
    assert not mml_here("run", "s.yaml", "--runner", "direct", "--out", "a")
    assert Arbiter.load("a/strategy.json").modules[-1] == "x"
    assert benching.plan(["doors"], ["bandit"], range(1)) == [("doors", "bandit", 0)]


def test_a_module_replaces_the_one_of_its_name(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    from my_lab import Redness

    result = run_direct(
        Settings(scenario="navigation", modules={"locate_red": "my_lab:Redness"}, epochs=10)
    )
    assert isinstance(result.parts["locate_red"].part, Redness)
    assert "locate_red" not in result.parts["arbiter"].arbiter.strategy().run_times
    assert result.percent() >= 60


def answering(answer):
    class Mine(GazeModule):
        def step(self, tick, frame, camera):
            frame.pixels[:] = 0
            return answer

    return module_node("mine", Mine).build()


def test_a_module_may_draw_on_its_frame_and_answer_in_numpys_types():
    place, frame = np.float32([1, 2, 3]), Frame(lambda: np.ones((2, 2, 3), np.uint8))
    module = answering((Request(np.float32(1), place), [Observation(*place, hue=0)]))
    expected = Request(1.0, (1.0, 2.0, 3.0)), [Observation(1.0, 2.0, 3.0, 0, 0.0)]
    assert repr(module.step(None, frame, None)) == repr(expected)
    assert frame.pixels.all()


@pytest.mark.parametrize(
    "answer",
    [
        None,
        Request(1.0),
        (None, None),
        (Request(1.0, (1.0, 2.0)), []),
        (Request(1.0), [(1.0, 2.0, 3.0)]),
        (Request(1.0), [Observation(np.nan, 0.0, 0.0)]),
    ],
)
def test_a_module_that_answers_wrongly_is_named(answer):
    with pytest.raises(MmlError, match="Module 'mine' must answer"):
        answering(answer).step(None, Frame(lambda: np.ones((2, 2, 3), np.uint8)), None)


def test_a_bench_compares_them_with_ours_and_notices_a_change_of_their_code():
    methods = "round-robin,my_lab:Bandit,random+my_lab:Redness"
    bench = ["bench", "my_lab:DOORS", "--seeds", "0:2", "--jobs", 1, "--methods", methods]
    assert not mml_here(*bench, "--out", "bench")
    leads = [row for row in read_table(Path("bench/results.csv")) if row[3] == "lead"]
    assert {row[1] for row in leads} == {"my_lab:Bandit", "random+my_lab:Redness"}
    assert all(float(row[4]) > 20 for row in leads if row[1] == "my_lab:Bandit")
    with Path("my_lab.py").open("a") as source:
        source.write("# changed\n")
    benching.fingerprint.cache_clear()
    assert "other code" in mml_here(*bench, "--out", "bench")


@pytest.mark.parametrize("choice", [1, 2, -2])
def test_a_learner_that_chooses_a_module_that_does_not_ask_is_named(choice):
    class Stubborn(Learner):
        def choose(self, situation):
            return choice

    with pytest.raises(MmlError, match="Stubborn' chose"):
        Arbiter(["a", "b"], Stubborn).grant({"a": 1.0})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"inputs": [topics.HAND]}, "reads 'hand', which no node outputs"),
        ({"outputs": [topics.GRANT]}, "both output 'grant'"),
        ({"name": "memory"}, "Two nodes are called 'memory'"),
        ({"name": "my module"}, "cannot name a node"),
    ],
)
def test_wiring_that_would_hang_is_refused(change, cause):
    settings = Settings(scenario="navigation")
    nodes = describe(settings).nodes(settings)
    with pytest.raises(MmlError, match=cause):
        check_wiring([*nodes, replace(replace(nodes[1], name="mine", outputs=[]), **change)])


def test_a_users_module_is_frozen_with_the_rest():
    class Adaptive(GazeModule):
        frozen = False

        def step(self, tick, frame, camera):
            return Request(0.0), []

        def freeze(self):
            self.frozen = True

    wrapped = module_node("adaptive", Adaptive).build()
    wrapped.freeze()
    assert wrapped.part.frozen
