import numpy as np
import pytest

from mml_core.errors import MmlError
from mml_core.records import Drive, Frame, Tick
from perception_modules.perceivers import Perceivers
from perception_modules.perceivers.collisions import CollisionLearner
from perception_modules.perceivers.reflex import Reflex

TICK, AHEAD, SWERVE = Tick(0, False), Drive(0.4, 0.0), 1.5


def view(colour=None):
    pixels = np.full((48, 64, 3), 170, dtype=np.uint8)
    if colour:
        pixels[28:40, 26:38] = colour
    return Frame(pixels.view)


def unreadable():
    raise AssertionError("the frame was read without the grant")


def test_without_the_grant_it_asks_waits_and_reads_nothing():
    reflex = Reflex("me", SWERVE, None)
    request, _, hint, drive = reflex.step(TICK, "other", Frame(unreadable), AHEAD, None)
    assert (request.activity, hint, drive) == (1, 1, None)
    assert reflex.step(TICK, "me", view(), AHEAD, None)[3] == AHEAD


def test_an_arc_becomes_a_turn_and_then_a_straight_move():
    reflex = Reflex("me", SWERVE, None)
    drives = [reflex.step(TICK, "me", view(), Drive(0.4, 1.0), None)[3] for _ in range(2)]
    assert drives == [Drive(0, 0.5), AHEAD]


def test_collisions_with_one_colour_teach_it_to_swerve_from_others(tmp_path):
    reflex = Reflex("me", SWERVE, CollisionLearner(), save_to=tmp_path / "p.json")
    for _ in range(3):
        for frame in (view(), view(), view((20, 220, 20))):
            assert reflex.step(TICK, "me", frame, AHEAD, None)[3] == AHEAD
        reflex.step(TICK, "me", view(), None, "collision")
    reflex.close()
    for taught in (reflex, Reflex("me", SWERVE, None, tmp_path / "p.json")):
        speed, turn_rate = taught.step(TICK, "me", view((220, 20, 20)), AHEAD, None)[3]
        assert (speed, abs(turn_rate)) == (0, SWERVE)
        assert taught.step(TICK, "me", view(), AHEAD, None)[3] == AHEAD


@pytest.mark.parametrize("learns", [True, False])
def test_only_while_it_learns_does_it_drive_on_after_a_circle_with_no_way_out(learns):
    reflex = Reflex("me", SWERVE, CollisionLearner() if learns else None)
    reflex.perceivers = Perceivers().fit(view().pixels.reshape(1, -1), [-1.0])
    speeds = [reflex.step(TICK, "me", view(), AHEAD, None)[3].speed for _ in range(11)]
    assert speeds == [0] * 9 + [AHEAD.speed * learns] * 2


def test_perceivers_of_another_camera_are_refused(tmp_path):
    Perceivers().fit(np.zeros((1, 30)), [0]).save(tmp_path / "p.json")
    reflex = Reflex("me", SWERVE, None, tmp_path / "p.json")
    with pytest.raises(MmlError, match="frames of another size"):
        reflex.step(TICK, "me", view(), AHEAD, None)
