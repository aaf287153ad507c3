"""Table 4.1 of the thesis, the fusion of its cues, and the matcher on a real stereo pair."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mml_analysis.page import Section, colours_of, legend_beside, new_figure
from mml_analysis.results import Row
from mml_bench.benches._methods import share_metrics
from mml_bench.benches._rail import FARTHEST, NEAREST, Look, Place, places
from mml_bench.experiment import Experiment, Measured, Trials, published_table, rows_of
from mml_bringup.direct import run_direct
from mml_bringup.settings import Settings
from mml_core.records import Observation, Tick
from perception_modules.depth.cues import CUES, STATIC_SEARCH
from perception_modules.depth.fusion import Fusion, Range, Readings
from perception_modules.depth.matching import match
from scene_memory.kalman_memory import KalmanMemory

BENCH = "depth"
LOOKS = 5
RANGES = ("near", "middle", "far")
STATIC = {"static-stereo": STATIC_SEARCH, "static-stereo-48": 48}
CALIBRATED = "-calibrated"
SHOWN_DEPTHS = np.linspace(NEAREST, FARTHEST, 13)
ALOE = Path("/usr/share/doc/opencv-doc/examples/data")
ALOE_SEARCH = 224

EPOCHS, FIRST_LATE = 300, 200
REACHING: dict[str, dict[str, Any]] = {
    "reaching": {},
    "reaching-round-robin": {"learner": "round-robin"},
    "reaching-assume-table": {"parameters": {"assume_table": True}},
    "reaching-perfect": {"learner": "perfect"},
}

TABLE_4_1 = {
    "vergence": (6.37, 20.75, 38.85),
    "familiar-size": (27.22, 11.82, 76.68),
    "active-stereo": (14.91, 16.78, 100.92),
    "static-stereo": (207.89, 38.29, 97.14),
}


@lru_cache(maxsize=1)
def _active_looks(seed: int) -> list[tuple[Place, list[Look]]]:
    return [(place, place.active_looks(LOOKS)) for place in places(seed, "test objects")]


@lru_cache(maxsize=1)
def _training_looks(seed: int) -> tuple[list[Readings], list[float]]:
    """Looks at ten other objects, with their true distances."""
    looks = [(p, look) for p in places(seed, "training objects") for look in p.active_looks(2)]
    return [look.readings for _, look in looks], [p.distance(look.seen) for p, look in looks]


def _estimator(method: str, seed: int) -> Callable[[Readings], Range | None]:
    if method in (*CUES, *STATIC):
        return lambda readings: Range(metres, 1.0) if (metres := readings[method]) else None
    fusion = Fusion(*_training_looks(seed), removes_bias=method != "weights-only")
    if method.endswith(CALIBRATED):
        cue = method.removesuffix(CALIBRATED)
        return lambda readings: fusion({cue: readings[cue]})
    return fusion


def _remembered(looks: list[Look], ranges: list[Range | None]) -> float:
    """The distance after the stack's memory, told that nothing moves, has had all the looks."""
    memory = KalmanMemory(LOOKS, FARTHEST, wander=0, acceleration=0, speed=0)
    for look, found in zip(looks, ranges, strict=True):
        seen = [Observation(*look.seen.at(found.metres), sigma=found.sigma)] if found else []
        memory.step(Tick(0, False), [seen])
    eye = looks[-1].seen.camera.position
    return math.dist(eye, memory.objects[0].position) if memory.objects else math.nan


def _by_range(name: str, depths: Any, errors: Any) -> dict[str, float]:
    thirds = ((depths - NEAREST) / (FARTHEST - NEAREST) * len(RANGES)).astype(int)
    means = [float(np.nanmean(errors[thirds == third])) for third in range(len(RANGES))]
    by_range = {f"{name}_{label}": mean for label, mean in zip(RANGES, means, strict=True)}
    return {**by_range, name: float(np.mean(means))}


def _reaching(method: str, seed: int) -> Measured:
    settings = Settings(scenario="reaching-depth", epochs=EPOCHS, seed=seed, **REACHING[method])
    result = run_direct(settings)
    metrics = {"success": result.percent(first=FIRST_LATE), **share_metrics(result, FIRST_LATE)}
    return Measured(rows_of(f"{BENCH}-reaching", method, seed, metrics))


