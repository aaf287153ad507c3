"""Table 5.3 of the thesis: two small Q-functions on memory, against one on the image."""

from itertools import product

from mml_bench.benches._navigation import EPOCHS, OUTCOMES, driving_metrics
from mml_bench.experiment import Experiment, Measured, published_table, rows_of
from mml_bringup.direct import run_direct
from mml_bringup.settings import Settings

BENCH = "modularity"
EARLY_EPOCHS = 200
DRIVERS = {
    "modular": {"policy": "thesis", "learner": "unconstrained"},
    "non-modular": {"policy": "non-modular", "learner": "unconstrained"},
    # It reads nothing, so `perfect` only spares the vision.
    "random": {"policy": "random", "learner": "perfect"},
}

PUBLISHED_METRICS = (*OUTCOMES, *(f"early_{outcome}" for outcome in OUTCOMES))
TABLE_5_3 = {
    "modular-A": (81, 4, 15, 57, 18, 26),
    "non-modular-A": (74, 6, 20, 57, 13, 30),
    "modular-B": (81, 12, 7, 46, 33, 21),
    "non-modular-B": (69, 13, 19, 46, 26, 28),
    "modular-C": (75, 19, 5, 41, 43, 15),
    "non-modular-C": (53, 25, 22, 36, 44, 20),
}


def run(method: str, seed: int) -> Measured:
    driver, _, setting = method.rpartition("-")
    settings = Settings(
        scenario="navigation",
        parameters={"setting": setting},
        memory="thesis",
        epochs=EPOCHS,
        seed=seed,
    ).model_copy(update=DRIVERS[driver])
    metrics = driving_metrics(run_direct(settings), EARLY_EPOCHS)
    return Measured(rows_of(BENCH, method, seed, metrics))


EXPERIMENT = Experiment(
    about="Table 5.3, with no limit on the CPU: outcomes in % of epochs 800-1000, and as early_… "
    "of epochs 0-200. Setting A has a static obstacle, B a moving one, and C both.",
    run=run,
    methods=[f"{driver}-{setting}" for setting, driver in product("ABC", DRIVERS)],
    seeds=range(10),
    published=published_table(BENCH, PUBLISHED_METRICS, TABLE_5_3),
)
