"""`--world yarp` on the stand-in iCub, with a strategy that was learned in a simulation."""

from mml_bench.benches._methods import settings_for
from mml_bench.benches._stand_ins import deployed, icub_problem
from mml_bench.benches._transfer import learned_in_embedded, run_unseen
from mml_bench.experiment import Experiment, Measured, rows_of
from mml_core.records import SUCCESS, percent

BENCH = "icub"
EPOCHS, REAL_TIME_EPOCHS = 500, 10


def run(method: str, seed: int) -> Measured:
    training = settings_for(method, "reaching", "default", seed, epochs=EPOCHS)
    arm = ("left", "right")[seed % 2]
    with learned_in_embedded(training) as learned:
        embedded = run_unseen(learned, "embedded", REAL_TIME_EPOCHS)
        icub, judged = deployed(learned, "yarp", REAL_TIME_EPOCHS, {"arm": arm}, arm=arm)
    both = zip(icub.outcomes, judged, strict=True)
    metrics = {
        SUCCESS: 100 * sum(true == epoch.outcome == SUCCESS for true, epoch in both) / len(judged),
        "judged_success": percent(judged),
        "embedded_success": embedded.percent(),
        "safety_stops": icub.faults,
    }
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about=f"In % of {REAL_TIME_EPOCHS} new epochs in real time, after {EPOCHS} in the embedded "
    "world. A success is one that the robot judged so, with its palm truly within reach. Odd seeds "
    "use the right arm.",
    run=run,
    methods=("default",),
    other_methods=("round-robin",),
    seeds=range(2),
    timed=True,
    problem=lambda: icub_problem(BENCH),
)
