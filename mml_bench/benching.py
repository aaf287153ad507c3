"""Runs an experiment's trials in parallel, keeps each as it ends, and writes the results."""

import hashlib
import math
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from textwrap import fill
from typing import Any

from joblib import delayed
from pydantic import BaseModel, Field, ValidationError

from mml_analysis.page import Section, write_page
from mml_analysis.progress import progress
from mml_analysis.results import Row, result_sections, write_results
from mml_bench import benches
from mml_bench.benches._methods import OWN_SEARCHES
from mml_bench.benches._outside import fingerprint, import_parts, outside_parts
from mml_bench.experiment import Measured
from mml_bringup.workers import in_parallel, workers
from mml_core.errors import MmlError, describe_invalid, unknown
from mml_core.files import load_versioned, new_folder, save_versioned
from mml_core.interrupts import stops_deferred

VERSION = 1
PACKAGES = (
    "mml_core",
    "mml_ros",
    "mml_manager",
    "perception_modules",
    "scene_memory",
    "task_policies",
    "world_bridges",
    "mml_analysis",
    "mml_bringup",
    "mml_replay",
    "mml_bench",
)
TRIALS = "trials"
TEXT_WIDTH = 100

Key = tuple[str, str, int]  # bench, method, seed
Keep = Callable[[Key, Measured], None]


def plan(names: Sequence[str], methods: Sequence[str] | None, seeds: range | None) -> list[Key]:
    """Each experiment runs those `methods` that it has; with `default` it has users' own."""
    experiments = {name: benches.load(name) for name in names}
    own = [method for method in methods or () if outside_parts("", method)]
    offered = {
        name: [*e.methods, *e.other_methods, *(own if "default" in e.methods else ())]
        for name, e in experiments.items()
    }
    known = dict.fromkeys(method for offer in offered.values() for method in offer)
    for method in methods or ():
        if method not in known:
            yours = "your learner as MODULE:CLASS" if "default" in known else ""
            raise unknown("method", method, known, yours)
    return [
        (name, method, seed)
        for name, experiment in experiments.items()
        for seed in seeds or experiment.seeds
        for method in dict.fromkeys(methods or experiment.methods)
        if method in offered[name]
    ]


def bench_folder(wanted: Path | None, name: str, keys: Collection[Key] = ()) -> Path:
    """A new folder, or one that an earlier bench began."""
    outside = _outside_code({key[:2] for key in keys})
    if wanted and (stored := _stored_trials(wanted)):
        if any(
            trial.code != _code_fingerprint()
            or {**trial.outside, **outside} != {**outside, **trial.outside}
            for trial in stored.values()
        ):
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
        print(f"Running {len(missing)} trials. Each is kept in {folder} as it ends", flush=True)
        keep = partial(_keep, folder.resolve(), _code_fingerprint())
        with workers(jobs, cluster), progress("trial", len(missing)) as advance:
            for ended in _trials(missing, None if cluster else keep):
                if cluster:
                    keep(*ended)
                advance()


def has_trials(folder: Path) -> bool:
    return any((folder / TRIALS).glob("*.json"))


def write_outputs(folder: Path) -> Path:
    """results.csv and report.html hold every trial in the folder, so a rerun only adds to them."""
    stored = _stored_trials(folder)
    found = {name for name, _, _ in stored}
    names = [name for name in benches.THESIS if name in found] + sorted(found - {*benches.THESIS})
    all_rows: list[Row] = []
    sections: list[Section] = []
    for name in names:
        experiment = benches.load(name)
        rank = {m: n for n, m in enumerate([*experiment.methods, *experiment.other_methods])}
        keys = sorted(
            (k for k in stored if k[0] == name), key=lambda k: (rank.get(k[1], len(rank)), k)
        )
        trials = {key[1:]: Measured(stored[key].rows, stored[key].details) for key in keys}
        rows = [row for trial in trials.values() for row in trial.rows] + experiment.compare(trials)
        first, *others = tables = result_sections(rows, experiment.published)
        first.text = f"{experiment.about} Number of seeds: {len({seed for _, seed in trials})}."
        sections += [first, *others, *experiment.sections(trials)]
        all_rows += rows
        print(f"\n{fill(first.text, TEXT_WIDTH)}")
        for section in tables:
            _print_table(section.table)
    write_results(folder / "results.csv", all_rows)
    is_single = len({seed for _, _, seed in stored}) == 1
    summary = (
        "One seed gives no intervals, and its differences may be luck."
        if is_single
        else "Means over seeds, with 95% intervals."
    ) + " Published figures stand in brackets."
    print(f"\n{summary}")
    return write_page(folder / "report.html", f"mml bench: {', '.join(names)}", summary, sections)


def _keep(folder: Path, code: str, key: Key, measured: Measured) -> None:
    content = dict(zip(("bench", "method", "seed"), key, strict=True))
    content |= {"code": code, "outside": _outside_code([key[:2]]), **measured._asdict()}
    with stops_deferred():
        (folder / TRIALS).mkdir(exist_ok=True)
        save_versioned(_trial_path(folder, key), "trial", VERSION, content)


def _run_trial(key: Key, keep: Keep | None) -> tuple[Key, Measured]:
    """The worker keeps its own result, which Ctrl-C would drop from the queue to its parent."""
    name, method, seed = key
    import_parts([(name, method)])
    measured = benches.load(name).run(method, seed)
    if keep:
        keep(key, measured)
    return key, measured


def _trials(keys: Sequence[Key], keep: Keep | None) -> Iterator[tuple[Key, Measured]]:
    timed = {name for name in {key[0] for key in keys} if benches.load(name).timed}
    calls = [delayed(_run_trial)(key, keep) for key in keys if key[0] not in timed]
    if calls:
        yield from in_parallel(calls, "generator_unordered")
    yield from (_run_trial(key, keep) for key in keys if key[0] in timed)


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
    for path in sorted(OWN_SEARCHES.glob("*.json")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _outside_code(trials: Collection[tuple[str, str]]) -> dict[str, str]:
    return {package: fingerprint(package) for package in import_parts(trials)}


class _StoredTrial(BaseModel):
    bench: str
    method: str
    seed: int
    code: str
    outside: dict[str, str] = {}  # the fingerprints of users' packages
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
