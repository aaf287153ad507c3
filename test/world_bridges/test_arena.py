import math
from itertools import combinations

import numpy as np
import pytest

from mml_core import topics
from mml_core.geometry import Lens
from mml_core.records import Drive, Odometry
from world_bridges.arena import Arena, ArenaSetup, Item, driven
from world_bridges.embedded.rover_world import EmbeddedRover

ITEMS = (Item(0.0, moves=False), Item(120.0, moves=True), Item(240.0, moves=False))
SETUP = ArenaSetup(Lens.with_view(64, 48, 90), 0.9, ITEMS, clearance=0.35, margin=0.3)


def test_eight_left_turns_close_a_circle_of_the_right_radius():
    poses = [Odometry(0.0, 0.0, 0.0)]
    for _ in range(8):
        poses.append(driven(poses[-1], Drive(0.4, math.pi / 2)))
    assert poses[4][:2] == pytest.approx((0, 2 * 0.4 / (math.pi / 2)), abs=1e-6)
    assert poses[8] == pytest.approx((0, 0, 0), abs=1e-6)


def test_an_epoch_does_not_depend_on_how_earlier_ones_were_driven():
    idle, busy = Arena(SETUP, 3), Arena(SETUP, 3)
    idle.reset(), busy.reset()
    for _ in range(9):
        busy.advance(Drive(0.4, 1.0))
    idle.reset(), busy.reset()
    assert idle.rover == busy.rover
    idle.advance(None), busy.advance(Drive(0.2, 0.0))
    assert idle.balls == busy.balls


def test_things_start_apart_and_stay_within_their_bounds():
    arena, rng = Arena(SETUP, 0), np.random.default_rng(0)
    farthest = 0.0
    for _ in range(30):
        arena.reset()
        start = arena.balls
        assert all(
            math.dist(a[:2], b[:2]) >= 0.35 for a, b in combinations([*start, arena.rover], 2)
        )
        for _ in range(60):
            arena.advance(Drive(0.4, rng.uniform(-1.5, 1.5)))
            farthest = max(farthest, abs(arena.rover.x), abs(arena.rover.y))
            assert np.abs([ball[:2] for ball in arena.balls]).max() <= 0.9
        assert [a != b for a, b in zip(start, arena.balls, strict=True)] == [False, True, False]
    assert 1.1 < farthest <= 1.2


def test_a_rover_that_overshot_the_fence_may_only_turn_or_come_back():
    arena = Arena(SETUP, 0)
    arena.rover = Odometry(1.5, 0.0, 0.0)
    assert arena.fenced(Drive(0.2, 1.0)) == Drive(0.0, 1.0)
    arena.rover = Odometry(1.5, 0.0, 3.0)
    assert arena.fenced(Drive(0.2, 0.0)) == Drive(0.2, 0.0)


def test_a_frame_that_is_read_late_shows_its_own_step():
    prompt, late = EmbeddedRover(Arena(SETUP, 1)), EmbeddedRover(Arena(SETUP, 1))
    prompt.reset(), late.reset()
    spin = {topics.DRIVE: Drive(0.0, math.pi / 2)}
    read_at_once = [prompt.step(spin)[topics.FRAME].pixels for _ in range(8)]
    frames = [late.step(spin)[topics.FRAME] for _ in range(8)]
    assert np.array_equal(read_at_once, [frame.pixels for frame in frames])
