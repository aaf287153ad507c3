"""The contest between arbiters: its methods, its metrics, and the bench for any one scenario."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mml_analysis.results import Row
from mml_bench.benches._handicaps import run_misled, run_restarted
from mml_bench.benches._hinted import HintedRoundRobin
from mml_bench.benches._methods import EARLY_EPOCHS, parse_method, settings_for, success_curve
from mml_bench.experiment import ALL_SEEDS, Experiment, Measured, Trials, rows_of
from mml_bringup.direct import RunResult, run_direct
from mml_bringup.scenarios import describe
from mml_bringup.settings import Settings
from mml_core.plugins import reference_to
from mml_core.records import STEP_SECONDS, SUCCESS
from mml_manager.learners import LEARNERS
from mml_manager.waits import DEFAULT_FACTOR

HINTED = "hinted-round-robin"
PEERS = ("round-robin", HINTED, "cyclic", "mml", "mml-tuned")
PPOS = ("ppo", "ppo-quick")
INDEX_EXPERTS = ("sprague-ballard", "whittle")
LEARNING = ("mml", "mml-tuned", "default")
# What learns nothing needs no more than an early and a late window. PPO gets longer to learn.
EPOCHS, STEADY_EPOCHS, PPO_EPOCHS, LATE_EPOCHS = 300, 150, 600, 100
CURVE_WIDTH, SMOOTHING = 20, 10
ABLATIONS: dict[str, dict[str, Any]] = {
    "default-no-hints": {"learner_options": {"use_hints": False}},
    "default-no-context": {"learner_options": {"use_context": False}},
    "default-reward-only": {"learner_options": {"use_hints": False, "use_context": False}},
    "default-no-library": {"learner_options": {"use_library": False}},
    "default-no-looking-again": {"parameters": {"look_again": False}},
    "default-unbounded": {"learner_options": {"max_wait_factor": None}},
}
# For each, the method whose settings it has, and how it is run.
HANDICAPS = {
    "default-misled": ("default", run_misled),
    "default-restarted": ("default", run_restarted),
    "default-reward-only-restarted": ("default-reward-only", run_restarted),
}
PARTNER_STAKE = (
    0.01  # its deadline serves a partner; the rest of the gaze is better spent elsewhere
)


def _expert_options(settings: Settings) -> dict[str, Any]:
    """An expert is told which modules matter, and how long each partner can be ignored."""
    scenario = describe(settings)
    names = scenario.module_names
    task: Any = getattr(scenario.monitor.build(), "task", None)
    partners = [name for name in names if name.startswith("human")]
    rates = dict(zip(partners, getattr(task, "boredom_rates", ()), strict=True))
    return {
        "stakes": [
            PARTNER_STAKE if name in rates else float(name in scenario.useful) for name in names
        ],
        "deadlines": [math.floor(1 / rates[name]) + 1 if name in rates else 0 for name in names],
    }


def settings_of(method: str, scenario: str, seed: int, epochs: int) -> Settings:
    changes = {"learner": "default", **ABLATIONS[method]} if method in ABLATIONS else {}
    if method == HINTED:
        bounded = {"max_wait_factor": DEFAULT_FACTOR}
        changes = {"learner": reference_to(HintedRoundRobin), "learner_options": bounded}
    settings = settings_for(method, scenario, "default", seed, epochs=epochs, **changes)
    if method in INDEX_EXPERTS:
        return settings.model_copy(update={"learner_options": _expert_options(settings)})
    if method == "cyclic":
        everyone = {"schedule": list(range(len(describe(settings).modules)))}
        return settings.model_copy(update={"learner": "fixed", "learner_options": everyone})
    return settings


def result_of(method: str, scenario: str, seed: int, epochs: int) -> RunResult:
    if method in PPOS:
        from mml_bench.benches._ppo import train

        return train(method, scenario, seed, epochs)
    method, run = HANDICAPS.get(method, (method, run_direct))
    return run(settings_of(method, scenario, seed, epochs))


def _run(bench: str, scenario: str, method: str, seed: int) -> Measured:
    learner = parse_method(method)[0]
    # The hinted peer learns nothing, but the policy does, so it is judged on default's epochs.
    learns = learner in (*LEARNING, *ABLATIONS, *HANDICAPS, HINTED) or LEARNERS.is_outside(learner)
    epochs = PPO_EPOCHS if method in PPOS else EPOCHS if learns else STEADY_EPOCHS
    result = result_of(method, scenario, seed, epochs)
    metrics = {
        "success": result.percent(first=epochs - LATE_EPOCHS),
        "early_success": result.percent(stop=EARLY_EPOCHS),
        **success_curve(RunResult(result.epochs[:EPOCHS], {}), CURVE_WIDTH),
    }
    details = {
        "successes": "".join("01"[epoch.outcome == SUCCESS] for epoch in result.epochs),
        "steps": [epoch.steps for epoch in result.epochs[:EPOCHS]],
    }
    return Measured(rows_of(bench, method, seed, metrics), details)


def _mean_curves(trials: Trials) -> dict[str, Any]:
    """For each method, the percentage of seeds that succeed in each epoch."""
    runs: dict[str, list[list[int]]] = {}
    for (method, _), trial in trials.items():
        runs.setdefault(method, []).append(list(map(int, trial.details["successes"])))
    return {method: 100 * np.mean(successes, axis=0) for method, successes in runs.items()}


def epochs_to_reach(curve: Any, level: float) -> int:
    """The middle of the first window whose mean is at the level, or else all of the epochs."""
    reached = np.convolve(curve, np.ones(SMOOTHING) / SMOOTHING, "valid") >= level
    return int(reached.argmax()) + SMOOTHING // 2 if reached.any() else len(curve)


def _compare(bench: str, ceiling: str, trials: Trials) -> list[Row]:
    rows = []
    late = {key: trial.rows[0].value for key, trial in trials.items()}
    for (method, seed), success in late.items():
        if method != ceiling and (ceiling, seed) in late:
            rows += rows_of(bench, method, seed, {"shortfall": late[ceiling, seed] - success})
    curves = _mean_curves(trials)
    if {"default", "round-robin"} <= curves.keys():
        start, ours = curves["round-robin"], curves["default"]
        level = 0.25 * start.mean() + 0.75 * ours[-LATE_EPOCHS:].mean()
        for method in curves.keys() & {*LEARNING, *ABLATIONS, *PPOS}:
            learned = {"epochs_to_learn": epochs_to_reach(curves[method], level)}
            rows += rows_of(bench, method, ALL_SEEDS, learned)
        behind = ((ours[: len(start)] - start).cumsum() <= 0).nonzero()[0]
        epochs = behind[-1] + 2 if len(behind) else 1
        steps = [sum(t.details["steps"][:epochs]) for (m, _), t in trials.items() if m == "default"]
        minutes = {"minutes_to_lead": float(np.mean(steps)) * STEP_SECONDS / 60}
        rows += rows_of(bench, "default", ALL_SEEDS, minutes)
    return sorted(rows, key=lambda row: row.metric)


def contest(bench: str, scenario: str, ceiling: str, ablations: Sequence[str] = ()) -> Experiment:
    return Experiment(
        about=f"Scenario {scenario} with the default policy and memory. Success is in % of a "
        f"run's last {LATE_EPOCHS} epochs, early_success of its first {EARLY_EPOCHS}. Learners run "
        f"for {EPOCHS} epochs, ppo for {PPO_EPOCHS} and the rest for {STEADY_EPOCHS}. Shortfall is "
        f"from {ceiling}. epochs_to_learn is until three quarters of the way from round-robin to "
        "default's success, or the whole run. From minutes_to_lead of robot time on, default has "
        f"had more successes than round-robin. {HINTED} has default's hints, context and wait "
        "bound, and never sees reward. default-misled takes the hints to be for useless modules.",
        run=partial(_run, bench, scenario),
        methods=(
            *PEERS,
            "default",
            "default-reward-only",
            "default-misled",
            "best-fixed",
            *INDEX_EXPERTS,
            ceiling,
        ),
        other_methods=(
            *PPOS,
            "random",
            "default-no-hints",
            "default-no-context",
            "default-unbounded",
            "default-restarted",
            "default-reward-only-restarted",
            *ablations,
        ),
        seeds=range(40),
        compare=partial(_compare, bench, ceiling),
    )
