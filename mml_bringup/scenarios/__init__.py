"""The scenarios by name. Each is a module whose `describe(settings)` returns a `Scenario`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from mml_core.errors import pick

if TYPE_CHECKING:
    from mml_bringup.scenarios.assembly import Scenario
    from mml_bringup.settings import Settings
    from mml_core.graph import Node


class Preset(NamedTuple):
    module: str
    parameters: dict[str, Any]
    epochs: int  # of a run, unless the user says otherwise


PRESETS = {
    "reaching": Preset("reaching", {}, 500),
    "navigation": Preset("navigation", {}, 1000),
    "crowded": Preset("reaching", {"useless_modules": 20}, 500),
    "crowded-navigation": Preset("navigation", {"useless_modules": 20}, 1000),
    "busy": Preset("reaching", {"table": "busy"}, 500),
    "lifelong": Preset("reaching", {"table": "lifelong"}, 1800),
    "reaching-depth": Preset("reaching_depth", {}, 300),
    "navigation-perceiver": Preset("navigation_perceiver", {}, 300),
}


def describe(settings: "Settings") -> "Scenario":
    preset = pick("scenario", settings.scenario, PRESETS)
    parameters = {**preset.parameters, **settings.parameters}
    module = import_module(f"{__name__}.{preset.module}")
    return module.describe(settings.model_copy(update={"parameters": parameters}))


def graph_of(settings: "Settings") -> list["Node"]:
    import cv2

    # OpenCV's threads cost more than they save on small frames, and take cores from other nodes.
    cv2.setNumThreads(0)
    return describe(settings).nodes(settings)
