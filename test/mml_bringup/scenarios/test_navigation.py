"""The navigation world was fitted to the thesis's baselines. No learner may change it."""

import pytest

from mml_bench.benches import _driving_policies, modularity, navigation
from mml_bench.experiment import Measured
from mml_bringup.direct import run_direct
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from task_policies.q_table import QTable

# By learner, policy and setting: each epoch's outcome, by its first letter, and its steps.
EPOCHS = {
    ("perfect", "thesis", "C"): "c248 c63 c153 c4 c7 c287 c3 s17 c19 c18",
    ("unconstrained", "thesis", "A"): "s3 c51 c96 s75 s157 s23 s1 s2 s165 s10",
    ("unconstrained", "non-modular", "B"): "s137 s11 c115 s335 c7 s22 s1 s55 s31 s74",
    ("random", "thesis", "D"): "t400 c50 s3 c122 c244 c27 t400 s132 s67 c231",
    ("round-robin", "thesis", "E"): "c3 c295 c210 c58 c5 c45 c8 c3 c286 s1",
    ("mml", "thesis", "C"): "c127 c220 c206 s203 c108 s1 t400 c227 c231 s5",
    ("round-robin", "default", "C"): "s14 s41 s8 s38 s23 s7 c6 s47 s22 s12",
}


def run(learner, policy="thesis", epochs=10, seed=1, options=None, **parameters):
    memory = "default" if policy == "default" else "thesis"
    choices = {"learner": learner, "policy": policy, "memory": memory, "parameters": parameters}
    return run_direct(
        Settings(
            scenario="navigation",
            epochs=epochs,
            seed=seed,
            learner_options=options or {},
            **choices,
        )
    )


def summary(learner, policy, setting):
    epochs = run(learner, policy, 25, setting=setting).epochs
    return " ".join(f"{epoch.outcome[0]}{epoch.steps}" for epoch in epochs[-10:])


@pytest.mark.parametrize("case", EPOCHS, ids="-".join)
def test_the_world_is_frozen(case):
    assert summary(*case) == EPOCHS[case]


def test_round_robin_holds_each_grant_for_the_modules_run_time():
    epoch = max(run("round-robin").epochs, key=lambda epoch: epoch.steps)
    rounds = epoch.steps / 18
    assert list(epoch.grants.values()) == pytest.approx([2 * rounds] * 3 + [4 * rounds] * 3, abs=4)
    assert rounds > 4


def test_useless_modules_take_the_cpu_and_tell_memory_nothing():
    only_them = {"schedule": list(range(6, 26))}
    result = run("fixed", "random", epochs=3, options=only_them, useless_modules=20)
    assert sum(epoch.grants["idle_20"] for epoch in result.epochs) > 0
    assert result.parts["memory"].objects == []


def test_the_thesis_policy_learns_to_drive():
    result = run("perfect", epochs=300, setting="B")
    assert result.percent(first=150) > run("perfect", "random", 100, setting="B").percent() + 15


def test_obstacles_are_worth_watching():
    def collisions(schedule):
        return run("fixed", "default", 200, options={"schedule": schedule}).percent("collision")

    assert collisions([0, 1, 2]) < 0.7 * collisions([0])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"setting": "F"}, "setting"),
        ({"half_width": 0.1}, "half_width"),
        ({"useless_modules": -1}, "useless_modules"),
        ({"policy": "non-modular"}, "unconstrained"),
        ({"policy": "planer"}, "thesis"),
    ],
)
def test_wrong_settings_are_named(arguments, named):
    with pytest.raises(MmlError, match=named):
        run("mml", **arguments)


def test_similarity_counts_speed_and_steering_apart_over_the_states_that_both_learned():
    def policy(best):
        table = QTable(9)
        table.values((9, 9, 0))
        for state, action in best.items():
            table.update(state, action, 1.0, None)
        return _driving_policies.best_actions({"target": table})

    slow_right, fast_ahead, fast_left = 1, 6, 8
    ours = policy({(1, 1, 0): slow_right, (2, 1, 0): fast_ahead, (3, 1, 0): slow_right})
    theirs = policy({(1, 1, 0): fast_left, (2, 1, 0): fast_left})
    assert _driving_policies.similarities(ours, theirs) == {
        "similarity_target_speed": 0.5,
        "similarity_target_steering": 0.25,
    }


@pytest.mark.parametrize("bench", [modularity, navigation])
def test_every_method_of_a_bench_runs(bench, monkeypatch):
    monkeypatch.setattr(bench, "EPOCHS", 3)
    monkeypatch.setattr("mml_bench.benches._navigation.FIRST_LATE", 1)
    monkeypatch.setattr(navigation, "FIRST_LATE", 1)
    experiment = bench.EXPERIMENT
    methods = [*experiment.methods, *experiment.other_methods]
    trials: dict[tuple[str, int], Measured] = {(m, 0): experiment.run(m, 0) for m in methods}
    for (method, _), trial in trials.items():
        values = {row.metric: row.value for row in trial.rows if row.method == method}
        assert values["success"] + values["collision"] + values["time-out"] == 100
    assert {method for _, method, _ in experiment.published} <= set(methods)
    assert len(experiment.sections(trials)) == bool(experiment.compare(trials))
