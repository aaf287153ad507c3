import shutil

import pytest
from distributed import LocalCluster

from mml_bringup.cli import run
from mml_core.errors import MmlError
from mml_manager import Arbiter
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.recorder import Recorder
from mml_replay.fleet import learn_from_logs

STEPS = 120


def run_robot(
    folder, modules="abc", resources=("gaze",), paid="a", halfway=None, task="work", **keys
):
    """An arbiter that is paid for one module, and ends an episode after each ten steps."""
    listed = modules if isinstance(modules, dict) else {name: {} for name in modules}
    shared = {
        resource: {
            "output": f"/{resource}",
            "modules": {name: {"topic": f"/{name}", **own} for name, own in listed.items()},
        }
        for resource in resources
    }
    keys = {"resources": shared, "reward": {"topic": "/reward"}, "learner": "random", **keys}
    now = 0.0
    gate = Gate(Config.model_validate(keys), lambda: now)
    with Recorder(gate, folder):
        gate.set_task(task)
        for step in range(1, STEPS + 1):
            now += 0.5
            everyone = dict.fromkeys(listed, 1.0)
            winners = [gate.step(resource, everyone, None, None) for resource in resources]
            if paid:
                gate.reward(float(winners[0] == paid))
            if step % 10 == 0:
                gate.end_episode()
            if halfway and step == STEPS // 2:
                shutil.copytree(folder, halfway)
    return folder, gate


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    home = tmp_path_factory.mktemp("fleet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mml_ros.log.writer.RECORDS_AT_A_TIME", 50)
        first, _ = run_robot(home / "first", halfway=home / "earlier copy")
    # As kill -9 leaves it, in the middle of a write.
    (cut,) = (home / "earlier copy").glob("*.mcap")
    cut.write_bytes(cut.read_bytes()[:-20])
    second, _ = run_robot(home / "second", "cba", seed=1)
    return first, second, home / "earlier copy"


def steps(fit):
    return fit.counts["gaze"]["steps"]


def favourite(arbiter):
    shares = arbiter.wanted_shares("work")
    return max(shares, key=shares.get)


def test_logs_add_up_whatever_the_order_of_their_modules(logs):
    fit = learn_from_logs(logs[:2])
    assert fit.counts["gaze"] == {"steps": 2 * STEPS, "rewards": 2 * STEPS, "episodes": 24}
    assert (favourite(fit.arbiters["gaze"]), fit.notes) == ("a", [])
    assert sum(fit.arbiters["gaze"].grants.values()) == 2 * STEPS


def test_a_log_counts_once_however_often_it_is_given_or_was_copied(logs, tmp_path):
    first, _, earlier = logs
    copy = shutil.copytree(first, tmp_path / "copy")
    fit = learn_from_logs([earlier, first, first, next(first.glob("*.mcap")), copy])
    assert fit.arbiters["gaze"].grants == learn_from_logs([first]).arbiters["gaze"].grants
    assert steps(fit) == STEPS
    assert any("earlier copy repeats decisions" in note for note in fit.notes)


def test_a_log_that_was_cut_off_teaches_up_to_the_cut(logs):
    fit = learn_from_logs(logs[2:])
    assert STEPS / 4 < steps(fit) <= STEPS / 2


def test_a_thinned_log_teaches_what_it_still_holds(logs, tmp_path, monkeypatch):
    log = shutil.copytree(logs[0], tmp_path / "log")
    with monkeypatch.context() as patch:
        patch.setattr("mml_ros.log.folder.KEPT", 0)
        Recorder(run_robot(None)[1], log).close()
    fit = learn_from_logs([log, logs[1]])
    assert (steps(fit), fit.notes) == (
        STEPS,
        [f"{log} holds no single decisions, so it teaches nothing."],
    )
    run_robot(log)
    assert steps(learn_from_logs([log, logs[1]])) == 2 * STEPS


def test_a_learner_that_cannot_add_up_evidence_is_taught_as_the_robots_was(tmp_path):
    log, gate = run_robot(tmp_path / "log", learner="mml")
    live = gate.resources["gaze"].adviser._adviser.strategy()
    assert learn_from_logs([log], "mml").arbiters["gaze"].strategy().worth == live.worth


