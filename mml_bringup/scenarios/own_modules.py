"""Puts users' perception modules into any scenario, beside its own or in their place."""

from collections.abc import Iterable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from mml_bringup.scenarios.assembly import Scenario, compute_node, gaze_node
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError, shown
from mml_core.graph import Node, Wrapper
from mml_core.plugins import Registry
from mml_core.records import Frame, Observation, Request
from perception_modules.compute_module import ComputeModule, Result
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


class Checked(Wrapper):
    """Makes a user's module act alike under every runner, and names it if its answer is wrong.

    By direct calls the modules share one frame, and answers pass unconverted.
    """

    def __init__(self, name: str, kind: Any, *arguments: Any) -> None:
        try:
            signature(kind).bind(*arguments)
        except TypeError as error:
            raise MmlError(f"Cannot build {kind.__name__}{arguments or '()'}: {error}") from error
        super().__init__(kind(*arguments))
        self._name = name

    def step(self, *inputs: Any) -> tuple[Request, Result]:
        *first, frame, camera = inputs
        answer = self.part.step(*first, Frame(lambda: frame.pixels.copy()), camera)
        try:
            return _plain(*answer)
        except (AttributeError, TypeError, ValueError) as error:
            raise MmlError(
                f"Module '{self._name}' must answer with a Request and a list of Observations, "
                f"all of finite numbers, not {shown(answer, 300)}"
            ) from error


def _plain(request: Request, seen: Result) -> tuple[Request, Result]:
    """With Python's own numbers, as a ROS message would deliver them."""

    def finite(values: Any) -> Any:
        return np.asarray_chkfinite(values, np.float64).tolist()

    target = None if request.target is None else tuple(finite(np.reshape(request.target, 3)))
    observations = [
        Observation(x, y, z, int(kind), hue, sigma, int(moving))
        for x, y, z, kind, hue, sigma, moving in map(finite, () if seen is None else seen)
    ]
    return Request(finite(float(request.activity)), target), None if seen is None else observations


def module_node(name: str, kind: Any, *arguments: Any, always_runs: bool = False) -> Node:
    """Wires a perception module of your own into a scenario.

    Args:
        name: The module's name, which is also that of its node and its grant.
        kind: A `GazeModule`, built as `kind(*arguments)`, or a `ComputeModule`, built as
            `kind(name, *arguments)`.
        *arguments: For its constructor.
        always_runs: Whether a `ComputeModule` works without the grant.

    Returns:
        An entry for `Scenario.modules`. Its part raises an `MmlError` if an answer is not valid.
    """
    if issubclass(kind, GazeModule):
        return gaze_node(name, partial(Checked, name, kind, *arguments))
    needs = None if always_runs else name
    return compute_node(name, partial(Checked, name, kind, needs, *arguments))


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
