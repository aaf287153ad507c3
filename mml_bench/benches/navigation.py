"""Table 5.4 of the thesis, the analyses of sections 5.3.3 to 5.3.5, and the planner beside them."""

from typing import Any

from mml_analysis.page import Section
from mml_analysis.results import Row
from mml_bench.benches import _driving_policies, _readings
from mml_bench.benches._methods import (
    EARLY_EPOCHS,
    PLANNER,
    arbiter_and_policy,
    replaying_frequencies,
    settings_for,
    share_metrics,
)
from mml_bench.benches._navigation import EPOCHS, FIRST_LATE, driving_metrics
from mml_bench.experiment import Experiment, Measured, Trials, published_table, rows_of
from mml_bringup.direct import RunResult, run_direct
from mml_bringup.scenarios import describe
from mml_bringup.scenarios.navigation import MML_RATES
from mml_bringup.settings import Settings
from mml_core.plugins import reference_to

BENCH = "navigation"
REFERENCE = "perfect"
PLOTTED = ("mml", REFERENCE, "round-robin")

# Success and collision after learning, then before.
TABLE_5_4 = {
    "perfect": (85, 15, 68, 32),
    "unconstrained": (75, 19),  # from Table 5.3
    "random": (65, 35, 39, 60),
    "round-robin": (56, 44, 36, 63),
    "mml": (74, 25, 45, 55),
    "mml-D": (72,),
    "mml-E": (68,),
}
PUBLISHED_METRICS = ("success", "collision", "early_success", "early_collision")
READINGS: dict[str, dict[str, Any]] = {
    f"mml-{name}": {"learner": reference_to(kind), "learner_options": MML_RATES}
    for name, kind in {
        "printed-inhibition": _readings.PrintedInhibition,
        "printed-weights": _readings.PrintedWeights,
        "decaying": _readings.DecayingWeights,
        "hebbian": _readings.HebbianWeights,
        "selections": _readings.CountingSelections,
    }.items()
} | {"mml-softmax": {"learner": "mml", "learner_options": {"temperature": 0.01}}}
VARIANTS: dict[str, dict[str, Any]] = {
    **READINGS,
    "mml-D": {"learner": "mml", "parameters": {"setting": "D"}},
    "mml-E": {"learner": "mml", "parameters": {"setting": "E"}},
    "target-only": {"learner": "fixed", "learner_options": {"schedule": [0]}},
}
ARBITERS = ("mml-tuned", "best-fixed", "default")
PLANNED = ("perfect", "unconstrained", "random", "round-robin", "mml", "target-only", *ARBITERS)


def _settings(method: str, seed: int) -> Settings:
    method, policy = arbiter_and_policy(method)
    return settings_for(method, BENCH, policy, seed, epochs=EPOCHS, **VARIANTS.get(method, {}))


def _rows(method: str, seed: int, result: RunResult) -> list[Row]:
    metrics = driving_metrics(result, EARLY_EPOCHS) | share_metrics(result, FIRST_LATE)
    metrics["success_400_500"] = result.percent(first=400, stop=500)
    return rows_of(BENCH, method, seed, metrics)


def _replaying_shares(settings: Settings, learned: RunResult) -> Settings:
    """A drawn grant is held, so a slow module is drawn less often for the same share of steps."""
    replay = replaying_frequencies(settings, learned, FIRST_LATE)
    steps = replay.learner_options["frequencies"]
    run_times = describe(settings).run_times.values()
    draws = [count / run_time for count, run_time in zip(steps, run_times, strict=True)]
    return replay.model_copy(update={"learner_options": {"frequencies": draws}})


def run(method: str, seed: int) -> Measured:
    settings = _settings(method, seed)
    result = run_direct(settings)
    rows = _rows(method, seed, result)
    if method == "mml":
        replayed = run_direct(_replaying_shares(settings, result))
        rows += _rows("mml-frequencies", seed, replayed)
    if settings.policy != "thesis" or settings.parameters:
        return Measured(rows)
    return Measured(rows, _driving_policies.best_actions(result.parts["policy"].tables()))


def compare(trials: Trials) -> list[Row]:
    rows = []
    for (method, seed), trial in trials.items():
        if trial.details and method != REFERENCE and (reference := trials.get((REFERENCE, seed))):
            metrics = _driving_policies.similarities(trial.details, reference.details)
            rows += rows_of(BENCH, method, seed, metrics)
    return rows


def sections(trials: Trials) -> list[Section]:
    seed = min(seed for _, seed in trials)
    policies = {m: trials[m, seed].details for m in PLOTTED if (m, seed) in trials}
    if not policies:
        return []
    about = (
        f"Seed {seed}. Each arrow is the best action when the nearest target or obstacle is there "
        "and not known to move: its length is the speed, and it leans the way the rover steers."
    )
    return [Section("The learned policies", about, [_driving_policies.arrows(policies)])]


EXPERIMENT = Experiment(
    about="Table 5.4, in setting C with the thesis's policy and memory: outcomes in % of epochs "
    "800-1000, and as early_… of epochs 0-100. mml-D and mml-E run in settings D and E, "
    "mml-frequencies replays only how often mml granted each module, and target-only watches no "
    "obstacle. similarity_… compares a learned policy with perfect's (Eq 5.1; chance is 0.56). "
    "planner-… has the default policy and memory.",
    run=run,
    methods=(*TABLE_5_4, *ARBITERS, f"{PLANNER}default"),
    other_methods=["target-only", *READINGS, *(PLANNER + m for m in PLANNED if m != "default")],
    seeds=range(10),
    published=published_table(BENCH, PUBLISHED_METRICS, TABLE_5_4),
    compare=compare,
    sections=sections,
)
