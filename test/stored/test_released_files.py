"""Files that a release wrote. They must open in every later release, so never write them again."""

import base64
import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from mml_manager import Arbiter
from task_policies.q_table import QTable, load_tables

HERE = Path(__file__).parent


@pytest.mark.parametrize("folder", ["version-1/default", "version-1/mml", "version-2/default"])
def test_a_strategy_opens_whole(folder):
    path = HERE / folder / "strategy.json"
    stored, arbiter = json.loads(path.read_text()), Arbiter.load(path)
    assert (arbiter.modules, arbiter.grants) == (stored["modules"], stored["grants"])
    if stored["learner"] != "default":  # which has since got other units
        assert arbiter.strategy().worth == pytest.approx(stored["worth"])
    assert arbiter.grant({"human": 1}) == "human"


def test_a_version_3_strategy_keeps_its_evidence_and_its_tasks():
    path = HERE / "version-3/default/strategy.json"
    stored, arbiter = json.loads(path.read_text()), Arbiter.load(path)
    old, new, log = stored["state"], arbiter.strategy().state, arbiter.learner.regression.log
    assert new["priors"] == old["priors"]
    for number, task in enumerate(old["regression"]["tasks"]):
        own = log[(log.steps["task"] == number).nonzero()[0]]
        steps = own.steps.view("u1").reshape(-1, 14)
        content = zlib.decompress(base64.b64decode(task.pop("history")))
        assert content == steps[:, :-2].tobytes() + own.levels.tobytes()
        assert task.pop("steps") == arbiter.learner.tasks()[task["name"]]
        assert task.items() <= new["regression"]["tasks"][number].items()
    for before, after in zip(old["hazards"]["tasks"], new["hazards"]["tasks"], strict=True):
        for was, now in zip(before.pop("endings"), after.pop("endings"), strict=True):
            for name, values in was.items():
                corner = tuple(map(slice, np.shape(values)))
                assert np.array(now[name])[corner].tolist() == values
        assert before == after
    assert arbiter.strategy().worth == pytest.approx(stored["worth"])
    assert arbiter.wanted_shares("fetch")["ball"] > 0.3 > arbiter.wanted_shares("look")["ball"]


def test_a_version_4_strategy_keeps_its_evidence_and_its_tasks():
    path = HERE / "version-4/default/strategy.json"
    stored, arbiter = json.loads(path.read_text()), Arbiter.load(path)
    assert arbiter.strategy().state == stored["state"]
    assert arbiter.wanted_shares("fetch")["ball"] > 0.3 > arbiter.wanted_shares("look")["ball"]


def test_a_version_1_policy_opens_whole():
    path, table = HERE / "version-1/mml/policy.json", QTable(3)
    load_tables(path, {"reaching": table})
    stored = json.loads(path.read_text())["tables"]["reaching"]
    assert table.rows == {tuple(state): row for state, row in stored}


def test_a_version_1_bag_replays_from_the_strategy_in_it(mml):
    pytest.importorskip("rclpy", reason="needs ROS")
    replayed = mml("replay", HERE / "version-1/bag", "--out", "replayed")
    assert replayed.returncode == 0, replayed.stderr
    assert "Replayed 19 steps of reaching" in replayed.stdout
