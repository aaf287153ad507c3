import numpy as np
import pytest

from mml_core.records import Observation, Tick
from scene_memory.kalman_memory import KalmanMemory

TICK = Tick(0.0, False)


def watch(memory, sightings):
    for seen in sightings:
        (objects,) = memory.step(TICK, [[seen] if seen else []])
    return objects


def test_a_moving_thing_is_followed_while_unseen():
    track = [Observation(0.05 * step, 1 - 0.02 * step, 0, sigma=0.005) for step in range(15)]
    (thing,) = watch(KalmanMemory(20, 0.5, wander=0.001, speed=0.05), track + [None] * 6)
    assert (thing.vx, thing.vy) == pytest.approx((0.05, -0.02), abs=0.002)
    assert (thing.x, thing.y) == pytest.approx((1.0, 0.6), abs=0.01)


def test_sightings_of_a_still_thing_are_averaged():
    xs = np.random.default_rng(0).normal(1.0, 0.05, 25)
    sightings = [Observation(x, 0, 0, sigma=0.05, moving=0) for x in xs]
    (thing,) = watch(KalmanMemory(20, 0.5), sightings + [None] * 5)
    assert (thing.x, thing.sigma, thing.vx) == pytest.approx((xs.mean(), 0.01, 0))


def test_sigma_is_the_real_error_of_a_thing_that_wanders():
    rng = np.random.default_rng(1)
    errors = []
    for _ in range(300):
        path = rng.normal(0, 0.02, 14).cumsum()
        sightings = [Observation(x + rng.normal(0, 0.03), 0, 0, sigma=0.03) for x in path[:10]]
        (thing,) = watch(KalmanMemory(20, 1.0, 0.02, 0.0, 0.0), sightings + [None] * 4)
        errors.append((thing.x - path[-1]) / thing.sigma)
    assert np.std(errors) == pytest.approx(1, abs=0.12)
