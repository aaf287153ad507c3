import json
from pathlib import Path

import pytest

from mml_analysis.tables import read_table
from mml_bringup import runners
from mml_bringup.direct import run_direct
from mml_bringup.recording import recorded_settings
from mml_bringup.runs import prepare
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.yaml_files import load_yaml
from mml_manager import Arbiter
from mml_replay import session
from mml_replay.offline import OfflineFit
from mml_replay.recorded_run import RecordedRun
from mml_ros.bags.writer import BagWriter
from world_bridges.bag.reader import Bag
from world_bridges.bag.recorder import NOTES


def record(folder, scenario, epochs=4, **options):
    runners.run(
        prepare(scenario, out=folder, epochs=epochs, seed=3, record=True, **options), "direct"
    )
    return folder


def replayed(path, **changes):
    with Bag(path) as bag, recorded_settings(bag) as settings:
        run = RecordedRun(bag, settings.model_copy(update=changes))
        return run, list(run.moments())


def messages_in(path):
    """By size, since the padding between CDR fields may hold anything."""
    with Bag(path) as bag:
        return [(stream, time, len(data)) for stream, time, data in bag.messages()]


@pytest.fixture(scope="module")
def reaching(tmp_path_factory):
    return record(tmp_path_factory.mktemp("reaching"), "reaching")


@pytest.fixture(scope="module")
def navigation(tmp_path_factory):
    return record(tmp_path_factory.mktemp("navigation"), "navigation")


@pytest.mark.parametrize("scenario", ["reaching", "navigation"])
def test_replay_reproduces_grants_and_memory_exactly(scenario, request):
    folder = request.getfixturevalue(scenario)
    run, moments = replayed(folder / "bag/bag_0.mcap")
    epochs = read_table(folder / "epochs.csv")[1:]
    assert len(moments) == sum(int(row[3]) + 1 for row in epochs)
    assert [moment.outcome for moment in moments if moment.outcome] == [row[1] for row in epochs]
    assert any(moment.memory for moment in moments)
    assert run.differences == {"grant": 0, "memory": 0}


def test_a_replay_that_differs_says_so_and_keeps_to_the_recording(navigation):
    run, moments = replayed(navigation, learner="random")
    assert run.differences["grant"] > 0
    assert run.differences["memory"] == 0
    assert "the grant differs" in run.verdict()
    assert [m.granted for m in moments] == [m.granted for m in replayed(navigation)[1]]
    assert replayed(navigation, memory="thesis")[0].differences["memory"] > 0


@pytest.mark.parametrize("runner", ["ros", "processes"])
def test_ros_nodes_record_what_direct_calls_record(runner, reaching, tmp_path, mml):
    mml("run", "reaching", "--out=.", "--epochs=4", "--seed=3", "--record", f"--runner={runner}")
    assert messages_in(tmp_path) == messages_in(reaching)
    assert replayed(tmp_path)[0].differences == {"grant": 0, "memory": 0}


def test_the_bag_carries_the_strategy_that_the_run_began_with(tmp_path):
    run_direct(prepare("reaching", out=tmp_path / "first", epochs=5, learner="mml"))
    strategy = tmp_path / "first/strategy.json"
    strategy.write_text(strategy.read_text(), encoding="utf-16")  # as PowerShell would copy it
    record(tmp_path / "second", "reaching", strategy=strategy)
    strategy.unlink()
    assert replayed(tmp_path / "second")[0].differences == {"grant": 0, "memory": 0}
    assert str(tmp_path).encode() not in (tmp_path / "second/bag/bag_0.mcap").read_bytes()


def test_a_bag_cannot_choose_files_or_start_a_world(tmp_path):
    stored = {"scenario": "reaching", "world": "gazebo", "out": "x", "strategy": "y"}
    BagWriter(tmp_path / "bag", {NOTES: {"version": "1", "settings": json.dumps(stored)}}).close()
    with Bag(tmp_path) as bag, recorded_settings(bag) as settings:
        assert (settings.out, settings.strategy) == (None, None)
        assert list(RecordedRun(bag, settings).moments()) == []


