"""The rules of the default learner of format versions 1 and 2 become the present one's prior."""

import json
from pathlib import Path

import pytest

from mml_core.errors import MmlError
from mml_manager import Arbiter

HERE = Path(__file__).parent


def frozen_grants(arbiter, steps=200):
    arbiter.learner.frozen = True
    return [arbiter.grant(dict.fromkeys(arbiter.modules, 1)) for _ in range(steps)]


def with_rule(tmp_path, term, weight, horizon=512):
    stored = json.loads((HERE / "version-2/default/strategy.json").read_text())
    rule = {"term": term, "weight": weight, "evidence": 20, "anchor": weight, "support": 9}
    stored["state"]["rules"], stored["state"]["summary"]["horizon"] = [rule], horizon
    (path := tmp_path / "strategy.json").write_text(json.dumps(stored))
    return path


@pytest.mark.parametrize("version", [1, 2])
def test_the_partners_deadline_and_the_useless_modules_are_still_known(version, tmp_path):
    path = HERE / f"version-{version}/default/strategy.json"
    before = path.read_bytes()
    Arbiter.load(path).save(tmp_path / "again.json")
    for source in (path, tmp_path / "again.json"):
        grants = frozen_grants(Arbiter.load(source))[40:]
        assert all("human" in grants[step : step + 5] for step in range(len(grants) - 5))
        assert grants.count("red") > 2 * grants.count("explore")
    assert "Inherited, and not yet confirmed: human" in Arbiter.load(path).table()
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("term", "weight"),
    [
        ({"kind": "grant", "module": 4}, 1),
        ({"kind": "grant", "module": 4, "shape": ["fade", 2]}, 1),
        ({"kind": "grant", "module": 4, "factor": "activity"}, 1),
        ({"kind": "runs", "module": 4, "length": 3}, 3),
        ({"kind": "order", "order": [-3, 0, 4]}, 2),
        ({"kind": "neglect", "module": 4, "shape": ["step", 3]}, -2),
        ({"kind": "neglect", "module": 4, "shape": ["ramp", 8], "delay": [2, 2]}, -2),
    ],
)
def test_each_kind_of_rule_still_wins_its_module_turns(tmp_path, term, weight):
    assert frozen_grants(Arbiter.load(with_rule(tmp_path, term, weight))).count("explore") > 50


@pytest.mark.parametrize("horizon", [10, 512])
@pytest.mark.parametrize("change", [{"module": 99}, {"shape": 3}, {"shape": ["step", "x"]}])
def test_a_damaged_rule_is_refused(tmp_path, change, horizon):
    term = {"kind": "neglect", "module": 4, "shape": ["step", 3], **change}
    with pytest.raises(MmlError, match=r"strategy\.json"):
        Arbiter.load(with_rule(tmp_path, term, -1, horizon))
