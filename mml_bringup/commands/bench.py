import re
import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mml_bringup import benches
from mml_core.errors import MmlError, install_hint
from mml_core.interrupts import on_stop_signals

MOST_SEEDS = 100_000


def parse_seeds(text: str) -> range:
    match = re.fullmatch(r"(\d{1,18}):(\d{1,18})", text.strip())
    seeds = range(int(match[1]), int(match[2])) if match else range(0)
    if not 0 < len(seeds) <= MOST_SEEDS:
        raise MmlError(
            f"--seeds takes FIRST:STOP, such as 0:20, for 1 to {MOST_SEEDS} seeds, not '{text}'"
        )
    return seeds


def command(
    name: Annotated[str, Argument(help=f"{', '.join(benches.names())}; or thesis, or all.")],
    out: Annotated[
        Path | None, Option(help="An empty folder, or an earlier bench's to resume.")
    ] = None,
    seeds: Annotated[str | None, Option(metavar="FIRST:STOP")] = None,
    methods: Annotated[str | None, Option(metavar="M,...")] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Processes. [default: one for each core]")
    ] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
) -> None:
    """Run an experiment, and write results.csv and report.html."""
    try:
        from mml_bringup import benching
    except ModuleNotFoundError as error:
        raise MmlError(f"{error}. {install_hint('bench')}") from error

    runnable = []
    for each in {"all": benches.names(), "thesis": benches.THESIS}.get(name, [name]):
        if not (problem := benches.load(each).problem()):
            runnable.append(each)
        elif name == "all":
            print(f"Skipping {each}: {problem}")
        else:
            raise MmlError(problem)
    chosen = [method.strip() for method in methods.split(",")] if methods else None
    keys = benching.plan(runnable, chosen, parse_seeds(seeds) if seeds else None)
    folder = benching.bench_folder(out, name)
    try:
        with on_stop_signals(signal.default_int_handler):
            benching.run_missing(keys, folder, jobs or -1, cluster)
    except KeyboardInterrupt:
        print(f"Interrupted. To go on, run it again with --out {folder}")
        raise
    print(f"Report: {benching.write_outputs(folder)}")