@pytest.mark.parametrize(
    ("notes", "said"),
    [
        ({"version": "2"}, "later release"),
        ({"version": "1", "settings": "[]"}, "damaged"),
        ({"version": "1", "settings": '{"scenario": "os"}'}, "Unknown scenario"),
    ],
)
def test_unusable_settings_in_a_bag_are_refused(tmp_path, notes, said):
    BagWriter(tmp_path / "bag", {NOTES: notes}).close()
    with pytest.raises(MmlError, match=said):
        replayed(tmp_path)


def test_the_command_writes_the_report_and_its_tables(mml, reaching, tmp_path):
    done = mml("replay", reaching, "--out", "out")
    assert "every grant and memory is as recorded" in done.stdout
    assert "Waits and starvation" in (tmp_path / "out/report.html").read_text()
    header, *epochs = read_table(reaching / "epochs.csv")
    granted = {row[1]: int(row[3]) for row in read_table(tmp_path / "out/waits.csv")[1:]}
    assert granted == {
        name: sum(int(row[column]) for row in epochs)
        for column, name in list(enumerate(header))[4:]
    }


def test_what_if_gives_no_figure_where_the_grants_moved_the_camera(reaching, tmp_path):
    with pytest.raises(MmlError, match=r"not sound.*moved the camera"):
        session.compare(reaching, tmp_path / "out", None, None, [], ["random"], [])
    assert not (tmp_path / "out").exists()


def test_what_if_on_a_rover_scores_perception_and_not_success(navigation, tmp_path, capsys):
    session.compare(navigation, tmp_path, None, None, [], ["round-robin", "random"], [])
    header, *rows = read_table(tmp_path / "whatif.csv")
    assert [row[0] for row in rows] == ["round-robin", "random"]
    assert all(0 <= float(row[1]) < 1 for row in rows)
    assert float(rows[0][1]) > 0
    assert "success" not in header
    assert "Success is not given" in capsys.readouterr().out


def test_offline_learning_is_told_the_recorded_decisions(reaching, navigation):
    fit = OfflineFit("mml")
    with Bag(reaching) as bag:
        fit.learn_from(bag)
        fit.learn_from(bag)
    live = json.loads((reaching / "strategy.json").read_text())
    assert fit.arbiter.grants == {name: 2 * count for name, count in live["grants"].items()}
    assert fit.epochs == 8
    assert fit.arbiter.strategy().state != Arbiter(fit.arbiter.modules, "mml").strategy().state
    with Bag(navigation) as bag, pytest.raises(MmlError, match="other modules"):
        fit.learn_from(bag)


def test_a_run_starts_from_what_was_learned_offline(mml, reaching, tmp_path):
    assert "in 4 epochs" in mml("learn", reaching, "--out", "fit").stdout
    strategy = tmp_path / "fit/strategy.json"
    recorded = sum(json.loads(strategy.read_text())["grants"].values())
    result = run_direct(prepare("reaching", out=tmp_path / "live", epochs=1, strategy=strategy))
    assert sum(result.parts["arbiter"].arbiter.grants.values()) == recorded + result.epochs[0].steps


def test_a_robots_recording_replays_without_the_robot(navigation):
    robot = load_yaml(shared_file("config/base.yaml"))
    run, moments = replayed(navigation, world="base", robot=robot)
    assert moments
    assert run.differences == {"grant": 0, "memory": 0}


def test_offline_learning_goes_on_from_a_strategy_with_its_own_learner(reaching):
    fit = OfflineFit(strategy=Path(__file__).parents[1] / "stored/version-1/mml/strategy.json")
    with Bag(reaching) as bag:
        fit.learn_from(bag)
    assert fit.arbiter.learner_name == "mml"
