"""The experiments of `mml bench`: each file exports one `EXPERIMENT`, named after the file."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from mml_core.errors import unknown

if TYPE_CHECKING:
    from mml_bench.experiment import Experiment

THESIS = ("reaching", "knockout", "sequence", "navigation", "modularity")  # as in the manual


def names() -> list[str]:
    found = (module.name for module in iter_modules(__path__))
    return [name.replace("_", "-") for name in found if not name.startswith("_")]


def load(name: str) -> "Experiment":
    """Ours, or the comparison of learners on a user's scenario."""
    if name in names():
        return import_module(f"{__name__}.{name.replace('-', '_')}").EXPERIMENT
    from mml_bench.benches._outside import SCENARIOS, scenario_bench

    if not SCENARIOS.is_outside(name):
        raise unknown("bench", name, [*names(), "thesis", "all"], "your scenario as MODULE:NAME")
    return scenario_bench(name)
