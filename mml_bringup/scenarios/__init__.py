"""The scenarios by name. Each is a `Preset`, whose `describe(settings)` returns a `Scenario`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mml_core.plugins import Registry

if TYPE_CHECKING:
    from mml_bringup.scenarios.assembly import Scenario
    from mml_bringup.settings import Settings
    from mml_core.graph import Node


@dataclass(frozen=True)
class Preset:
    describe: Callable[["Settings"], "Scenario"]
    epochs: int  # of a run, unless the user says otherwise
    parameters: Mapping[str, Any] = field(default_factory=dict)
    about: str = ""  # one line, for the list that `mml run` prints


def _ours(module: str, epochs: int, about: str, **parameters: Any) -> Preset:
    def describe(settings: "Settings") -> "Scenario":
        return import_module(f"{__name__}.{module}").describe(settings)

    return Preset(describe, epochs, parameters, about)


SCENARIOS = Registry(
    "scenario",
    {
        "reaching": _ours("reaching", 500, "An iCub reaches for a ball and minds its partner"),
        "navigation": _ours("navigation", 1000, "A rover shares one CPU among six modules"),
        "crowded": _ours("reaching", 500, "Reaching, with 20 useless modules", useless_modules=20),
        "crowded-navigation": _ours(
            "navigation", 1000, "Navigation, with 20 useless modules", useless_modules=20
        ),
        "busy": _ours("reaching", 500, "Reaching, with 12 balls and 2 partners", table="busy"),
        "lifelong": _ours("reaching", 1800, "Three busy tables take turns", table="lifelong"),
        "reaching-depth": _ours("reaching_depth", 300, "Reaching for balls at unknown heights"),
        "navigation-perceiver": _ours(
            "navigation_perceiver", 300, "Navigation, with a module that learns to see obstacles"
        ),
    },
    "a Preset(describe, epochs)",
    lambda found: isinstance(found, Preset),
)


def listing() -> str:
    """A line for each scenario. Other packages' are named, and not imported."""
    about = {name: preset.about for name, preset in SCENARIOS.built_in.items()}
    return "\n".join(f"{name:22}{about.get(name, '')}".rstrip() for name in SCENARIOS.names())


def describe(settings: "Settings") -> "Scenario":
    from mml_bringup.scenarios.own_modules import add_modules

    preset = SCENARIOS.find(settings.scenario)
    parameters = {**preset.parameters, **settings.parameters}
    scenario = preset.describe(settings.model_copy(update={"parameters": parameters}))
    add_modules(scenario, settings)
    return scenario


def graph_of(settings: "Settings") -> list["Node"]:
    import cv2

    # OpenCV's threads cost more than they save on small frames, and take cores from other nodes.
    cv2.setNumThreads(0)
    return describe(settings).nodes(settings)
