import shutil
import subprocess
import sys
from pathlib import Path
from threading import Event

import pytest

from mml_core.errors import MmlError
from mml_manager import Arbiter
from mml_manager.gate.background import BackgroundArbiter
from mml_manager.gate.config import Config
from mml_manager.gate.learning import Learning
from mml_manager.gate.store import Store, default_folder

PLUG_IN = """
from mml_manager import Learner

class Last(Learner):
    def choose(self, situation):
        return int(situation.activity.nonzero()[0][-1])
"""


@pytest.fixture
def start(tmp_path, gaze, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))

    def start(modules=("a", "b"), resource=None, folder="state", **keys):
        own = modules if isinstance(modules, dict) else {name: {} for name in modules}
        resources = {"gaze": gaze(own, **(resource or {}))}
        config = Config.model_validate({"resources": resources, "learner": "mml", **keys})
        return Learning(config, Store(tmp_path / folder, config))

    return start


def punish(learning):
    adviser = learning.advisers["gaze"]
    adviser.record(adviser.situation({"a": 1.0}), "a", 0.0)
    adviser.reward(-1.0)
    return worth(learning)["a"]


def worth(learning):
    return learning.advisers["gaze"].call(Arbiter.strategy).result(60).worth


def test_a_restart_resumes_and_takes_in_new_modules(start):
    first = start()
    learned = punish(first)
    first.close()
    assert worth(start(["a", "c"])) == {"a": learned, "b": 1.0, "c": 1.0}
    assert learned < 1


def test_freezing_holds_what_was_learned_until_resumed(start):
    learning = start()
    learning.freeze()
    assert punish(learning) == 1
    learning.resume()
    assert punish(learning) < 1


def test_a_freeze_outlives_a_restart_and_its_strategy_is_not_written(start, tmp_path):
    learning = start()
    learned = punish(learning)
    learning.freeze()
    saved = (tmp_path / "state/gaze.json").read_text()
    learning.store.release()  # as in a crash
    learning = start()
    assert punish(learning) == learned
    learning.close()
    assert (tmp_path / "state/gaze.json").read_text() == saved
    (learning := start()).resume()
    learning.close()
    learning = start(frozen=True)
    assert punish(learning) == learned
    learning.close()
    assert punish(start()) < learned


def test_a_renamed_module_is_noted_and_can_keep_what_it_learned(start):
    learned = punish(learning := start())
    learning.close()
    (learning := start(["c", "b"])).close()
    assert "`renamed_from: a`" in learning.store.notes[0]
    for _ in range(2):
        learning = start({"c": {"renamed_from": "a"}, "b": {}})
        assert (worth(learning)["c"], learning.store.notes) == (learned, [])
        learning.close()


def test_the_note_for_a_moved_file_carries_its_strategy_over(start):
    learned = punish(learning := start(folder="mml_attention/here"))
    learning.close()
    (learning := start(folder="mml_attention/there")).close()
    shutil.rmtree(learning.store.folder)  # `mml check` gives the note, and makes no folder
    subprocess.run(learning.store.notes[0].split("`")[1], shell=True, check=True)
    assert worth(start(folder="mml_attention/there"))["a"] == learned


def test_a_strategy_of_an_older_format_is_copied_once_before_it_is_overwritten(start, tmp_path):
    old = Path(__file__).parents[2] / "stored/version-1/mml/strategy.json"
    (tmp_path / "state").mkdir()
    shutil.copy(old, tmp_path / "state/gaze.json")
    for _ in range(2):
        (learning := start(learner_options=Arbiter.load(old).strategy().options)).close()
        assert learning.resumed
    assert [path.read_bytes() for path in tmp_path.glob("state/gaze.*.json")] == [old.read_bytes()]


def test_a_reset_or_another_learner_keeps_the_earlier_strategy(start, tmp_path):
    learning = start()
    learned = punish(learning)
    learning.reset()
    assert worth(learning)["a"] == 1
    learning.close()
    start(learner="round-robin").close()
    kept = {path.name: Arbiter.load(path).strategy() for path in tmp_path.glob("state/*.json")}
    assert {name: (each.learner, each.worth["a"]) for name, each in kept.items()} == {
        "gaze.1.json": ("mml", learned),
        "gaze.2.json": ("mml", 1),
        "gaze.json": ("round-robin", 0),
    }


