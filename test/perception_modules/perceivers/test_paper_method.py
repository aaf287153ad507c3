import numpy as np
import pytest

from perception_modules.perceivers import PaperPerceivers
from perception_modules.perceivers.discriminant import Components, discriminate
from perception_modules.perceivers.divide import coalesce, division
from perception_modules.perceivers.planning import Experience, plan


def rewards(*groups):
    return np.concatenate([np.full(count, value, dtype=float) for value, count in groups])


@pytest.mark.parametrize(
    ("given", "divides"),
    [
        (rewards((-1, 10), (0, 90)), True),
        (rewards((-1, 9), (0, 90)), False),  # Kd
        (rewards((-1, 15), (0, 985)), False),  # Kc
        (rewards((0, 100)), False),
        (np.repeat(np.linspace(0, 1, 19), 20), False),  # no gap of two sparse bins
    ],
)
def test_a_state_divides_only_under_all_four_conditions(given, divides):
    assert (division(given, 0.02) is not None) == divides


def test_the_threshold_is_the_middle_of_the_longest_gap():
    found = division(rewards((0, 30), (0.22, 30), (1, 20)), 0.02)
    assert found == (pytest.approx(0.6), 20)


def test_incremental_growth_divides_on_fewer_samples():
    few = rewards((-1, 3), (0, 20))
    assert division(few, 0.02, eager=True)
    assert not division(few, 0.02)
    assert not division(rewards((-1, 3), (0, 200)), 0.02, eager=True)


def test_coalescing_does_not_chain_unlike_states_together():
    means = np.array([[0, 0], [0.15, 0], [0.3, 0], [0, -1], [0.1, 0.1]])
    assert coalesce(means, 0.2).tolist() == [0, 0, 1, 2, 0]


def test_attention_keeps_only_the_pixels_that_tell_the_classes_apart():
    low, high = np.random.default_rng(0).normal(size=(2, 200, 30))
    high[:, 7] += 12
    components = Components.of(np.concatenate([low, high]), 0.8)
    assert discriminate(low, high, components, attention=True).pixels.tolist() == [7]
    assert len(discriminate(low, high, components, attention=False).pixels) == 30


def two_walls(count=2000):
    """Action 0 hits a wall that sensor 0 shows, and action 1 one that sensor 1 shows."""
    rng = np.random.default_rng(0)
    walls = rng.random((count, 2)) < 0.4
    actions = rng.integers(2, size=count)
    readings = 10 * walls + rng.normal(0, 0.3, walls.shape)
    return readings, -1.0 * walls[np.arange(count), actions], actions


def test_a_perceiver_is_reused_on_both_sides_of_another():
    learned = PaperPerceivers().fit(*two_walls())
    assert (len(learned.tree_.perceivers), learned.tree_.leaf_count) == (2, 4)
    assert learned.score(*two_walls()) == 1


def test_states_with_the_same_rewards_become_one():
    readings = np.repeat([0.0, 1.0, 2.0], [300, 100, 50])[:, None]
    learned = PaperPerceivers().fit(readings, -1.0 * (readings == 1))
    assert len(learned.values_) == 2 < learned.tree_.leaf_count


def test_incremental_growth_keeps_its_perceivers():
    readings, earned, actions = two_walls()
    learned = PaperPerceivers().partial_fit(readings[:30], earned[:30], actions[:30])
    early = list(learned.tree_.splits)
    learned.partial_fit(readings[30:], earned[30:], actions[30:])
    assert early and learned.tree_.splits[: len(early)] == early
    assert learned.score(readings, earned, actions) > 0.95


def test_planning_discounts_by_the_counted_transition_probabilities():
    # From state 0 the one action leads to state 1 half the time. From 1 it ends, with reward 1.
    states, following = np.array([0, 0, 1]), np.array([0, 1, 0])
    ended = np.array([False, False, True])
    steps = Experience(None, np.zeros(3, int), 1.0 * ended, None, ended)
    values, _ = plan(states, following, steps, (2, 1), 0.9)
    assert values.ravel() == pytest.approx([0.45 / 0.55, 1], abs=1e-4)
