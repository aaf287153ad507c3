"""What the arbiter costs a robot: time for a decision and for a frame, CPU at rest, memory."""

import gc
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from mml_bench.benches import _decisions
from mml_bench.experiment import Experiment, Measured, rows_of

STALL_SECONDS = 0.2


def decision_metrics(learner: str, seed: int) -> dict[str, float]:
    gc.freeze()  # as in `mml arbitrate`, or a search of all imported modules pauses a decision
    metrics = {}
    for kind, modules in product(("exclusive", "budgeted"), (10, 200)):
        times = _decisions.decision_milliseconds(kind, modules, learner, seed)
        metrics[f"{kind}_{modules}_p50_ms"] = float(np.median(times))
        metrics[f"{kind}_{modules}_p99_ms"] = float(np.percentile(times, 99))
    for name, stall in {"": 0.0, "_if_learner_stalls": STALL_SECONDS}.items():
        late = _decisions.lateness_milliseconds(learner, seed, stall)
        metrics[f"worst_lateness_ms{name}"] = late.max()
        metrics[f"deadlines_missed{name}"] = (late > 1000 * _decisions.PERIOD).sum()
    return metrics


@threadpool_limits.wrap(1)  # as in `mml arbitrate`
def run(method: str, seed: int) -> Measured:
    if method == "node":
        from mml_bench.benches._relays import frame_metrics, idle_metrics, start_metrics

        return Measured(
            rows_of(
                "overhead-node", method, seed, start_metrics() | frame_metrics() | idle_metrics()
            )
        )
    if method == "million":
        sizes = _decisions.megabytes_over_a_million(seed)
        return Measured(rows_of("overhead-memory", method, seed, sizes))
    return Measured(rows_of("overhead", method, seed, decision_metrics(method, seed)))


EXPERIMENT = Experiment(
    about="Milliseconds for a decision among 10 and 200 modules, and how late decisions come at 50 "
    "a second, where the deadline is the next one. Then the node as a process: a frame of 640x480 "
    "through it and through a bare relay, its share of a core at rest, and its start.",
    run=run,
    methods=("default", "round-robin", "node"),
    other_methods=("mml", "million"),
    seeds=range(3),
    timed=True,
)
