"""The experiments of Ishiguro, Kamiharako and Ishida, on held-out walks and with a goal."""

import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from mml_bench.benches._cart import Cart
from mml_bench.benches._methods import share_metrics
from mml_bench.benches._perceiver_figures import sections, top_of
from mml_bench.experiment import Experiment, Measured, rows_of
from mml_bringup.direct import run_direct
from mml_bringup.settings import Settings
from mml_core.records import COLLISION
from mml_core.sampling import stream
from perception_modules.perceivers import PaperPerceivers, Perceivers
from perception_modules.perceivers.planning import mean_table
from perception_modules.perceivers.tree import Tree
from world_bridges.embedded.omnidirectional import ACTIONS, OmnidirectionalWorld, Walks

BENCH = "perceivers"
SAMPLES, HELD_OUT_SAMPLES, GOAL_SAMPLES = 10_000, 4000, 30_000
SAMPLES_PER_INCREMENT = 250
GROWTH_SAMPLES = (10_000, 30_000, 100_000)
OTHER_MAPS = 1_000_000  # added to the seed
DIM = 0.7
INCREMENTAL = "-incremental"

EARLY, FIRST_LATE, EPOCHS = 20, 200, 300
ROVERS: dict[str, dict[str, Any]] = {
    "rover": {},
    "rover-without": {"parameters": {"perceiver": False}},
}

LEARNERS: dict[str, Callable[[], Any]] = {
    "paper": PaperPerceivers,
    "no-attention": partial(PaperPerceivers, attention=False),
    "default": Perceivers,
    "cart": Cart,
}


def _error(rewards: Any, walks: Walks) -> float:
    """The paper's E, which is twice the share of steps whose collision is mispredicted."""
    return 2 * float(np.mean((rewards < -0.5) != walks.collided))


def _avoider(method: str, walks: Walks) -> Any:
    learner = LEARNERS[method.removesuffix(INCREMENTAL)]()
    columns = walks.views, -1.0 * walks.collided, walks.actions
    if not method.endswith(INCREMENTAL):
        return learner.fit(*columns)
    for first in range(0, len(walks.views), SAMPLES_PER_INCREMENT):
        learner.partial_fit(*(column[first : first + SAMPLES_PER_INCREMENT] for column in columns))
    return learner


def _curve(tree: Tree, training: Walks, held_out: Walks) -> list[tuple[int, float, float, int]]:
    """States, training error, held-out error and weights, as the tree grew."""
    points = []
    leaves, held_leaves = tree.leaves(training.views), tree.leaves(held_out.views)
    for count in range(tree.leaf_count, 0, -1):
        means = mean_table(leaves, training.actions, (count, ACTIONS), -1.0 * training.collided)
        fitted = _error(means[leaves, training.actions], training)
        unseen = _error(means[held_leaves, held_out.actions], held_out)
        points.append((count, fitted, unseen, tree.first(count).weight_count))
        for found in (leaves, held_leaves) if count > 1 else ():
            found[found == count - 1] = tree.splits[count - 2].leaf
    return points[::-1]


@lru_cache(maxsize=2)
def _material(seed: int, textured: bool) -> tuple[dict[str, Any], dict[str, Walks], Walks, Walks]:
    """The test worlds and their held-out walks; walks to learn avoiding from, and the goal."""
    home = OmnidirectionalWorld(seed, textured)
    worlds = {
        "": home,
        "_other_map": OmnidirectionalWorld(seed + OTHER_MAPS, textured),
        "_dim": OmnidirectionalWorld(seed, textured, DIM),
        "_bright": OmnidirectionalWorld(seed, textured, 1 / DIM),
    }
    return (
        worlds,
        {name: w.walk(HELD_OUT_SAMPLES, stream(seed, "held out")) for name, w in worlds.items()},
        home.walk(SAMPLES, stream(seed, "training walks")),
        home.walk(GOAL_SAMPLES, stream(seed, "goal walks")),
    )


