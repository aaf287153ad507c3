import numpy as np

from world_bridges.embedded.omnidirectional import COLUMNS, ROWS, TOWER, OmnidirectionalWorld


def test_the_tower_shows_in_the_direction_of_the_goal():
    world, rng = OmnidirectionalWorld(0, textured=True), np.random.default_rng(0)
    poses = np.array([[*(world.goal - (50, 0)), heading] for heading in (0, -np.pi / 2)])
    top_rows = world.views(poses, rng).reshape(2, ROWS, COLUMNS)[:, 0]
    assert top_rows[0, 0] > TOWER - 15
    assert top_rows[1, COLUMNS // 4] > TOWER - 15


def test_a_collision_turns_the_robot_and_leaves_it_in_place():
    world, rng = OmnidirectionalWorld(0), np.random.default_rng(0)
    poses, actions = world.starts(2000, rng), rng.integers(12, size=2000)
    moved, collided, _ = world.move(poses, actions, rng)
    strides = np.hypot(*(moved - poses)[:, :2].T)
    assert collided.any() and (strides[collided] == 0).all()
    assert abs(strides[~collided].mean() - 15) < 0.2
    assert np.abs(np.degrees(moved[:, 2] - poses[:, 2]) - 30 * actions).max() < 15


def test_each_step_of_a_walk_starts_where_the_last_one_ended():
    walks = OmnidirectionalWorld(0).walk(500, np.random.default_rng(0), length=25)
    follows = (walks.next_views[:-1] == walks.views[1:]).all(axis=1)
    assert (follows == ((np.arange(1, 500) % 25 > 0) & ~walks.arrived[:-1])).all()
