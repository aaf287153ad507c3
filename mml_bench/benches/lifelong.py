"""Three `busy` setups take turns, and the first comes back."""

from mml_bench.benches._contest import CURVE_WIDTH, result_of
from mml_bench.benches._methods import success_curve
from mml_bench.experiment import Experiment, Measured, rows_of
from mml_bringup.scenarios.busy_table import BUSY_TASKS, EPOCHS_PER_SETUP

RETURN = len(BUSY_TASKS) * EPOCHS_PER_SETUP
GRACE, WINDOW = 20, 60


def run(method: str, seed: int) -> Measured:
    result = result_of(method, "lifelong", seed, RETURN + GRACE + WINDOW)
    before = result.percent(first=EPOCHS_PER_SETUP - 200, stop=EPOCHS_PER_SETUP)
    after = result.percent(first=RETURN + GRACE)
    metrics = {
        "success": after,
        "earlier_success": before,
        "loss_on_return": before - after,
        "success_on_return": result.percent(first=RETURN, stop=RETURN + GRACE),
        "success_at_first": result.percent(stop=GRACE),
        "early_success": result.percent(stop=100),
        "overall_success": result.percent(),
        **success_curve(result, CURVE_WIDTH),
    }
    return Measured(rows_of("lifelong", method, seed, metrics))


EXPERIMENT = Experiment(
    about="The setup changes at epochs 300 and 600, and the first returns at 900. Success is in % "
    "of epochs 920-980, earlier_success of 100-300, success_on_return of 900-920 and "
    "success_at_first of 0-20.",
    run=run,
    methods=("round-robin", "default"),
    other_methods=("default-no-library", "mml", "perfect"),
    seeds=range(40),
)
