"""Puts users' perception modules into any scenario, beside its own or in their place."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from mml_bringup.scenarios.assembly import Scenario
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Node
from mml_core.plugins import Registry
from perception_modules.compute_module import ComputeModule
from perception_modules.gaze_module import GazeModule

MODULES: Registry[Any] = Registry(
    "module",
    {},
    "a subclass of GazeModule or ComputeModule",
    lambda found: isinstance(found, type) and issubclass(found, GazeModule | ComputeModule),
)


def parse_modules(typed: Iterable[str]) -> dict[str, str]:
    """From `[NAME=]MODULE`s to the setting `modules`. A module's own name is its class's."""
    modules = {}
    for text in typed:
        name, _, module = (part.strip() for part in text.rpartition("="))
        name = name or module.rpartition(":")[2].lower()
        if name in modules:
            raise MmlError(f"Two modules are called '{name}'. Give one as NAME={module}")
        modules[name] = module
    return modules


def module_node(name: str, kind: Any, *arguments: Any, always_runs: bool = False) -> Node:
    """A `GazeModule` is `kind(*arguments)`, and a `ComputeModule` `kind(name, *arguments)`."""
    outputs = [topics.request_of(name), topics.observations_of(name)]
    if issubclass(kind, GazeModule):
        return Node(
            name, partial(kind, *arguments), [topics.TICK, topics.FRAME, topics.CAMERA], outputs
        )
    build = partial(kind, None if always_runs else name, *arguments)
    return Node(name, build, [topics.TICK, topics.GRANT, topics.FRAME, topics.CAMERA], outputs)


def add_modules(scenario: Scenario, settings: Settings) -> None:
    nodes = {node.name: node for node in scenario.modules}
    for name, reference in settings.modules.items():
        kind = MODULES.find(reference)
        if issubclass(kind, GazeModule) and topics.GAZE not in scenario.commands:
            raise MmlError(f"'{reference}' asks for a gaze, and {settings.scenario} has none")
        arguments = [kind.run_time] if issubclass(kind, ComputeModule) else []
        always_runs = settings.learner == "unconstrained"
        nodes[name] = module_node(name, kind, *arguments, always_runs=always_runs)
        scenario.run_times = {**scenario.run_times, name: getattr(kind, "run_time", 1)}
    scenario.modules = list(nodes.values())
