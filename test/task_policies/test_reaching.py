import numpy as np
import pytest

from mml_core import icub
from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_core.records import NO_HUE, Kind, Observation, ProtoObject, Tick
from task_policies.q_table import QTable, discretise, load_tables, save_tables
from task_policies.reaching import ProgrammedReaching, QLearningReaching
from task_policies.reaching_monitor import ReachingMonitor, ReachingTask

TICK = Tick(1.0, starts_epoch=False)
HUES = (0.0, 120.0, 240.0)
PARTNER, BALL, FAR = (0.75, 0.0, 0.85), (0.4, 0.0, 0.7), (0.0, 0.4, 0.7)
SCENE = [
    Observation(*BALL, hue=120.0),
    Observation(*FAR, hue=60.0),
    Observation(*PARTNER, Kind.PERSON),
]


def judge(gazes, hands, boredom_rate=0.25):
    monitor = ReachingMonitor(ReachingTask({120.0: 0.5}, (boredom_rate,), reach_radius=0.12))
    for number, (gaze, hand) in enumerate(zip([BALL, *gazes], [FAR, *hands], strict=True)):
        camera = icub.eye_camera(icub.fixate(gaze), Lens.with_view(160, 120, 55))
        reward, outcome = monitor.step(Tick(number / 2, number == 0), SCENE, hand, camera)
        if outcome:
            return number, outcome, reward
    return None


def test_a_touch_earns_the_base_reward_and_a_time_bonus():
    assert judge([PARTNER] * 5, [FAR] * 4 + [BALL]) == (5, "success", pytest.approx(0.5 + 20 / 25))


def test_the_partner_is_bored_once_boredom_exceeds_one_even_on_a_touch():
    assert judge([BALL] * 5, [FAR] * 4 + [BALL]) == (5, "bored", -1)


def test_a_look_ends_boredom_and_an_object_that_does_not_count_ends_nothing():
    assert judge([BALL, BALL, BALL, BALL, PARTNER] * 6, [FAR] * 30) == (25, "time-out", -1)


def remembered(hue, x):
    return ProtoObject(x, 0.0, 0.7, Kind.OBJECT, hue, 0.0, 0, int(hue), 0, 0)


def test_the_hand_moves_only_to_a_coloured_object_that_memory_holds():
    policy = ProgrammedReaching(HUES, np.random.default_rng(0))
    memory = [remembered(118.0, 0.4), remembered(NO_HUE, 0.2)]
    targets = {policy.step(TICK, memory, FAR, 0.0, None)[0] for _ in range(30)}
    assert targets == {None, (0.4, 0.0, 0.7)}


def test_q_learning_comes_to_pick_and_hint_at_the_rewarding_object():
    policy = QLearningReaching(HUES, np.random.default_rng(0))
    memory = [remembered(hue, 0.3 + hue / 1000) for hue in HUES]
    picks = []
    for _ in range(300):
        target, *hints = policy.step(TICK, memory, FAR, 0.0, None)
        picks.append(target == memory[2].position)
        policy.step(TICK, memory, FAR, 1.0 if picks[-1] else -1.0, "over")
    assert sum(picks[-50:]) == 50
    assert hints == [0, 0, 1]


def test_levels_follow_equation_4_8():
    assert [discretise(z, 0.1, 0.5, 5) for z in (0.0, 0.19, 0.21, 0.49, 9.0)] == [1, 1, 2, 4, 5]


def test_tables_survive_their_file_and_another_policys_are_refused(tmp_path):
    saved, loaded = QTable(2), QTable(2)
    saved.update((1, 2), 1, 1.0, None)
    save_tables(tmp_path / "policy.json", {"t": saved})
    load_tables(tmp_path / "policy.json", {"t": loaded})
    assert loaded.rows == {(1, 2): [0.0, 0.01]}
    for other in ({"u": QTable(2)}, {"t": QTable(3)}):
        with pytest.raises(MmlError, match="other"):
            load_tables(tmp_path / "policy.json", other)
