"""Real pedestrian detectors on real video, under a CPU budget."""

import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mml_analysis.results import Row
from mml_bench.benches._video import full_load, look_at_everything, scorer
from mml_bench.experiment import Experiment, Measured, Trials, rows_of

if TYPE_CHECKING:
    from mml_analysis.page import Section

VIDEO = Path(os.getenv("MML_VIDEO", "/usr/share/doc/opencv-doc/examples/data/vtest.avi"))
FIRST_SCORED_FRAME = 398  # the learner was developed on the frames before it
# Each budget as a part of what it takes to run everything on every frame.
BUDGETS = {f"video-1/{part}": 1 / part for part in (128, 64, 32, 16, 8, 4, 2)}
PEERS = ("round-robin", "throttle")

Curve = list[tuple[float, float]]  # cpu and recall, by budget


@cache
def _prepared() -> tuple[Callable[[str, float, int], dict[str, float]], float]:
    print("Running every detector on every frame, once. This takes about three minutes.")
    looks = look_at_everything(VIDEO)
    return scorer(looks, FIRST_SCORED_FRAME), full_load(looks)


def run(method: str, seed: int) -> Measured:
    score, load = _prepared()
    scores = {bench: score(method, part * load, seed) for bench, part in BUDGETS.items()}
    rows = [row for bench in BUDGETS for row in rows_of(bench, method, seed, scores[bench])]
    return Measured(rows, [(each["cpu"], each["recall"]) for each in scores.values()])


def cpu_for(recall: float, curve: Curve) -> float | None:
    """The least CPU at which the curve reaches this recall, if that is within its range."""
    cpus, recalls = np.transpose(curve)
    reached = int(np.argmax(recalls >= recall))
    if reached == 0:
        return None
    span = slice(reached - 1, reached + 1)
    return float(np.exp(np.interp(recall, recalls[span], np.log(cpus[span]))))


def compare(trials: Trials) -> list[Row]:
    """At each budget: the CPU that a method needs for a peer's recall, over the peer's CPU."""
    rows = []
    for (method, seed), trial in trials.items():
        for peer in PEERS if method not in PEERS else ():
            points = trials[peer, seed].details if (peer, seed) in trials else []
            for bench, (cpu, recall) in zip(BUDGETS, points, strict=False):
                if needed := cpu_for(recall, trial.details):
                    rows.append(Row(bench, method, seed, f"cpu_over_{peer}", needed / cpu))
    return rows


def sections(trials: Trials) -> list["Section"]:
    from mml_analysis.page import Section, colours_of, new_figure

    curves: dict[str, list[Curve]] = defaultdict(list)
    for (method, _), trial in trials.items():
        curves[method].append(trial.details)
    figure = new_figure(7.5, 4.2)
    axes = figure.subplots()
    for method, colour in colours_of(list(curves)).items():
        style = ":" if method == "hindsight" else "o-"
        axes.plot(*np.mean(curves[method], axis=0).T, style, color=colour, label=method)
    axes.set(xscale="log", xlabel="process seconds for 40 s of video", ylabel="recall", ylim=(0, 1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(frameon=False)
    return [Section("Recall against CPU", figures=[figure])]


def problem() -> str | None:
    missing = f"{VIDEO} is missing. Install opencv-doc, or set MML_VIDEO to a copy of vtest.avi."
    return None if VIDEO.is_file() else missing


EXPERIMENT = Experiment(
    about="HOG on twelve regions of vtest.avi and a Haar cascade on four. Recall is the working "
    "memory's, against running everything on every frame, over the second half of the video. cpu "
    "is in process seconds, with the arbiter's. hindsight throttles each module by what it will "
    "find, which no robot knows.",
    run=run,
    methods=("default", "mml", *PEERS, "hindsight"),
    other_methods=("random",),
    seeds=range(10),
    compare=compare,
    sections=sections,
    timed=True,
    problem=problem,
)
