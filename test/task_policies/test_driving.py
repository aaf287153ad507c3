import math

import numpy as np
import pytest

from mml_core.geometry import Lens
from mml_core.records import NO_HUE, SUCCESS, Drive, Observation, Odometry, ProtoObject, Tick
from task_policies.navigation import ModularDriving, NonModularDriving
from task_policies.navigation_monitor import COLLISION, TIME_OUT, NavigationMonitor, NavigationTask
from task_policies.navigation_planner import PATIENCE, PlannedDriving
from world_bridges.arena import driven, rover_camera

RED, GREEN = 0.0, 120.0
TASK = NavigationTask(RED, pickup_radius=0.33, collision_radius=0.23)
HOME = Odometry(0.0, 0.0, 0.0)
FIRST, LATER = Tick(0.0, True), Tick(0.5, False)
LOOKED, SILENT = [[], []], [None, None]


def ball(x, y, hue):
    return Observation(x, y, 0.1, hue=hue)


def known(x, y, hue, vx=0.0, vy=0.0, age=0):
    return ProtoObject(x, y, 0.1, 0, hue, 0.01, int(bool(vx or vy)), int(hue), age, 0, vx, vy)


def camera_at(pose, degrees=90):
    return rover_camera(pose, Lens.with_view(30, 30, degrees))


def judged(scene, *poses):
    monitor = NavigationMonitor(TASK)
    monitor.step(FIRST, scene, HOME)
    return [monitor.step(LATER, scene, pose) for pose in poses]


def test_a_graze_between_two_steps_is_a_collision():
    assert judged([ball(0.1, 0.22, GREEN)], Odometry(0.2, 0, 0)) == [(-1, COLLISION)]
    assert judged([ball(0.1, 0.24, GREEN)], Odometry(0.2, 0, 0)) == [(0, None)]


def test_a_collision_outweighs_a_pick_up():
    target, obstacle, there = ball(0.5, 0, RED), ball(0.4, 0, GREEN), Odometry(0.2, 0, 0)
    assert judged([target], there) == [(1, SUCCESS)]
    assert (
        judged([target, obstacle], there) == judged([obstacle, target], there) == [(-1, COLLISION)]
    )


def test_time_runs_out_at_step_400():
    assert judged([ball(1, 0, RED)], *[HOME] * 400)[-2:] == [(0, None), (0, TIME_OUT)]


def test_the_modular_state_follows_the_rovers_motion_and_takes_the_nearest_obstacle():
    policy = ModularDriving(TASK, np.random.default_rng(0))
    memory = [known(1, 0, RED), known(0, -2, GREEN), known(0, 0.6, 240.0, vx=0.1)]
    assert policy.states(memory, HOME, None) == [(4, 5, 0), (3, 7, 1)]
    assert policy.states(memory, Odometry(0, -1.5, -math.pi / 2), None) == [(7, 9, 0), (2, 5, 0)]
    assert policy.states([], HOME, None) == [(0, 0, 0)] * 2


def test_the_non_modular_state_is_the_columns_seen_now():
    policy = NonModularDriving([RED, GREEN], np.random.default_rng(0))
    camera = camera_at(HOME)
    x, y, _ = camera.on_plane(7, 12, 0.1)
    memory = [known(x, y, RED), known(1, 0, GREEN, age=1)]
    assert policy.states(memory, HOME, camera) == [(8, 0)]


def plan(memory_at, results_at, steps, view=90):
    """The planner's poses, commands and hints over an epoch."""
    planner, pose, log = PlannedDriving(TASK, [RED, GREEN]), HOME, []
    for step in range(steps):
        senses = memory_at(step), pose, camera_at(pose, view), results_at(step)
        drive, *hints = planner.step(LATER if step else FIRST, *senses, None)
        log.append((pose, drive, hints))
        pose = driven(pose, drive)
    return log


def test_the_planner_stands_still_while_nothing_looks():
    log = plan(lambda _: [], lambda _: SILENT, 10)
    assert {drive for _, drive, _ in log} == {Drive(0, 0)}
    assert log[-1][2] == [1, 0]


@pytest.mark.parametrize("period", [2, 4, 8, 16])
@pytest.mark.parametrize("view", [60, 90])
def test_the_search_covers_every_direction_on_the_spot_at_any_rhythm(period, view):
    log = plan(lambda _: [], lambda step: SILENT if step % period else LOOKED, 8 * period, view)
    headings = np.degrees([pose.heading for pose, _, _ in log[::period]])
    off_axis = (np.arange(360)[:, None] - headings + 180) % 360 - 180
    assert np.abs(off_axis).min(axis=1).max() <= view / 2 + 1e-3
    assert all(drive.speed == 0 for _, drive, _ in log)


@pytest.mark.parametrize(("look_at", "leaves_at"), [(2, 2), (99, PATIENCE)])
def test_it_asks_and_waits_for_a_look_along_the_way_but_not_for_ever(look_at, leaves_at):
    log = plan(lambda _: [known(2, 0, RED)], lambda s: LOOKED if s == look_at else SILENT, 8)
    assert log[0][2] == [0, 1]
    assert [drive.speed > 0 for _, drive, _ in log].index(True) == leaves_at


@pytest.mark.parametrize(("y", "vy"), [(0.0, 0.0), (0.4, -0.1), (-0.2, 0.05)])
def test_it_reaches_the_target_round_what_is_or_will_be_in_the_way(y, vy):
    def memory(step):
        return [known(1.8, 0, RED), known(0.8, y + vy * step, GREEN, vy=vy)]

    poses = [pose for pose, _, _ in plan(memory, lambda _: LOOKED, 20)]
    assert min(math.dist(pose[:2], (1.8, 0)) for pose in poses) < TASK.pickup_radius
    gaps = [math.dist(pose[:2], memory(step)[1][:2]) for step, pose in enumerate(poses)]
    assert min(gaps) > TASK.collision_radius


def test_it_searches_again_when_the_target_is_not_where_memory_says():
    log = plan(lambda step: [known(1, 0, RED, age=step)], lambda _: LOOKED, 14)
    assert [(drive.speed, hints) for _, drive, hints in log[-4:]] == [(0, [1, 0])] * 4


def test_no_still_obstacle_on_the_way_stops_it_or_is_hit():
    rng = np.random.default_rng(0)
    for _ in range(40):
        target = rng.uniform(1, 2) * np.exp(1j * rng.uniform(-3, 3))
        along = rng.uniform(0.35, abs(target) - 0.35) + 1j * rng.normal(0, 0.1)
        obstacle = along * target / abs(target)
        memory = [known(target.real, target.imag, RED), known(obstacle.real, obstacle.imag, GREEN)]
        log = plan(lambda _, memory=memory: memory, lambda _: LOOKED, 50)
        places = np.array([complex(*pose[:2]) for pose, _, _ in log])
        assert np.abs(places - target).min() < TASK.pickup_radius
        assert np.abs(places - obstacle).min() > TASK.collision_radius


def test_a_thing_reported_without_a_hue_is_not_driven_to_as_the_red_target():
    log = plan(lambda _: [known(1, 0, NO_HUE)], lambda _: LOOKED, 10)
    assert all(drive.speed == 0 for _, drive, _ in log)