def test_further_modules_and_old_names_do_no_harm(logs, tmp_path):
    wider, _ = run_robot(
        tmp_path / "wider", {"z": {"renamed_from": "a"}, "b": {}, "c": {}, "d": {}}, paid="z"
    )
    fit = learn_from_logs([*logs[:2], wider])
    arbiter = fit.arbiters["gaze"]
    assert (sorted(arbiter.modules), favourite(arbiter)) == (["b", "c", "d", "z"], "z")
    assert (steps(fit), fit.notes) == (
        3 * STEPS,
        ["gaze: few runs had d, so nothing is learned of them."],
    )


def test_a_robot_that_lacks_modules_is_left_out_with_a_note(logs, tmp_path):
    other, _ = run_robot(tmp_path / "other", "bx", reward={"action": "/go"})
    fit = learn_from_logs([*logs[:2], other])
    assert steps(fit) == 2 * STEPS
    assert f"{other}: runs in which gaze lacked a, c are left out." in fit.notes
    assert "another kind of reward" in fit.notes[0]


def test_it_goes_on_from_a_strategy_that_fits(logs, tmp_path):
    learn_from_logs(logs[:1]).arbiters["gaze"].save(path := tmp_path / "strategy.json")
    arbiter = learn_from_logs(logs[1:2], strategy=path).arbiters["gaze"]
    assert sum(arbiter.grants.values()) == 2 * STEPS
    with pytest.raises(MmlError, match="is a strategy of 'default', not of 'mml'"):
        learn_from_logs(logs, "mml", path)
    Arbiter(["x"]).save(path)
    with pytest.raises(MmlError, match="knows none of the modules of gaze"):
        learn_from_logs(logs, strategy=path)


def test_what_cannot_teach_is_named(logs, tmp_path):
    with pytest.raises(MmlError, match=f"None of the {STEPS} logged steps has a reward"):
        learn_from_logs([run_robot(tmp_path / "unpaid", paid=None)[0]])
    with pytest.raises(MmlError, match=r"There is no log at .*missing"):
        learn_from_logs([logs[0], tmp_path / "missing"])


@pytest.mark.parametrize(
    ("whole", "damaged"),
    [(b"resources:", b"resources["), (b"topic: /a", b"topic  /a"), (b"topic: /r", b"topic  /r")],
)
def test_one_message_names_every_log_that_cannot_be_used(logs, tmp_path, whole, damaged):
    (file,) = shutil.copytree(logs[0], tmp_path / "damaged").glob("*.mcap")
    file.write_bytes(file.read_bytes().replace(whole, damaged))
    with pytest.raises(MmlError, match=r"damaged: its configuration .*\nThere is no log at"):
        learn_from_logs([logs[1], file.parent, tmp_path / "missing"])


def test_a_folder_of_logs_stands_for_all_of_them_and_names_stay_text(tmp_path, capsys):
    for seed in range(2):
        run_robot(tmp_path / f"logs/robot{seed}/log", task="work\x1b[2J", seed=seed)
    assert not run(["learn", str(tmp_path / "logs"), "--jobs", "1", "--out", str(tmp_path / "fit")])
    said = capsys.readouterr().out
    assert f"learned from {2 * STEPS} steps" in said
    assert "work\\x1b[2J" in said and "\x1b" not in said
    assert f"such as {tmp_path}/logs/robot0" in run(["report", str(tmp_path / "logs")])


def test_a_cluster_gives_the_same_strategies_as_one_process(logs, mml, tmp_path):
    run_robot(tmp_path / "two", resources=("gaze", "arm"))
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        done = mml("learn", "two", logs[0], "--cluster", cluster.scheduler_address, "--out", "fit")
    assert f"gaze: learned from {2 * STEPS} steps" in done.stdout, done.stderr
    for name, arbiter in learn_from_logs([logs[0], tmp_path / "two"]).arbiters.items():
        arbiter.save(tmp_path / "here.json")
        assert (tmp_path / f"fit/{name}.json").read_text() == (tmp_path / "here.json").read_text()