def test_it_starts_from_a_given_strategy_and_leaves_that_file_alone(start, tmp_path):
    given = Arbiter(["a"], "mml")
    given.grant({"a": 1.0})
    given.reward(-1.0)
    given.save(tmp_path / "given.json")
    text = (tmp_path / "given.json").read_text()
    learning = start(resource={"strategy": tmp_path / "given.json"})
    assert punish(learning) < given.strategy().worth["a"] < 1
    learning.close()
    assert (tmp_path / "given.json").read_text() == text


def test_options_taken_out_of_the_file_stop_applying(start):
    start(learner_options={"history": 2}).close()
    (same := start(learner_options={"history": 2})).close()
    assert (same.resumed, start().resumed) == (["gaze"], [])


def test_a_given_strategy_with_other_options_is_refused(start, tmp_path):
    Arbiter(["a"], "mml", history=2).save(given := tmp_path / "given.json")
    with pytest.raises(MmlError, match=r'needs `learner_options: \{"history": 2'):
        start(resource={"strategy": given}, learner_options={"history": 3})


def test_a_given_strategy_that_saving_would_overwrite_is_refused(start, tmp_path):
    start().close()
    with pytest.raises(MmlError, match="would overwrite"):
        start(resource={"strategy": tmp_path / "state/gaze.json"})


def test_a_damaged_strategy_is_refused_and_left_as_it_is(start, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/gaze.json").write_text('{"format": "mml-str')
    with pytest.raises(MmlError, match=r"gaze\.json is damaged"):
        start()
    assert (tmp_path / "state/gaze.json").read_text() == '{"format": "mml-str'


def test_two_arbiters_never_share_their_state(start, tmp_path):
    running = start()
    with pytest.raises(MmlError, match="Another arbiter"):
        start()
    running.close()
    assert default_folder(tmp_path, "/one/arbiter") != default_folder(tmp_path, "/two/arbiter")


def test_shadow_mode_learns_and_writes_nothing(start, tmp_path):
    learning = start(shadow=True)
    assert punish(learning) == 1
    with pytest.raises(MmlError, match="shadow"):
        learning.save()
    learning.close()
    assert not list(tmp_path.iterdir())


def decide(adviser):
    situation = adviser.situation({"a": 1.0, "b": 1.0})
    winner = adviser.suggest(situation)
    adviser.record(situation, winner, 0.0)
    return winner


def test_modules_take_turns_while_the_learner_is_stuck_and_no_lesson_is_lost():
    arbiter, unstuck = Arbiter(["a", "b"], "fixed", schedule=[1]), Event()
    arbiter.learner.reward = lambda value: unstuck.wait(60)
    adviser = BackgroundArbiter(arbiter)
    adviser.reward(1.0)
    assert [decide(adviser) for _ in range(4)] == ["a", "b", "a", "b"]
    unstuck.set()
    assert adviser.call(lambda arbiter: arbiter.grants).result(60) == {"a": 2, "b": 2}
    assert decide(adviser) == "b"


def test_a_learner_that_raises_is_reported_and_stops_nothing():
    arbiter = Arbiter(["a", "b"])
    arbiter.learner.choose = lambda situation: 1 // 0
    adviser = BackgroundArbiter(arbiter)
    assert [decide(adviser) for _ in range(2)] == ["a", "b"]
    assert "ZeroDivisionError" in adviser.failure


def test_a_learner_comes_from_an_entry_point(rig, gaze, tmp_path, monkeypatch):
    (tmp_path / "last_learner.py").write_text(PLUG_IN)
    (info := tmp_path / "last_learner-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: last-learner\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[mml_attention.learners]\nlast = last_learner:Last\n")
    monkeypatch.syspath_prepend(tmp_path)
    r = rig({"gaze": gaze({"a": {}, "b": {}}, max_wait_factor=None)}, learner="last")
    sys.modules.pop("last_learner")
    r.asks("a")
    r.asks("b")
    assert set(r.run(5).heard(1)) == {"b"}
