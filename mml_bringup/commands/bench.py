import os
import re
import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mml_bench import benches
from mml_core.errors import MmlError, require_extra, shown
from mml_core.interrupts import on_stop_signals

MOST_SEEDS = 100_000
MOST_JOBS = 1024


def parse_seeds(text: str) -> range:
    match = re.fullmatch(r"(\d{1,18}):(\d{1,18})", text.strip())
    seeds = range(int(match[1]), int(match[2])) if match else range(0)
    if not 0 < len(seeds) <= MOST_SEEDS:
        raise MmlError(
            f"--seeds takes FIRST:STOP, such as 0:20, for 1 to {MOST_SEEDS} seeds, "
            f"not '{shown(text)}'"
        )
    return seeds


def command(
    name: Annotated[
        str,
        Argument(
            help=f"{', '.join(benches.names())}; thesis; all; or your scenario, as MODULE:NAME."
        ),
    ],
    out: Annotated[
        Path | None, Option(help="An empty folder, or an earlier bench's to resume.")
    ] = None,
    seeds: Annotated[
        str | None, Option(metavar="FIRST:STOP", help="0:1 is one seed, for a first look.")
    ] = None,
    methods: Annotated[
        str | None,
        Option(
            metavar="M,...", help="Also your own: MODULE:CLASS, or LEARNER+[NAME=]MODULE:CLASS."
        ),
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, max=MOST_JOBS, help="Processes. [default: one for each core]")
    ] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    clips: Annotated[
        Path | None,
        Option(metavar="DIR", help="For video: a folder of videos. [default: opencv-doc's]"),
    ] = None,
    detector: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="For video: NanoDet-m's .param or FastestDet's .onnx. [default: HOG]",
        ),
    ] = None,
) -> None:
    """Run an experiment, and write results.csv and report.html."""
    require_extra("bench", "joblib")
    from mml_bench import benching
    from mml_core.plugins import allow

    allow(name)
    for variable, path in {"MML_CLIPS": clips, "MML_DETECTOR": detector}.items():
        if path and name not in ("video", "video-live", "all"):
            raise MmlError(f"--clips and --detector are for the video benches, not {shown(name)}")
        if path:
            os.environ[variable] = str(path.expanduser().resolve())
    runnable = []
    groups = {"all": [each for each in benches.names() if each != "soak"], "thesis": benches.THESIS}
    for each in groups.get(name, [name]):
        if not (problem := benches.load(each).problem()):
            runnable.append(each)
        elif name == "all":
            print(f"Skipping {each}: {problem}")
        else:
            raise MmlError(problem)
    chosen = [method.strip() for method in methods.split(",")] if methods is not None else None
    keys = benching.plan(runnable, chosen, parse_seeds(seeds) if seeds is not None else None)
    folder = benching.bench_folder(out, name, keys)
    try:
        with on_stop_signals(signal.default_int_handler):
            benching.run_missing(keys, folder, jobs or -1, cluster)
    except KeyboardInterrupt:
        if benching.has_trials(folder):
            print(f"Report of the finished trials: {benching.write_outputs(folder)}")
        print(f"Interrupted. To go on, run it again with --out {folder}")
        raise
    print(f"Report: {benching.write_outputs(folder)}")
