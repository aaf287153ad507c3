"""What learning costs in CPU time: in the scenarios, and by the number of modules."""

import time

import numpy as np

from mml_analysis.results import Row
from mml_bench.experiment import Experiment, Measured, Trials, rows_of
from mml_bringup.direct import run_direct
from mml_bringup.settings import Settings
from mml_core.sampling import stream
from mml_manager import Arbiter

BENCH = "learning-cost"
SCENARIOS = ("reaching", "navigation", "crowded", "crowded-navigation", "busy")
EPOCHS = 300
MODULE_COUNTS = (10, 50, 100, 200)
DECISIONS = 5000


def _scenario_costs(method: str, scenario: str, seed: int) -> dict[str, float]:
    started = time.process_time()
    epochs = run_direct(
        Settings(scenario=scenario, learner=method, seed=seed, epochs=EPOCHS)
    ).epochs
    seconds = time.process_time() - started
    return {
        f"{scenario}_ms_per_epoch": 1e3 * seconds / EPOCHS,
        f"{scenario}_us_per_step": 1e6 * seconds / sum(epoch.steps + 1 for epoch in epochs),
    }


def _decision_costs(method: str, modules: int, seed: int) -> dict[str, float]:
    """All modules ask, and one in five earns a noisy reward."""
    everyone = {f"m{number}": 1.0 for number in range(modules)}
    arbiter, earners = Arbiter(everyone, method, seed), set(list(everyone)[::5])
    stamps = []
    for noise in stream(seed, "noise").normal(0, 0.3, DECISIONS).tolist():
        started = time.thread_time()
        winner = arbiter.grant(everyone)
        granted = time.thread_time()
        arbiter.reward((winner in earners) + noise)
        stamps.append((granted - started, time.thread_time() - started))
    grants, steps = np.transpose(stamps)
    return {
        f"{modules}_modules_us_per_step": 1e6 * steps.mean(),
        f"{modules}_modules_us_grant_p99": 1e6 * np.percentile(grants, 99),
        f"{modules}_modules_ms_slowest": 1e3 * steps.max(),
    }


def run(method: str, seed: int) -> Measured:
    run_direct(Settings(scenario=SCENARIOS[0], learner=method, epochs=20))  # loads the imports
    metrics: dict[str, float] = {}
    for scenario in SCENARIOS:
        metrics |= _scenario_costs(method, scenario, seed)
    for modules in MODULE_COUNTS:
        metrics |= _decision_costs(method, modules, seed)
    return Measured(rows_of(BENCH, method, seed, metrics), metrics)


def compare(trials: Trials) -> list[Row]:
    return [
        Row(BENCH, method, seed, f"{metric}_ratio", value / plain.details[metric])
        for (method, seed), trial in trials.items()
        if method != "round-robin" and (plain := trials.get(("round-robin", seed)))
        for metric, value in trial.details.items()
        if metric.startswith(SCENARIOS)
    ]


EXPERIMENT = Experiment(
    about=f"CPU time of {EPOCHS} epochs, and of {DECISIONS} steps of `grant` and `reward` alone. "
    "Ratios are to round-robin, whose epochs are shorter where it bores a partner.",
    run=run,
    methods=("round-robin", "default"),
    seeds=range(3),
    compare=compare,
    timed=True,
)
