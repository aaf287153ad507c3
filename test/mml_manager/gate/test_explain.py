"""`mml explain` says what was learned, and its fixed rates give the learner's shares."""

import random
from pathlib import Path

import pytest
import yaml

from mml_bringup.cli import run
from mml_manager import Arbiter
from mml_manager.gate.learning import Learning
from mml_manager.gate.loading import load_config
from mml_manager.gate.store import Store
from mml_manager.learners import BUILT_IN

STORED = sorted((Path(__file__).parents[2] / "stored").glob("version-*/*/strategy.json"))
NEEDS = {"dock": "a", "pick.up: #1\n2": "b"}
SECONDS = {"a": 0.02, "b": 0.04, "c": 0.01}


@pytest.fixture
def explain(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROS_HOME", str(tmp_path))

    def output(*arguments):
        return run(["explain", *map(str, arguments)]) or capsys.readouterr().out

    return output


def write(path, **parameters):
    Path(path).write_text(yaml.safe_dump({"arbiter": {"ros__parameters": parameters}}))


def with_nodes(r):
    r.seconds = SECONDS
    r.camera()
    for name in SECONDS:
        r.asks(name)
    return r


def test_the_fixed_rates_give_the_shares_of_the_learner(explain, rig, gaze, cpu):
    resources = {
        "gaze": gaze({"a": {}, "b": {"min_dwell": 0.4}, "c": {"max_wait": 1.5}}, period=0.2),
        "cpu": cpu(0.15, {name: {} for name in SECONDS}, tasks={"dock": {"budget": 0.1}}),
    }
    keys = {"task": {"topic": "/task"}, "reward": {"topic": "/reward"}, "state_dir": "state"}
    write("robot.yaml", resources=resources, **keys)
    r = with_nodes(rig(resources, learner="default", **keys))
    for resource in r.gate.resources.values():
        resource.on_decision = lambda own=resource: r.at(
            r.now + 0.005, lambda: own.reward(float(own.holder == NEEDS[r.gate.task or "dock"]))
        )
    for task in NEEDS:
        r.gate.set_task(task)
        r.run(r.now + 50)
    Path("state").mkdir()
    for name, resource in r.gate.resources.items():
        resource.adviser.save(f"state/{name}.json")
        resource.adviser.learner.frozen = True
    text = explain("robot.yaml", "--rates", "fixed.yaml")
    fixed = load_config("fixed.yaml").config.model_dump(exclude_unset=True)
    assert fixed["learner"] == "weighted"
    peer = with_nodes(rig(**fixed))
    for task, needed in NEEDS.items():
        for each in (r, peer):
            each.gate.set_task(task)
            each.run(each.now + 6)
            for resource in each.gate.resources.values():
                resource.grants.clear()
            each.run(each.now + 40)
        for name in resources:
            learned, steady = (each.gate.resources[name].grants for each in (r, peer))
            assert learned[needed] > 0.5 * learned.total()
            assert steady.total() == pytest.approx(learned.total(), rel=0.05)
            for module in SECONDS:
                share = learned[module] / learned.total()
                assert steady[module] / steady.total() == pytest.approx(share, abs=0.05)
        if task == "dock":  # the first table of the budget is for that task
            stated = text.partition("== cpu")[2].partition("of the turns, ")[2].split()[0]
            assert float(stated) == pytest.approx(r.gate.resources["cpu"].grants["a"] / 40, rel=0.1)
    assert "never overwritten" in explain("robot.yaml", "--rates", "fixed.yaml")
    assert "Reward rises by 1" in explain("state/cpu.json", "--config", "robot.yaml")


def test_each_task_has_its_sentences_and_noise_has_none(explain):
    taught, misled = Arbiter(["a", "b", "\x1b[2J"]), Arbiter(["a", "b", "c"])
    rng = random.Random(0)
    for step in range(400):
        task, needed = list(NEEDS.items())[step // 50 % 2]
        winner = taught.grant(dict.fromkeys(taught.modules, 1), task=task)
        taught.reward((winner == needed) + rng.gauss(0, 0.1))
        misled.grant(dict.fromkeys("abc", 1))
        misled.reward(rng.gauss(0, 1))
    taught.save("taught.json")
    misled.save("misled.json")
    _, dock, pick, *_ = explain("taught.json").split("\n\n")
    for text, needed in ((dock, "a"), (pick, "b")):
        assert f"it favours {needed}.\n  Reward rises by " in text
        assert f"for a grant to {needed}. The evidence is strong" in text
        assert "\x1b" not in text
    assert "Nothing has been learned yet" in explain("misled.json")


@pytest.mark.parametrize("path", STORED, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_every_stored_strategy_is_explained(explain, path):
    text = explain(path)
    assert all(f"    {name} " in text for name in Arbiter.load(path).modules)


@pytest.mark.parametrize("learner", BUILT_IN)
def test_a_new_strategy_of_any_learner_has_learned_nothing(explain, learner):
    Arbiter(["a", "b", "c"], learner, **BUILT_IN[learner].example_options).save("new.json")
    text = explain("new.json")
    assert "Nothing has been learned yet" in text or "learns nothing" in text


def test_the_fixed_file_keeps_all_but_the_learning(explain, gaze, cpu):
    Arbiter(["a", "found"]).save("gaze.json")
    resources = {
        "gaze": gaze(
            {"a": {"max_wait": float("inf")}, "joy": {"override": True}},
            discover="/*/aim",
            max_wait_factor=None,
            stop={},
            strategy="gaze.json",
            locks={"pause": {"topic": "/pause", "spares": ["joy"]}},
        ),
        "cpu": {"keep_free": 0.3, "modules": cpu(1, {"a": {"timeout": 0.5}})["modules"]},
    }
    write("robot.yaml", resources=resources, reward={"topic": "/r"}, compare="round-robin")
    assert "Wrote" in explain("robot.yaml", "--rates", "fixed.yaml")
    fixed = load_config("fixed.yaml").config
    head = fixed.resources["gaze"]
    assert (fixed.compare, head.strategy, head.stop) == (None, None, {})
    assert (head.locks["pause"].spares, head.modules["found"].topic) == (["joy"], "/found/aim")
    assert head.max_wait_factor == head.modules["a"].max_wait == float("inf")
    assert "timeout" in fixed.resources["cpu"].modules["a"].model_fields_set
    assert "budget" not in Path("fixed.yaml").read_text()
    Path("mml_attention/earlier").mkdir(parents=True)
    Path("gaze.json").rename("mml_attention/earlier/gaze.json")
    assert "learning starts again" not in explain("fixed.yaml")


def test_what_cannot_be_explained_is_named(explain, gaze):
    Arbiter(["x"]).save("other.json")
    Path("empty.json").touch()
    write("robot.yaml", resources={"gaze": gaze({"a": {}})})
    assert "Cannot read" in explain("missing.json")
    assert "damaged" in explain("empty.json")
    assert "--config" in explain("other.json", "--rates", "fixed.yaml")
    assert "none of the modules" in explain("other.json", "--config", "robot.yaml")


def test_a_shipped_strategy_goes_before_a_saved_one_which_is_kept(explain, gaze):
    shipped, saved = Arbiter(["a", "b"]), Arbiter(["a", "b"])
    shipped.grant({"a": 1})
    shipped.save("shipped.json")
    Path("state").mkdir()
    saved.save("state/gaze.json")
    before = Path("state/gaze.json").read_text()
    resources = {"gaze": gaze({"a": {}, "b": {}}, strategy="shipped.json")}
    write("robot.yaml", resources=resources, frozen=True, state_dir="state")
    assert "shipped.json" in explain("robot.yaml")
    config = load_config("robot.yaml").config
    learning = Learning(config, Store(config.state_dir, config))
    assert learning.advisers["gaze"].grants == {"a": 1, "b": 0}
    assert Path("state/gaze.json").read_text() == before
    learning.save()
    learning.close()
    assert Path("state/gaze.1.json").read_text() == before
