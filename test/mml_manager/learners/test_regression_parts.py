"""The regression's parts, each against a slow or exact way of getting the same."""

import itertools

import numpy as np
import pytest

from mml_manager.learners.base import Situation
from mml_manager.learners.staleness import terms
from mml_manager.learners.staleness.change import change_point
from mml_manager.learners.staleness.history import History
from mml_manager.learners.staleness.inputs import Inputs
from mml_manager.learners.staleness.observations import Noise, Observations, Timing
from mml_manager.learners.staleness.plan import Plan
from mml_manager.learners.staleness.pooling import Pool
from mml_manager.learners.staleness.selection import Prior, Selection
from mml_manager.learners.staleness.terms import Term


def history_of(grants, ends=()):
    history, inputs = History.empty(3), Inputs(3)
    for step, granted in enumerate(grants):
        situation = Situation(np.ones(3))
        history.append(inputs.levels(situation), granted, 0)
        inputs.advance(granted)
        history.steps[-1]["ended"] = history.steps[-1]["rewarded"] = step in ends
    return history


def test_whittles_index_has_its_closed_forms():
    ages = np.arange(1, 30)
    linear = terms.CURVES["staleness", 0].gains[ages] * terms.AGE_UNIT
    assert linear == pytest.approx(ages * (ages + 1) / 2)
    assert terms.CURVES["deadline", 7].gains[ages] == pytest.approx(7 * (ages >= 7))
    assert terms.CURVES["grant", 0].gains[ages] == pytest.approx(1)


def test_a_run_starts_again_and_no_order_crosses_the_end_of_an_episode():
    history = history_of([0, 0, 0, 0, 0, 1, 0, 1], ends=[2, 6])
    assert history.column(Term("order", 0, (0, 0))).tolist() == [0, 1, 0, 0, 1, 0, 0, 0]
    assert history.column(Term("order", 0, (0, 1))).tolist() == [0, 0, 0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize("timing", [Timing(), Timing(3), Timing(0, 4), Timing(0, 0, True)])
def test_residuals_go_back_to_the_steps_that_they_are_for(timing):
    rng, term = np.random.default_rng(0), Term("staleness", 6, (1,))
    history = history_of(rng.integers(3, size=60), ends=[9, 30, 41, 59])
    seen = Observations(history, np.arange(60), timing)
    values, column = rng.normal(size=len(seen.steps)), history.column(term)
    values -= values.mean()
    expected = seen.columns([term])[0] @ values * (timing.width or 1)
    assert seen.by_step(values) @ column[: 60 - timing.delay] == pytest.approx(expected)


def test_drift_under_white_noise_is_whitened():
    rng = np.random.default_rng(0)
    series = 0.2 * rng.normal(size=4000).cumsum() + rng.normal(size=4000)
    white = Noise.fitted(series - series.mean())[0].whiten(series - series.mean())
    assert abs(np.corrcoef(white[1:], white[:-1])[0, 1]) < 0.06
    assert Noise.fitted(rng.normal(size=4000))[0] == Noise()


def selection_of(columns, rewards, tail=0.0):
    both, count = np.vstack([columns, rewards]), len(columns)
    prior = Prior(np.full(count, -3.0), np.zeros(count), np.ones(count), np.zeros(count, bool))
    return Selection(both @ both.T, prior, 1.0, tail)


def test_selection_finds_the_most_probable_model_and_its_posterior():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(6, 80)) + rng.normal(size=80)
    rewards = columns[1] - 0.7 * columns[4] + rng.normal(size=80)

    def log_probability(chosen):
        covariance = np.eye(80) + columns[list(chosen)].T @ columns[list(chosen)]
        misfit = rewards @ np.linalg.solve(covariance, rewards) + np.linalg.slogdet(covariance)[1]
        return -misfit / 2 - 3 * sum(chosen)

    best = max(itertools.product([False, True], repeat=6), key=log_probability)
    selection, used = selection_of(columns, rewards), columns[list(best)]
    assert selection.chosen.tolist() == list(best)
    odds = log_probability((True, *best[1:])) - log_probability(best)
    assert selection.log_odds[0] == pytest.approx(odds, abs=1e-3)
    covariance = np.linalg.inv(used @ used.T + np.eye(2))
    assert selection.weights[list(best)] == pytest.approx(covariance @ used @ rewards)
    assert selection.deviation[list(best)] ** 2 == pytest.approx(covariance.diagonal())


def test_one_outlier_is_little_evidence():
    once, rewards = np.eye(1, 50), 6 * np.eye(1, 50)[0]
    assert selection_of(once, rewards).chosen.all()
    assert not selection_of(once, rewards, tail=5.0).chosen.any()


def test_a_change_is_placed_unless_a_new_term_explains_more():
    rng, offset = np.random.default_rng(0), np.ones((1, 500))
    steady = rng.normal(size=500)
    shifted = steady + 2 * (np.arange(500) >= 440)
    assert change_point(offset, steady, 1.0, 0.0) == 0
    assert change_point(offset, shifted - shifted.mean(), 1.0, 0.0) == pytest.approx(440, abs=10)
    assert change_point(offset, shifted - shifted.mean(), 1.0, 400.0) == 0


def test_a_pool_finds_each_curve_and_takes_a_module_that_it_has_not_seen_for_like_the_rest():
    rng, curves = np.random.default_rng(0), terms.FAMILIES["recharge"][1:]
    truth = 2 * np.eye(4)[[1, 1, 1, 3, 1, 1]]
    columns = rng.normal(size=(truth.size, 300)) * (np.arange(truth.size) < 20)[:, None]
    both = np.vstack([columns, truth.ravel() @ columns + rng.normal(size=300)])
    weights = Pool(both @ both.T, curves, 6, has_gains=False).weights.reshape(truth.shape)
    assert weights[:5] == pytest.approx(truth[:5], abs=0.2)
    assert weights[5].argmax() == 1
    assert 1 < weights[5].sum() < 2


def test_an_old_observation_raises_the_index_whatever_the_age_of_the_grant():
    levels = Inputs(2).levels(Situation(np.ones(2), context=np.array([1, 1 / 9])))
    index = Plan({Term("observation", 0, ()): terms.AGE_UNIT}, np.ones(2)).index(levels)
    assert index == pytest.approx([1, 45])
