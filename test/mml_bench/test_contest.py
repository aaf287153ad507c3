import numpy as np
import pytest

from mml_bench.benches._contest import epochs_to_reach, result_of, settings_of
from mml_bringup.direct import open_loop
from mml_bringup.scenarios import busy_table
from mml_bringup.settings import Settings
from mml_core import topics
from mml_manager import Learner
from mml_manager.learners.staleness.priors import HINT


@pytest.mark.parametrize("scenario", ["crowded", "busy", "crowded-navigation"])
def test_default_soon_beats_round_robin(scenario):
    plain, ours = (result_of(method, scenario, 1, 60) for method in ("round-robin", "default"))
    assert ours.percent(first=20) > plain.percent(first=20) + 15


def test_experts_are_told_what_counts_and_never_bore_a_partner():
    options = settings_of("whittle", "busy", 0, 1).learner_options
    assert np.count_nonzero(options["stakes"]) == 4
    assert options["deadlines"][-2:] == [13, 6]
    assert result_of("whittle", "busy", 0, 20).percent("bored") == 0


def test_the_policy_finds_out_which_objects_count():
    chances = result_of("sprague-ballard", "busy", 2, 60).parts["policy"].belief.chances()
    assert {list(busy_table.BUSY_HUES)[n] for n in chances.argsort()[-2:]} == {"lime", "blue"}


@pytest.mark.parametrize(("look_again", "asks"), [(True, True), (False, False)])
def test_a_hinted_tracker_asks_to_look_back_at_its_object(look_again, asks):
    wall = {"useless_modules": 1, "useless_chance": 1, "look_again": look_again}
    away = {"learner": "fixed", "learner_options": {"schedule": [6]}}
    with open_loop(Settings(scenario="reaching", parameters=wall, seed=1, **away)) as loop:
        loop.step()
        first_seen = [loop[topics.request_of(name)].target for name in ("red", "green", "blue")]
        loop.step()
        loop.step()
        wanted = [loop[topics.request_of(name)].target for name in ("red", "green", "blue")]
    assert all(first_seen)
    assert any(a == b for a, b in zip(first_seen, wanted, strict=True)) == asks


def test_lifelong_setups_take_turns(monkeypatch):
    monkeypatch.setattr(busy_table, "EPOCHS_PER_SETUP", 2)
    parts = [result_of("round-robin", "lifelong", 0, epochs).parts for epochs in (1, 3, 5, 7)]
    tasks = [each["monitor"].task for each in parts]
    tables = [each["world"].world.scene.setup for each in parts]
    for first, second, third, again in (tasks, tables):
        assert first == again != second != third != first


def test_learning_time_is_when_the_smoothed_curve_reaches_the_level():
    curve = np.repeat([0.0, 100.0], 50)
    assert epochs_to_reach(curve, 49) == 50
    assert epochs_to_reach(curve, 101) == 100


def test_misleading_hints_reach_the_arbiter_as_hints_for_useless_modules():
    arbiter = result_of("default-misled", "crowded", 0, 2).parts["arbiter"].arbiter
    hinted = arbiter.learner.priors.sums[HINT].nonzero()[0]
    assert [arbiter.modules[module] for module in hinted] == ["idle_18", "idle_19", "idle_20"]


def test_a_restarted_arbiter_is_loaded_from_its_file():
    result = result_of("default-restarted", "crowded", 0, 16)
    arbiter = result.parts["arbiter"].part.arbiter
    resource = result.parts["arbiter"].part.gate.resources["gaze"]
    assert len(resource.waits.served) > 20  # so no round of first turns follows a restart
    assert sum(arbiter.grants.values()) == sum(sum(e.grants.values()) for e in result.epochs)


def test_the_hinted_peer_is_blind_to_reward_and_has_the_wait_bound():
    arbiter = result_of("hinted-round-robin", "crowded", 0, 2).parts["arbiter"].arbiter
    assert type(arbiter.learner).reward is Learner.reward
    assert arbiter.max_wait_factor == 4
