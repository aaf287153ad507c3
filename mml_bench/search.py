"""Finds a scenario's `best-fixed` schedule or `mml-tuned` rates, on seeds that no bench reports."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from joblib import delayed

from mml_bench.benches._methods import SEARCHED_LEARNERS
from mml_bringup.direct import run_direct
from mml_bringup.scenarios import describe
from mml_bringup.settings import Settings
from mml_bringup.workers import in_parallel

FIRST_TUNING_SEED = 1000
KEPT_EACH_ROUND = 1 / 3
LONGEST_SCHEDULE = 8

Options = dict[str, Any]


def _schedules(settings: Settings, rng: np.random.Generator) -> Iterator[Options]:
    """Like an expert, it is told which modules matter. First all in turn, then random cycles."""
    scenario = describe(settings)
    names = scenario.module_names
    useful = [names.index(name) for name in scenario.useful or names]
    yield {"schedule": useful}
    while True:
        some = rng.permutation(useful)[: rng.integers(2, len(useful) + 1)]
        repeats = rng.choice(some, rng.integers(max(1, LONGEST_SCHEDULE - len(some)) + 1))
        yield {"schedule": rng.permutation(np.append(some, repeats)).tolist()}


def _rates(settings: Settings, rng: np.random.Generator) -> Iterator[Options]:
    """First the thesis's, then random ones."""
    yield {}
    while True:
        yield {
            "alpha": float(f"{10 ** rng.uniform(-3.3, -1):.2g}"),
            "beta": float(f"{10 ** rng.uniform(-3.7, -1):.2g}"),
            "history": int(rng.choice([5, 10, 20, 40])),
            "regulation": float(rng.choice([0, 0, 1, 3])),
            "temperature": float(rng.choice([0, 0, 0.01, 0.05])),
        }


def _late_success(settings: Settings) -> float:
    return run_direct(settings).percent(first=settings.epochs // 2)


def search(settings: Settings, method: str, candidates: int, seeds: int) -> Options:
    """Successive halving: each round keeps the best third, and tries it on twice as many seeds."""
    draw = _schedules if method == "best-fixed" else _rates
    drawn = draw(settings, np.random.default_rng(0))
    field: list[tuple[Options, list[float]]] = [(next(drawn), []) for _ in range(candidates)]
    new_seeds = count(FIRST_TUNING_SEED)
    learner = SEARCHED_LEARNERS[method]
    while len(field) > 1:
        round_seeds = [next(new_seeds) for _ in range(seeds)]
        for options, scores in field:
            update = {"learner": learner, "learner_options": options}
            runs = [settings.model_copy(update={**update, "seed": seed}) for seed in round_seeds]
            scores += in_parallel(map(delayed(_late_success), runs))
        field.sort(key=lambda entry: -np.mean(entry[1]))
        print(f"{len(field)} left; best {np.mean(field[0][1]):.1f}%: {field[0][0]}", flush=True)
        field, seeds = field[: max(1, round(len(field) * KEPT_EACH_ROUND))], 2 * seeds
    return field[0][0]