def run(method: str, seed: int) -> Measured:
    if method in REACHING:
        return _reaching(method, seed)
    cv2.setNumThreads(0)
    estimate = _estimator(method, seed)
    trials: Iterable[tuple[Place, list[Look]]] = (
        ((p, [p.static_look(method, STATIC[method])]) for p in places(seed, "test objects"))
        if method in STATIC
        else _active_looks(seed)
    )
    singles, fused = [], []
    for place, looks in trials:
        ranges = [estimate(look.readings) for look in looks]
        for look, found in zip(looks, ranges, strict=True):
            metres, sigma = found or (math.nan, math.nan)
            singles.append((place.depth, abs(metres - place.distance(look.seen)), sigma))
        fused.append(
            (place.depth, abs(_remembered(looks, ranges) - place.distance(looks[-1].seen)))
        )
    depths, errors, sigmas = np.transpose(singles)
    metrics = _by_range("error", depths, 1000 * errors) | {"missed": 100 * np.isnan(errors).mean()}
    if method not in STATIC:
        places_depths, remembered = np.transpose(fused)
        metrics |= _by_range("five_looks", places_depths, 1000 * remembered)
    stretch = SHOWN_DEPTHS.searchsorted(depths) - 1
    curve = [errors[(stretch == n) & ~np.isnan(errors)] for n in range(len(SHOWN_DEPTHS) - 1)]
    details: dict[str, Any] = {"errors": [1000 * c.mean() if len(c) else None for c in curve]}
    if isinstance(estimate, Fusion):
        metrics["within_two_sigma"] = 100 * np.mean(errors <= 2 * sigmas)
        details["trust"] = [list(estimate.trust(depth).values()) for depth in SHOWN_DEPTHS]
    return Measured(rows_of(BENCH, method, seed, metrics), details)


def _aloe() -> tuple[Any, Any] | None:
    """Our disparities and the true ones, in pixels, with NaN where there is none."""
    paths = [ALOE / name for name in ("aloeL.jpg", "aloeR.jpg", "aloeGT.png")]
    if not all(path.is_file() for path in paths):
        return None
    left, right, truth = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths)
    return match(left, right, ALOE_SEARCH), np.where(truth > 0, truth, np.nan)


def compare(trials: Trials) -> list[Row]:
    if not (pair := _aloe()):
        return []
    errors = np.abs(pair[0] - pair[1])
    errors = errors[np.isfinite(errors)]
    metrics = {
        "mean_error_pixels": errors.mean(),
        "median_error_pixels": np.median(errors),
        "percent_over_2_pixels": 100 * np.mean(errors > 2),
        "percent_matched": 100 * len(errors) / np.isfinite(pair[1]).sum(),
    }
    return rows_of(f"{BENCH}-aloe", "block-matching", 0, metrics)


def sections(trials: Trials) -> list[Section]:
    def means(method: str, key: str) -> Any:
        values = [trial.details[key] for (m, _), trial in trials.items() if m == method]
        return np.ma.masked_invalid(np.array(values, dtype=float)).mean(axis=0)

    figure = new_figure(10)
    errors, trust = figure.subplots(1, 2)
    ran = {method for method, _ in trials}
    colours = colours_of([*TABLE_4_1, "fused"])
    for method in filter(ran.__contains__, colours):
        middles = 500 * (SHOWN_DEPTHS[1:] + SHOWN_DEPTHS[:-1])
        errors.plot(middles, means(method, "errors"), color=colours[method], label=method)
    for cue, weights in zip(CUES, means("fused", "trust").T, strict=True) if "fused" in ran else ():
        trust.plot(1000 * SHOWN_DEPTHS, weights, color=colours[cue])
    errors.set(xlabel="depth, mm", ylabel="mean error, mm", ylim=0)
    trust.set(xlabel="depth, mm", ylabel="learned weight")
    if errors.lines:
        legend_beside(figure)
    return [Section("Error and trust against depth", figures=[figure]), _aloe_section()]


def _aloe_section() -> Section:
    title = "The matcher on a real pair"
    if not (pair := _aloe()):
        return Section(title, f"Not run: it needs Debian's opencv-doc, which fills {ALOE}.")
    figure = new_figure(9, 3.8)
    for axes, image, name in zip(figure.subplots(1, 2), pair, ("matched", "true"), strict=True):
        shown = axes.imshow(image, vmin=0, vmax=ALOE_SEARCH, interpolation="nearest")
        axes.set(title=name, xticks=[], yticks=[])
    figure.colorbar(shown, label="disparity, pixels")
    return Section(title, "Middlebury's aloe. White has no disparity.", [figure])


EXPERIMENT = Experiment(
    about="Table 4.1: the mean absolute error in mm of one look, for 10 objects at 300-700, "
    "700-1100 and 1100-1500 mm, and as five_looks after memory has fused five. The fusion learns "
    "on other objects. weights-only removes no bias; …-calibrated is one cue with its bias "
    "removed. missed is the % of looks that gave no distance.",
    run=run,
    methods=(*CUES, *STATIC, "fused", "weights-only", *(cue + CALIBRATED for cue in CUES)),
    other_methods=tuple(REACHING),
    seeds=range(10),
    published=published_table(BENCH, [f"error_{label}" for label in RANGES], TABLE_4_1),
    compare=compare,
    sections=sections,
)
