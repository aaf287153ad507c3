import json
import sys
import time

import psutil
import pytest
from distributed import LocalCluster

from mml_analysis.tables import read_table
from mml_bench import benches, benching
from mml_bench.benches._methods import settings_for
from mml_bench.benches.sequence import epochs_to_learn
from mml_bringup import cli
from mml_core.errors import MmlError

QUICK = ("bench", "sequence", "--methods", "mml-tuned,best-fixed")


def test_jobs_a_cluster_and_a_resumed_bench_give_the_same_results(mml, tmp_path):
    assert mml(*QUICK, "--seeds", "0:2", "--jobs", 2, "--out", "jobs").returncode == 0
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        mml(*QUICK, "--seeds", "0:1", "--cluster", cluster.scheduler_address, "--out", "resumed")
    resumed = mml(*QUICK, "--seeds", "0:2", "--jobs", 1, "--out", "resumed")
    assert "Resuming: 2 of 4" in resumed.stdout
    header, *rows = read_table(tmp_path / "resumed/results.csv")
    assert [header, *rows] == read_table(tmp_path / "jobs/results.csv")
    assert header == ["bench", "method", "seed", "metric", "value"]
    assert ["sequence-4", "best-fixed", "1", "success", "100.0"] in rows
    trial = next((tmp_path / "jobs/trials").iterdir())
    trial.write_text(json.dumps({**json.loads(trial.read_text()), "code": "older"}))
    with pytest.raises(MmlError, match="other code"):
        benching.bench_folder(tmp_path / "jobs", "sequence")
    assert "±" in (tmp_path / "resumed/report.html").read_text()


def test_every_bench_loads_and_an_unknown_method_is_named():
    assert set(benches.THESIS) < {name for name, _, _ in benching.plan(benches.names(), None, None)}
    with pytest.raises(MmlError, match="Did you mean 'random'"):
        benching.plan(["reaching"], ["randon"], None)


def test_a_folder_that_no_bench_made_is_left_alone(tmp_path):
    (tmp_path / "trials").mkdir()
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(MmlError, match="not empty"):
        benching.bench_folder(tmp_path, "sequence")


def test_a_goal_is_learned_at_the_start_of_the_first_good_streak():
    assert epochs_to_learn([False] * 30 + [True] * 30) == 28
    assert epochs_to_learn([True, False] * 30) == 60


def test_a_search_stores_its_command_with_what_it_found(mml, tmp_path):
    options = ["--policy", "thesis", "--candidates", "3", "--seeds", "1", "--epochs", "6"]
    mml("search", "reaching", "best-fixed", *options, "--jobs", 1, "--out", "found.json")
    found = json.loads((tmp_path / "found.json").read_text())
    assert found["command"].split() == ["mml", "search", "reaching", "best-fixed", *options]
    assert set(found["options"]["schedule"]) <= set(range(6))


@pytest.mark.parametrize(
    "arguments", [["bench", "reaching"], ["search", "reaching", "mml-tuned", "--out=found.json"]]
)
def test_no_worker_outlives_a_command_that_is_killed(tmp_path, arguments):
    command = [sys.executable, "-m", "mml_bringup.cli", *arguments, "--jobs=2"]
    run, deadline = psutil.Popen(command, cwd=tmp_path), time.monotonic() + 120
    while sum("LokyProcess" in " ".join(child.cmdline()) for child in run.children()) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    children = run.children(recursive=True)
    while max(child.cpu_times().user for child in children) < 1:
        time.sleep(0.1)
    run.kill()
    run.wait()
    left = psutil.wait_procs(children, timeout=30)[1]
    left = [child for child in left if child.status() != psutil.STATUS_ZOMBIE]
    for child in left:
        child.kill()
    assert not left


def test_a_search_writes_under_the_current_folder_where_benches_find_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mml_bench.search.search", lambda *_: {"schedule": [1, 0]})
    assert not cli.run(["search", "lifelong", "best-fixed", "--jobs=1"])
    assert (tmp_path / "searched/lifelong.default.best-fixed.json").is_file()
    found = settings_for("best-fixed", "lifelong", "default", seed=0)
    assert found.learner_options == {"schedule": [1, 0]}
    assert "never overwritten" in cli.run(["search", "reaching", "best-fixed"])
