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


def _ours(module: str, epochs: int, **parameters: Any) -> Preset:
    def describe(settings: "Settings") -> "Scenario":
        return import_module(f"{__name__}.{module}").describe(settings)

    return Preset(describe, epochs, parameters)


SCENARIOS = Registry(
    "scenario",
    {
        "reaching": _ours("reaching", 500),
        "navigation": _ours("navigation", 1000),
        "crowded": _ours("reaching", 500, useless_modules=20),
        "crowded-navigation": _ours("navigation", 1000, useless_modules=20),
        "busy": _ours("reaching", 500, table="busy"),
        "lifelong": _ours("reaching", 1800, table="lifelong"),
        "reaching-depth": _ours("reaching_depth", 300),
        "navigation-perceiver": _ours("navigation_perceiver", 300),
    },
    "a Preset(describe, epochs)",
    lambda found: isinstance(found, Preset),
)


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
