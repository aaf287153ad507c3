from mml_core import icub
from mml_core.geometry import Lens
from mml_core.records import Kind, Odometry, ProtoObject, Tick
from task_policies.navigation_monitor import TIME_LIMIT, NavigationTask
from task_policies.reaching_monitor import ReachingTask
from task_policies.sensed_monitors import SensedNavigationMonitor, SensedReachingMonitor

START, LATER = Tick(0.0, True), Tick(0.5, False)
ROVER = Odometry(0.0, 0.0, 0.0)
SEAT, HAND = (0.75, 0.0, 0.9), (0.3, 0.0, 0.75)


def remembered(position, hue=0.0, age=0, kind=Kind.OBJECT):
    return ProtoObject(*position, kind, hue, 0.01, 0, 1, age, 0)


def looking_at(target):
    return icub.eye_camera(icub.fixate(target), Lens.with_view(160, 120, 50))


def test_the_rover_succeeds_when_memory_has_a_target_well_within_reach():
    monitor = SensedNavigationMonitor(NavigationTask(0.0, 0.33, 0.23), judges=True)
    not_yet = [remembered((0.32, 0, 0.1)), remembered((0.1, 0, 0.1), hue=120.0)]
    assert monitor.step(LATER, None, not_yet, ROVER) == (0.0, None)
    assert monitor.step(LATER, None, [remembered((0.25, 0, 0.1))], ROVER) == (1.0, "success")


def test_where_the_operator_judges_only_a_verdict_or_the_clock_ends_an_epoch():
    monitor = SensedNavigationMonitor(NavigationTask(0.0, 0.33, 0.23), judges=False)
    near = [remembered((0.1, 0, 0.1))]
    outcomes = [monitor.step(LATER, None, near, ROVER)[1] for _ in range(TIME_LIMIT)]
    assert outcomes == [None] * (TIME_LIMIT - 1) + ["time-out"]
    assert monitor.step(LATER, "success", [], ROVER) == (1.0, "success")
    assert monitor.step(LATER, "collision", near, ROVER) == (-1.0, "collision")


def reaching_monitor():
    monitor = SensedReachingMonitor(ReachingTask({0.0: 1.0}, (0.3,), 0.12), SEAT, judges=True)
    monitor.step(START, None, [], HAND, looking_at(SEAT))
    return monitor


def test_the_longer_an_object_was_unseen_the_nearer_the_palm_must_be():
    monitor, camera = reaching_monitor(), looking_at(SEAT)
    at_the_edge = (0.41, 0, 0.75)
    assert monitor.step(LATER, None, [remembered(at_the_edge, age=1)], HAND, camera)[1] is None
    assert monitor.step(LATER, None, [remembered(at_the_edge)], HAND, camera)[1] == "success"
    assert monitor.step(LATER, None, [remembered((0.3, 0, 0.7), age=10)], HAND, camera)[1] is None
    assert monitor.step(LATER, None, [remembered((0.3, 0, 0.7))], HAND, camera)[1] == "success"


def test_the_partner_is_where_the_face_was_last_seen():
    monitor, moved = reaching_monitor(), [remembered((0.75, 0.3, 0.9), -1.0, kind=Kind.PERSON)]
    outcomes = [monitor.step(LATER, None, moved, HAND, looking_at(SEAT))[1] for _ in range(4)]
    assert outcomes == [None, None, None, "bored"]
