import json

import numpy as np
import pytest
from sklearn import config_context
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from mml_core.errors import MmlError
from perception_modules.perceivers import PaperPerceivers, Perceivers
from world_bridges.embedded.omnidirectional import OmnidirectionalWorld

both = pytest.mark.parametrize("kind", [Perceivers, PaperPerceivers])

DIFFERENCES = {
    "check_estimators_unfitted": "raises a ValueError, as robots have no scikit-learn",
    "check_supervised_y_2d": "takes a column without scikit-learn's warning",
    "check_estimators_nan_inf": "predict ignores the values that it does not read",
}
VERSION_1 = {
    "format": "mml-perceivers",
    "version": 1,
    "features": 3,
    "perceivers": [{"pixels": [0, 2], "weights": [1.0, -1.0], "bias": 0.0}],
    "splits": [[0, 0]],
    "state_of_leaf": [0, 1],
    "values": [[0.0, -1.0], [-1.0, 0.0]],
}


@pytest.fixture(scope="module")
def walks():
    rng = np.random.default_rng(0)
    return [
        OmnidirectionalWorld(0, lighting=light).walk(n, rng)
        for light, n in ((1, 5000), (0.7, 1500))
    ]


@pytest.fixture(scope="module")
def avoider(walks):
    return Perceivers().fit(walks[0].views, -1.0 * walks[0].collided, walks[0].actions)


@both
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_follows_the_conventions_of_scikit_learn(kind):
    excused = dict(DIFFERENCES)
    if kind is PaperPerceivers:
        excused["check_regressors_train"] = "it divides only between distinct rewards"
    check_estimator(kind(), expected_failed_checks=excused)


def test_it_foresees_collisions_from_few_pixels_in_dimmer_light(avoider, walks):
    dim = walks[1]
    wrong = (avoider.predict(dim.views, dim.actions) < -0.5) != dim.collided
    assert wrong.mean() < 0.6 * dim.collided.mean()
    assert avoider.pixels_per_decision(dim.views) < 774 / 20


def test_a_decision_reads_only_the_pixels_on_its_path(avoider, walks):
    views = walks[1].views[:200]
    paths = avoider.tree_.pixels_of_leaves()
    blanked = np.full(views.shape, np.nan)
    for row, leaf in enumerate(avoider.tree_.leaves(views)):
        blanked[row, list(paths[leaf])] = views[row, list(paths[leaf])]
    assert (avoider.predict(blanked) == avoider.predict(views)).all()
    assert np.isfinite(blanked).sum(axis=1).mean() == avoider.pixels_per_decision(views)
    with pytest.raises(MmlError, match="NaN"):
        avoider.predict(blanked * np.nan)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e9)])
@pytest.mark.parametrize("choices", [1, 3])
def test_it_finds_one_faint_sensor_among_many_in_any_unit(unit, offset, choices):
    rng = np.random.default_rng(1)
    readings, actions = rng.normal(size=(2500, 150)), rng.integers(choices, size=2500)
    earned = 100 + 1.0 * ((readings[:, 17] > 0.3) == (actions == 0))
    readings[:, 17] *= 0.01
    readings = readings * unit + offset
    learned = Perceivers().fit(readings[:2000], earned[:2000], actions[:2000])
    assert learned.score(readings[2000:], earned[2000:], actions[2000:]) > 0.75


def test_brightness_is_kept_where_it_is_the_signal():
    readings = np.random.default_rng(2).integers(256, size=(1000, 5), dtype=np.uint8)
    earned = 1.0 * (readings[:, 1] > 128)
    assert Perceivers().fit(readings, earned).score(readings, earned) > 0.97


@both
def test_delayed_rewards_lead_along_a_corridor(kind):
    rng = np.random.default_rng(3)
    places, actions = rng.integers(5, size=3000), rng.integers(2, size=3000)
    following = (places + 2 * actions - 1).clip(0)
    before, after = (p[:, None] + rng.normal(0, 0.05, (3000, 3)) for p in (places, following))
    learned = kind().fit(before, following == 5, actions, after, following == 5)
    corridor = np.arange(5.0)[:, None] * np.ones(3)
    assert learned.act(corridor).tolist() == [1] * 5
    assert ((learned.predict(corridor) > 0.4) & (learned.predict(corridor) < 1.1)).all()


