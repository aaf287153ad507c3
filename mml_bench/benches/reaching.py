"""Table 4.3 of the thesis, and the analyses of sections 4.4.3, 4.4.4 and 4.4.7."""

from typing import Any

import numpy as np

from mml_analysis.page import Section, colours_of, new_figure
from mml_analysis.results import Row
from mml_bench.benches._methods import (
    outcome_metrics,
    replaying_frequencies,
    settings_for,
    share_metrics,
    success_curve,
)
from mml_bench.experiment import ALL_SEEDS, Experiment, Measured, Trials, published_table, rows_of
from mml_bringup.direct import RunResult, open_loop, run_direct
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.records import SUCCESS
from task_policies.reaching_monitor import BORED, TIME_OUT

BENCH = "reaching"
EPOCHS, FIRST_LATE = 500, 400
OUTCOMES = (SUCCESS, TIME_OUT, BORED)
COLOURS = ("red", "green", "blue")


PUBLISHED_METRICS = (*OUTCOMES, *(f"early_{outcome}" for outcome in OUTCOMES))
TABLE_4_3 = {
    "perfect": (93.4, 6.5, 0.0, 91.8, 8.1, 0.0),
    "random": (53.8, 9.4, 36.6, 46.1, 11.8, 42.0),
    "saliency": (45.4, 0.6, 53.9, 31.3, 1.1, 67.6),
    "task-based": (52.1, 35.5, 12.2, 41.8, 44.2, 13.9),
    "mml": (81.2, 14.9, 3.7, 48.6, 20.8, 30.4),
    "mml-programmed": (67.5, 25.6, 6.7, 44.3, 20.4, 35.2),
}
EYE_HAND_METRICS = [f"eye_hand_{colour}_correlation" for colour in COLOURS]
EYE_HAND_CORRELATIONS = {
    "mml": (0.67, 0.85, 0.80),
    "saliency": (0.25, 0.34, 0.11),
    "random": (0.14, 0.44, 0.20),
    "task-based": (0.95, 0.97, 0.93),
}


def _run_counting_picks(settings: Settings) -> tuple[RunResult, Any]:
    """The result, and how often the policy picked each object after learning."""
    with open_loop(settings) as loop:
        policy: Any = loop.parts["policy"]
        loop.run(lambda: loop[topics.EPOCHS_DONE] == FIRST_LATE)
        early_picks = np.array(policy.picks)
        loop.run()
    return RunResult.of(loop), policy.picks - early_picks


def _rows(method: str, seed: int, result: RunResult) -> list[Row]:
    metrics = outcome_metrics(result, OUTCOMES, FIRST_LATE)
    return rows_of(
        BENCH, method, seed, metrics | share_metrics(result, FIRST_LATE) | success_curve(result)
    )


def run(method: str, seed: int) -> Measured:
    programmed = {"learner": "mml", "policy": "programmed"} if method == "mml-programmed" else {}
    settings = settings_for(method, BENCH, "thesis", seed, epochs=EPOCHS).model_copy(
        update=programmed
    )
    result, picks = _run_counting_picks(settings)
    rows = _rows(method, seed, result)
    if method == "mml":
        replayed = run_direct(replaying_frequencies(settings, result, FIRST_LATE))
        rows += _rows("mml-frequencies", seed, replayed)
    shares = share_metrics(result, FIRST_LATE)
    details = {
        "picked": (picks / picks.sum()).tolist(),
        "tracked": [shares[f"share_{colour}"] for colour in COLOURS],
        "partner_share": shares["share_human"],
        "boredom_rate": result.parts["monitor"].task.boredom_rates[0],
    }
    return Measured(rows, details)


def _across_seeds(trials: Trials, method: str, key: str) -> Any:
    return np.array([trial.details[key] for (m, _), trial in trials.items() if m == method])


def compare(trials: Trials) -> list[Row]:
    rows = []
    for method in dict.fromkeys(method for method, _ in trials):
        picked, tracked, shares, rates = (
            _across_seeds(trials, method, key)
            for key in ("picked", "tracked", "partner_share", "boredom_rate")
        )
        pairs = {f"eye_hand_{c}": (picked[:, i], tracked[:, i]) for i, c in enumerate(COLOURS)}
        pairs["partner_boredom"] = (shares, rates)
        correlations = {
            f"{name}_correlation": np.corrcoef(a, b)[0, 1]
            for name, (a, b) in pairs.items()
            if len(a) > 2 and np.ptp(a) and np.ptp(b)
        }
        rows += rows_of(BENCH, method, ALL_SEEDS, correlations)
    return rows


def sections(trials: Trials) -> list[Section]:
    shown = [m for m in ("mml", "default", "random") if any(m == method for method, _ in trials)]
    if not shown:
        return []
    figure = new_figure()
    partner, eye_hand = figure.subplots(1, 2)
    for method, colour in colours_of(shown).items():
        for axes, x, y in (
            (partner, "boredom_rate", "partner_share"),
            (eye_hand, "picked", "tracked"),
        ):
            points = _across_seeds(trials, method, x), _across_seeds(trials, method, y)
            axes.scatter(*points, color=colour, s=14, label=method)
    partner.set(xlabel="boredom rate", ylabel="% of grants to the partner")
    partner.locator_params("x", nbins=4)
    eye_hand.set(xlabel="share of the policy's picks", ylabel="% of grants to its tracker")
    partner.legend(frameon=False)
    about = "After learning. On the left a dot is a setup; on the right, one object of a setup."
    return [Section("Attention to the partner, and eye-hand coordination", about, [figure])]


EXPERIMENT = Experiment(
    about="Table 4.3, with the thesis's policy and memory: outcomes in % of epochs 400-500, and as "
    "early_… of epochs 0-100. mml-frequencies replays only how often mml granted each module.",
    run=run,
    methods=(*TABLE_4_3, "mml-tuned", "round-robin", "best-fixed", "default"),
    seeds=range(20),
    published={
        **published_table(BENCH, PUBLISHED_METRICS, TABLE_4_3),
        **published_table(BENCH, EYE_HAND_METRICS, EYE_HAND_CORRELATIONS),
    },
    compare=compare,
    sections=sections,
)
