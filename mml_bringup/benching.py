"""Runs an experiment's trials in parallel, keeps each as it ends, and writes the results."""

import hashlib
import math
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed, parallel_config
from pydantic import BaseModel, Field, ValidationError
from rich.progress import track

from mml_analysis.page import Section, write_page
from mml_analysis.results import Row, result_sections, write_results
from mml_bringup import benches
from mml_bringup.experiment import Measured
from mml_core.errors import MmlError, describe_invalid, unknown
from mml_core.files import load_versioned, new_folder, save_versioned

VERSION = 1
PACKAGES = (
    "mml_core",
    "mml_manager",
    "perception_modules",
    "scene_memory",
    "task_policies",
    "world_bridges",
    "mml_bringup",
)
TRIALS = "trials"
SECONDS_TO_REACH_CLUSTER = 10

Key = tuple[str, str, int]  # bench, method, seed


def plan(names: Sequence[str], methods: Sequence[str] | None, seeds: range | None) -> list[Key]:
    """Of `methods`, each experiment runs those that it has."""
    experiments = {name: benches.load(name) for name in names}
    offered = {name: [*e.methods, *e.other_methods] for name, e in experiments.items()}
    known = dict.fromkeys(method for offer in offered.values() for method in offer)
    for method in methods or ():
        if method not in known:
            raise unknown("method", method, known)
    return [
        (name, method, seed)
        for name, experiment in experiments.items()
        for seed in seeds or experiment.seeds
        for method in dict.fromkeys(methods or experiment.methods)
        if method in offered[name]
    ]


def bench_folder(wanted: Path | None, name: str) -> Path:
    """A new folder, or one that an earlier bench began."""
    if wanted and (stored := _stored_trials(wanted)):
        if any(trial.code != _code_fingerprint() for trial in stored.values()):
            raise MmlError(
                f"{wanted} holds trials of other code, and they must not mix with new ones"
            )
        return wanted
    return new_folder(wanted, f"bench-{name}")


def run_missing(keys: Sequence[Key], folder: Path, jobs: int, cluster: str | None) -> None:
    missing = [key for key in keys if not _trial_path(folder, key).exists()]
    if len(missing) < len(keys):
        print(f"Resuming: {len(keys) - len(missing)} of {len(keys)} trials are already in {folder}")
    if missing:
        code = _code_fingerprint()
        with _backend(jobs, cluster):
            ended = track(_trials(missing), "trials", total=len(missing), refresh_per_second=1)
            for (name, method, seed), measured in ended:
                content = {"bench": name, "method": method, "seed": seed, "code": code}
                content |= measured._asdict()
                (folder / TRIALS).mkdir(exist_ok=True)
                save_versioned(_trial_path(folder, (name, method, seed)), "trial", VERSION, content)


def write_outputs(folder: Path) -> Path:
    """results.csv and report.html hold every trial in the folder, so a rerun only adds to them."""
    stored = _stored_trials(folder)
    names = sorted({name for name, _, _ in stored})
    all_rows: list[Row] = []
    sections: list[Section] = []
    for name in names:
        experiment = benches.load(name)
        rank = {m: n for n, m in enumerate([*experiment.methods, *experiment.other_methods])}
        keys = sorted((k for k in stored if k[0] == name), key=lambda k: (rank.get(k[1], -1), k))
        trials = {key[1:]: Measured(stored[key].rows, stored[key].details) for key in keys}
        rows = [row for trial in trials.values() for row in trial.rows] + experiment.compare(trials)
        first, *others = tables = result_sections(rows, experiment.published)
        first.text = f"{experiment.about} Seeds: {len({seed for _, seed in trials})}."
        sections += [first, *others, *experiment.sections(trials)]
        all_rows += rows
        for section in tables:
            _print_table(section.table)
    write_results(folder / "results.csv", all_rows)
    summary = "Means over seeds, with 95% intervals. Published figures stand in brackets."
    return write_page(folder / "report.html", f"mml bench: {', '.join(names)}", summary, sections)


def _run_trial(key: Key) -> tuple[Key, Measured]:
    name, method, seed = key
    return key, benches.load(name).run(method, seed)


def _trials(keys: Sequence[Key]) -> Iterator[tuple[Key, Measured]]:
    timed = {name for name in {key[0] for key in keys} if benches.load(name).timed}
    calls = [delayed(_run_trial)(key) for key in keys if key[0] not in timed]
    if calls:
        yield from Parallel(return_as="generator_unordered", batch_size=1)(calls)
    yield from (_run_trial(key) for key in keys if key[0] in timed)


@contextmanager
def _backend(jobs: int, cluster: str | None) -> Iterator[None]:
    if cluster is None:
        with parallel_config(
            "loky",
            n_jobs=jobs,
            inner_max_num_threads=1,
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),
        ):
            yield
        return
    try:
        from distributed import Client

        client = Client(cluster, timeout=SECONDS_TO_REACH_CLUSTER)
    except (ImportError, OSError, ValueError) as error:
        raise MmlError(f"Cannot use the Dask cluster at {cluster}: {error}") from error
    with client, parallel_config("dask", n_jobs=-1):
        yield


def _trial_path(folder: Path, key: Key) -> Path:
    return folder / TRIALS / "{}.{}.{}.json".format(*key)


@cache
def _code_fingerprint() -> str:
    """Of our packages' source, and of the settings that `mml search` stored."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for package in PACKAGES:
        for path in sorted((root / package).rglob("*")):
            if path.suffix in (".py", ".json"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class _StoredTrial(BaseModel):
    bench: str
    method: str
    seed: int
    code: str
    rows: list[Row] = Field(min_length=1)
    details: Any


def _stored_trials(folder: Path) -> dict[Key, _StoredTrial]:
    trials = {}
    for path in (folder / TRIALS).glob("*.json"):
        try:
            trial = _StoredTrial.model_validate(load_versioned(path, "trial", VERSION))
        except (MmlError, ValidationError) as error:
            cause = error if isinstance(error, MmlError) else f"{path}: {describe_invalid(error)}"
            raise MmlError(f"{cause}. If you delete a trial's file, it runs again") from error
        trials[trial.bench, trial.method, trial.seed] = trial
    return trials


def _print_table(cells: Sequence[Sequence[object]]) -> None:
    """A row for each method, with as many of the first metrics as the terminal has room for."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    columns: list[list[str]] = []
    for column in cells:
        width = max(len(str(cell)) for cell in column) + 2
        if (room := room - width) < 0 and len(columns) > 1:
            break
        columns.append([str(cell).ljust(width) for cell in column])
    for row in zip(*columns, strict=True):
        print("".join(row).rstrip())
