"""Shows the arbiter's configuration as ROS parameters, and lets two kinds of them be set."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from mml_core.errors import MmlError
from mml_manager.gate.config import Budgeted
from mml_manager.gate.flat import flattened
from mml_manager.gate.gate import Gate

Setter = Callable[[float], None]


class Parameters:
    """Each `budget` and `importance` can be set. The others are read-only."""

    def __init__(self, node: Node, gate: Gate) -> None:
        self._node = node
        settable = list(_settable(gate))
        self._setters = {name: setter for name, _, setter in settable}
        values = flattened(gate.config) | {name: value for name, value, _ in settable}
        # rclpy would follow /clock with a callback for each tick. `SimulatedClock` reads it.
        node.remove_on_set_parameters_callback(node._time_source._on_parameter_event)
        node.undeclare_parameter("use_sim_time")
        node.declare_parameters("", [(n, each, self._descriptor(n)) for n, each in values.items()])
        node.add_on_set_parameters_callback(self._set)

    def _descriptor(self, name: str) -> ParameterDescriptor:
        is_settable = name in self._setters  # its type is dynamic, so that 2 passes as 2.0 does
        return ParameterDescriptor(read_only=not is_settable, dynamic_typing=is_settable)

    def _set(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        """All of them, or none."""
        if any(parameter.value is None for parameter in parameters):
            return SetParametersResult(successful=False, reason="it can be set, but not deleted")
        done: list[str] = []
        try:
            for parameter in parameters:
                self._setters[parameter.name](parameter.value)
                done.append(parameter.name)
        except MmlError as error:
            for name in reversed(done):
                self._setters[name](self._node.get_parameter(name).value)
            return SetParametersResult(successful=False, reason=str(error))
        for parameter in parameters:
            self._node.get_logger().info(f"{parameter.name} is now {parameter.value}")
        return SetParametersResult(successful=True)


def _settable(gate: Gate) -> Iterator[tuple[str, float, Setter]]:
    """Each one's name, its value and what sets it."""
    for name, resource in gate.config.resources.items():
        at = f"resources.{name}"
        if isinstance(resource, Budgeted):
            budget = partial(gate.set_budget, name)
            yield f"{at}.budget", resource.budget, budget
            for task, keys in resource.tasks.items():
                yield f"{at}.tasks.{task}.budget", keys.budget, partial(budget, task=task)
        for module, own in resource.modules.items():
            if own.override:
                continue
            key, importance = f"{at}.modules.{module}", partial(gate.set_importance, name, module)
            yield f"{key}.importance", own.importance, importance
            for task, in_task in own.tasks.items():
                if in_task.importance:
                    setter = partial(importance, task=task)
                    yield f"{key}.tasks.{task}.importance", in_task.importance, setter
