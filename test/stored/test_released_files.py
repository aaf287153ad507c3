"""Files that a release wrote. They must open in every later release, so never write them again."""

import json
from pathlib import Path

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
    assert arbiter.strategy().state == stored["state"]
    assert arbiter.strategy().worth == pytest.approx(stored["worth"])
    assert arbiter.wanted_shares("fetch")["ball"] > 0.3 > arbiter.wanted_shares("look")["ball"]


def test_a_version_1_policy_opens_whole():
    path, table = HERE / "version-1/mml/policy.json", QTable(3)
    load_tables(path, {"reaching": table})
    stored = json.loads(path.read_text())["tables"]["reaching"]
    assert table.rows == {tuple(state): row for state, row in stored}


def test_a_version_1_bag_replays_from_the_strategy_in_it(mml):
    replayed = mml("replay", HERE / "version-1/bag", "--out", "replayed")
    assert replayed.returncode == 0, replayed.stderr
    assert "Replayed 19 steps of reaching" in replayed.stdout