def _in_world(method: str, seed: int, textured: bool) -> tuple[dict[str, float], Any]:
    worlds, tests, training, goal_walks = _material(seed, textured)
    avoider = _avoider(method, training)
    metrics = {
        f"error{name}": _error(avoider.predict(test.views, test.actions), test)
        for name, test in tests.items()
    }
    metrics["pixels"] = avoider.pixels_per_decision(tests[""].views)
    details = None
    if not isinstance(avoider, Cart):
        tree = avoider.tree_
        metrics |= {
            "leaves": tree.leaf_count,
            "states": len(avoider.values_),
            "reused": len(tree.splits) - len(tree.perceivers),
            "weights": tree.weight_count,
        }
        details = {"curve": _curve(tree, training, tests[""]), "top": top_of(tree)}
    if not method.endswith(INCREMENTAL):
        views, actions, _, arrived, next_views = goal_walks
        seeker = LEARNERS[method]().fit(views, 1.0 * arrived, actions, next_views, arrived)
        for name, world in worlds.items():
            metrics[f"success{name}"] = world.success(seeker.act, stream(seed, "trials"))
        metrics["goal_pixels"] = seeker.pixels_per_decision(tests[""].views)
    return metrics, details


def _chance(seed: int) -> Measured:
    world, rng = OmnidirectionalWorld(seed), stream(seed, "trials")
    test = world.walk(HELD_OUT_SAMPLES, stream(seed, "held out"))
    success = world.success(lambda views: rng.integers(ACTIONS, size=len(views)), rng)
    metrics = {"error": _error(np.zeros(HELD_OUT_SAMPLES), test), "pixels": 0, "success": success}
    return Measured(rows_of(BENCH, "blind", seed, metrics))


def _growth(seed: int) -> Measured:
    """CPU seconds to learn from collisions, in the textured world."""
    walks = OmnidirectionalWorld(seed, True).walk(max(GROWTH_SAMPLES), stream(seed, "growth"))
    rows = []
    for method in ("paper", "default", "cart"):
        _avoider(method, Walks._make(column[:500] for column in walks))  # imports and caches
        for count in GROWTH_SAMPLES:
            started = time.process_time()
            _avoider(method, Walks._make(column[:count] for column in walks))
            seconds = {f"seconds_{count}": time.process_time() - started}
            rows += rows_of(f"{BENCH}-growth", method, seed, seconds)
    return Measured(rows)


def _rover(method: str, seed: int) -> Measured:
    scenario = "navigation-perceiver"
    result = run_direct(Settings(scenario=scenario, epochs=EPOCHS, seed=seed, **ROVERS[method]))
    metrics = {
        "success": result.percent(first=FIRST_LATE),
        "collision": result.percent(COLLISION, FIRST_LATE),
        "early_collision": result.percent(COLLISION, 0, EARLY),
        "steps": float(np.mean([epoch.steps for epoch in result.epochs[FIRST_LATE:]])),
        "perceiver_share": share_metrics(result, FIRST_LATE).get("share_perceiver", 0.0),
    }
    return Measured(rows_of(f"{BENCH}-rover", method, seed, metrics))


def run(method: str, seed: int) -> Measured:
    if method in ROVERS:
        return _rover(method, seed)
    if method in ("blind", "growth"):
        return _chance(seed) if method == "blind" else _growth(seed)
    (plain, plain_details), (textured, details) = (
        _in_world(method, seed, t) for t in (False, True)
    )
    metrics = {name: (plain[name] + textured[name]) / 2 for name in plain}
    for name in filter(plain.__contains__, ("error", "pixels", "success")):
        metrics |= {f"{name}_plain": plain[name], f"{name}_textured": textured[name]}
    both = details and {"plain": plain_details, "textured": details}
    return Measured(rows_of(BENCH, method, seed, metrics), both)


EXPERIMENT = Experiment(
    about="Each seed is a map, and figures are means of its plain and textured forms. error is the "
    "paper's E on held-out walks, after 10,000 samples of collisions; pixels is how many of the "
    "774 a decision reads. success is the % of starts that reach the goal in 100 steps, after "
    "30,000 samples of delayed reward. blind predicts no collision and walks at random.",
    run=run,
    methods=(*LEARNERS, f"paper{INCREMENTAL}", f"no-attention{INCREMENTAL}", "blind"),
    other_methods=("growth", *ROVERS),
    seeds=range(6),
    sections=sections,
)