@both
def test_an_action_that_was_never_tried_is_never_the_best(kind):
    readings = np.random.default_rng(4).normal(size=(300, 2))
    actions = np.tile([1, 2], 150)
    assert 0 not in kind().fit(readings, np.full(300, -1.0), actions).act(readings)


def test_saved_perceivers_decide_the_same(avoider, walks, tmp_path):
    avoider.save(tmp_path / "p.json")
    views = walks[1].views
    assert (Perceivers.load(tmp_path / "p.json").predict(views) == avoider.predict(views)).all()


def test_a_version_1_file_opens(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(VERSION_1))
    assert Perceivers.load(tmp_path / "p.json").act([[2, 9, 1], [1, 9, 2]]).tolist() == [1, 0]


@pytest.mark.parametrize(
    "damage",
    [
        {"features": 2},
        {"columns": ["a"]},
        {"splits": [[1, 0]]},
        {"splits": [[0, 1]]},
        {"state_of_leaf": [0, 2]},
        {"state_of_leaf": []},
        {"values": [[0.0], [0.0, 1.0]]},
        {"values": [[0.0], [float("nan")]]},
        {"perceivers": [{"pixels": [0], "weights": [], "bias": 0}]},
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(VERSION_1 | damage))
    with pytest.raises(MmlError, match="damaged"):
        Perceivers.load(tmp_path / "p.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.zeros((4, 2, 2))}, "Reshape"),
        ({"X": [[np.nan]] * 4}, "X holds NaN"),
        ({"X": [["a"]] * 4}, "array of numbers"),
        ({"y": [0, 1]}, "y needs one value for each of 4"),
        ({"actions": [0, 1, -1, 0]}, "whole numbers"),
        ({"actions": [0, 1, 0.5, 0]}, "whole numbers"),
        ({"next_readings": np.zeros((3, 1))}, "next_readings has shape"),
        ({"ended": [0, 0, 0, 1]}, "only with next_readings"),
        ({"next_readings": np.zeros((4, 1)), "ended": [0, 0, np.nan, 1]}, "true and false"),
    ],
)
def test_wrong_data_is_named(change, message):
    with pytest.raises(MmlError, match=message):
        Perceivers().fit(**{"X": np.zeros((4, 1)), "y": np.zeros(4)} | change)


def few_samples():
    rng = np.random.default_rng(0)
    readings = rng.normal(size=(400, 4))
    return readings, 1.0 * (readings[:, 1] > 0), rng.integers(2, size=400)


def test_a_few_hundred_samples_teach_a_simple_rule_for_each_action():
    assert Perceivers().fit(*few_samples()).score(*few_samples()) > 0.85


@both
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_unit_of_reward_does_not_matter(kind, unit):
    readings, earned, _ = few_samples()
    assert kind().fit(readings, unit * earned).score(readings, unit * earned) > 0.9


def test_a_search_scores_each_fold_with_its_actions():
    readings, earned, actions = few_samples()
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(PaperPerceivers(), {"max_states": [1, 8]}, cv=2, error_score="raise")
        search.fit(readings, earned, actions=actions)
    assert search.best_params_ == {"max_states": 8} and search.best_score_ > 0.7


class Table:
    def __init__(self, values, columns):
        self.values, self.columns = values, list(columns)

    def __array__(self, dtype=None, copy=None):
        return self.values.astype(object)


def test_a_table_with_its_columns_in_another_order_is_refused(tmp_path):
    readings, earned, _ = few_samples()
    table, swapped = Table(readings, "abcd"), Table(readings[:, [1, 0, 2, 3]], "bacd")
    learned = Perceivers().fit(table, earned)
    learned.save(tmp_path / "p.json")
    assert learned.score(table, earned) == learned.score(readings, earned) > 0.95
    assert 1 <= learned.pixels_per_decision(table) < 4
    for use in (
        learned.predict,
        Perceivers.load(tmp_path / "p.json").act,
        lambda other: learned.partial_fit(other, earned),
        lambda other: Perceivers().fit(table, earned, next_readings=other),
    ):
        with pytest.raises(MmlError, match="is 'b', where 'a' is expected"):
            use(swapped)


def test_attention_given_as_text_is_refused():
    with pytest.raises(MmlError, match="True or False"):
        PaperPerceivers(attention="false").fit(*few_samples())
