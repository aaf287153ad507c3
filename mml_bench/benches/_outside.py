"""Users' own scenarios as benches, and their learners and modules as methods."""

import hashlib
import sys
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from mml_bench.benches._methods import parse_method, settings_for, success_curve
from mml_bench.experiment import Experiment, Measured, leads_over, rows_of
from mml_bringup.direct import run_direct
from mml_bringup.scenarios import SCENARIOS
from mml_bringup.scenarios.own_modules import MODULES
from mml_core.plugins import Registry, allow
from mml_manager.learners import LEARNERS

REFERENCE = "round-robin"
POINTS_OF_A_CURVE = 10


def outside_parts(bench: str, method: str) -> list[tuple[Registry[Any], str]]:
    """What a trial needs that is not ours."""
    learner, modules = parse_method(method)
    named: list[tuple[Registry[Any], str]] = [(SCENARIOS, bench), (LEARNERS, learner)]
    outside = [(registry, name) for registry, name in named if registry.is_outside(name)]
    return outside + [(MODULES, module) for module in modules.values()]


def import_parts(trials: Iterable[tuple[str, str]]) -> set[str]:
    """For benches and methods that the user typed. Gives the top-level packages that hold them."""
    packages = set()
    for registry, name in (part for trial in trials for part in outside_parts(*trial)):
        allow(name)
        registry.find(name)
        packages.add(registry.package_of(name))
    return packages


@cache
def fingerprint(package: str) -> str:
    imported = sys.modules[package]
    folders = getattr(imported, "__path__", ())
    files = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
    source = b"".join(path.read_bytes() for path in files or [Path(str(imported.__file__))])
    return hashlib.sha256(source).hexdigest()[:16]


def scenario_bench(scenario: str) -> Experiment:
    epochs = SCENARIOS.find(scenario).epochs
    return Experiment(
        about=f"Scenario {scenario}, for {epochs} epochs. Success, in %, and reward are of the "
        f"later half; lead is in points of success over {REFERENCE} on the same seed.",
        run=partial(_run, scenario, epochs),
        methods=(REFERENCE, "random", "mml", "default"),
        seeds=range(10),
        compare=partial(leads_over, REFERENCE, metric="lead"),
    )


def _run(scenario: str, epochs: int, method: str, seed: int) -> Measured:
    result = run_direct(settings_for(method, scenario, "default", seed, epochs=epochs))
    metrics = {
        "success": result.percent(first=epochs // 2),
        "reward": fmean(epoch.reward for epoch in result.epochs[epochs // 2 :]),
        **success_curve(result, max(1, epochs // POINTS_OF_A_CURVE)),
    }
    return Measured(rows_of(scenario, method, seed, metrics))
