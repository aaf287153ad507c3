"""The keys of an arbiter's file. Times are in seconds. docs/reference.md explains them."""

import math
import os
import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from mml_core.errors import shown
from mml_core.models import Strict, UsablePath
from mml_core.records import STEP_SECONDS
from mml_manager.adapters.fields import Fields
from mml_manager.waits import DEFAULT_FACTOR

WORD = r"[A-Za-z_][A-Za-z0-9_]*"
SHORTEST_PERIOD = 0.01
LEAST_CORES = 0.01
MOST_TOGETHER = 15
MOST_TASKS = 100
LONGEST_TASK = 200  # characters of its name


def _matching(pattern: str, wanted: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if len(text) > 200 or not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:200]!r} is not {wanted}")
        return text

    return check


def _fields_or_none(stop: Any) -> Any:
    if isinstance(stop, dict) or stop is None:
        return stop
    if str(stop).lower() not in ("none", "false"):
        raise ValueError("write the fields of a message, as {data: [0.0, 0.0]}, or `none`")
    return "none"


Stop = Annotated[dict[str, Any] | Literal["none"] | None, BeforeValidator(_fields_or_none)]
Name = Annotated[str, AfterValidator(_matching(WORD, "a name of letters, digits and underscores"))]
Topic = Annotated[str, AfterValidator(_matching(rf"(~?/)?{WORD}(/{WORD})*", "a ROS topic name"))]
Pattern = Annotated[
    str, AfterValidator(_matching(rf"(/{WORD})*/\*(/{WORD})*", "a topic with one *, as /*/look_at"))
]
TypeName = Annotated[
    str,
    AfterValidator(
        _matching(rf"{WORD}/(msg/|action/)?{WORD}", "a type, as geometry_msgs/msg/Twist")
    ),
    AfterValidator(lambda name: name if name.count("/") == 2 else name.replace("/", "/msg/")),
]
# Strict, or `true` would pass for 1.0. Integers still do.
Positive = Annotated[float, Field(gt=0, le=1e12, strict=True)]
NonNegative = Annotated[float, Field(ge=0, le=1e12, strict=True)]
Limit = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=True)]
Factor = Annotated[float, Field(ge=1, strict=True, allow_inf_nan=True)]
Period = Annotated[float, Field(ge=SHORTEST_PERIOD, le=1e6, strict=True)]


def _number_or_measure(cost: Any) -> Any:
    if isinstance(cost, str) and cost.lower() not in ("cpu", "delay"):
        raise ValueError(f"it should be `cpu`, `delay` or a plain number, not '{shown(cost)}'")
    return cost.lower() if isinstance(cost, str) else _NUMBER_OR_NONE.validate_python(cost)


_NUMBER_OR_NONE: TypeAdapter[float | None] = TypeAdapter(Positive | None)
Cost = Annotated[float | Literal["cpu", "delay"] | None, PlainValidator(_number_or_measure)]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else [] if value is None else value


def _by_whole_name(tasks: Any) -> Any:
    """A dot in a key nests it, as in ROS. This joins a task's name such as `pick.grasp` again."""
    if not isinstance(tasks, dict):
        return tasks
    joined: dict[str, Any] = {}
    for name, keys in tasks.items():
        items = keys.items() if isinstance(keys, dict) else ()
        if inner := {key: each for key, each in items if isinstance(each, dict) and each}:
            joined |= {f"{name}.{rest}": each for rest, each in _by_whole_name(inner).items()}
            keys = {key: each for key, each in items if key not in inner}
        if keys or not inner:
            joined[name] = keys
    return joined


TaskName = Annotated[
    str,
    AfterValidator(_matching(r"(?s)\S(.*\S)?", "a task's name: 1 to 200 characters, unpadded")),
]
Settings = TypeVar("Settings")
ByTask = Annotated[
    dict[TaskName, Settings], BeforeValidator(_by_whole_name), Field(max_length=MOST_TASKS)
]


class ModuleInTask(Strict):
    max_wait: Limit | None = None
    importance: Positive | None = None
    enabled: bool | None = None


class BudgetInTask(Strict):
    budget: Positive


class Lock(Strict):
    topic: Topic
    timeout: NonNegative = 0.0
    spares: Annotated[list[Name], BeforeValidator(_listed)] = []


class Module(Strict):
    timeout: Period = 0.5
    max_wait: Limit | None = None
    override: bool = False
    importance: Positive = 1.0
    enabled: bool = True
    tasks: ByTask[ModuleInTask] = {}
    needs: list[Name] = []
    activity: Topic | None = None
    hint: Topic | None = None
    observations: Topic | None = None
    fields: Fields | None = None

    @property
    def promised_wait(self) -> float | None:
        """Its `max_wait`, unless that is `.inf`, which releases it from any bound."""
        return None if self.max_wait == math.inf else self.max_wait

    renamed_from: Name | None = None

    def in_task(self, task: str | None) -> Self:
        """With its settings for that task in place. One that is off is promised no wait."""
        own = self.tasks[task].model_dump(exclude_none=True) if task in self.tasks else {}
        if not own.get("enabled", self.enabled):
            own["max_wait"] = None
        return self.model_copy(update=own) if own else self


class Requester(Module):
    topic: Topic | None = None
    action: Topic | None = None
    min_dwell: NonNegative | None = None


class Ends(Strict):
    input: Topic
    output: Topic


class Worker(Module):
    input: Topic
    output: Topic
    together: Annotated[dict[Name, Ends], Field(max_length=MOST_TOGETHER)] = {}
    slop: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    done: Topic | None = None
    cost: Cost = None
    also_costs: dict[Name, Positive] = {}
    tracked: Topic | None = None
    skip_unchanged: bool = False

    @property
    def ends(self) -> list[Ends]:
        """Each input with its output, its own first."""
        return [Ends(input=self.input, output=self.output), *self.together.values()]

    @property
    def stated_cost(self) -> float | None:
        return None if isinstance(self.cost, str) else self.cost


class Shared(Strict):
    locks: dict[Name, Lock] = {}
    strategy: UsablePath | None = None
    max_wait_factor: Factor | None = DEFAULT_FACTOR
    order: list[Name] = []

    @field_validator("modules", check_fields=False)
    @classmethod
    def _in_order(cls, modules: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """ROS's tools sort keys by name, so a list says the order where that matters."""
        return {n: modules[n] for n in info.data.get("order", ()) if n in modules} | modules


class Exclusive(Shared):
    output: Topic | None = None
    action: Topic | None = None
    modules: dict[Name, Requester] = {}
    discover: Pattern | None = None
    type: TypeName | None = None
    stop: Stop = None
    period: Period | None = None
    min_dwell: NonNegative = 0.0
    max_hold: Period = 10.0

    def step_seconds(self) -> float:
        """Unless stated: a scenario's step, or less, so that `max_wait` leaves half to learning."""
        if self.period:
            return self.period
        fitting, modules = STEP_SECONDS, self.modules.values()
        for task in {None, *(task for module in modules for task in module.tasks)}:
            if waits := [
                wait for module in modules if (wait := module.in_task(task).promised_wait)
            ]:
                fitting = min(fitting, min(waits) / (2 * len(waits)))
        return max(SHORTEST_PERIOD, fitting)

    def in_task(self, task: str | None) -> Self:
        """With the settings for that task in place. The period is the same in every task."""
        modules = {name: module.in_task(task) for name, module in self.modules.items()}
        return self.model_copy(update={"modules": modules, "period": self.step_seconds()})

    def dwell_of(self, name: str) -> float:
        own = self.modules[name].min_dwell if name in self.modules else None
        return self.min_dwell if own is None else own


class Budgeted(Shared):
    budget: Positive
    keep_free: NonNegative | None = None
    modules: dict[Name, Worker] = {}
    window: Period = 5.0
    tasks: ByTask[BudgetInTask] = {}

    def in_task(self, task: str | None) -> Self:
        """With the settings for that task in place."""
        modules = {name: module.in_task(task) for name, module in self.modules.items()}
        budget = self.tasks[task].budget if task in self.tasks else self.budget
        return self.model_copy(update={"modules": modules, "budget": budget})

    @model_validator(mode="before")
    @classmethod
    def _with_a_ceiling(cls, keys: Any) -> Any:
        """Beside `keep_free`, the budget is by default what an idle machine could give."""
        if not isinstance(keys, dict) or keys.get("keep_free") is None:
            return keys
        free = keys["keep_free"] if isinstance(keys["keep_free"], int | float) else 0
        return {"budget": max(LEAST_CORES, (os.cpu_count() or 1) - max(0, min(free, 1e6))), **keys}


class Memory(Strict):
    radius: Positive


class Task(Strict):
    topic: Topic


class Reward(Strict):
    topic: Topic | None = None
    success: Topic | None = None
    failure: Topic | None = None
    action: Annotated[list[Topic], BeforeValidator(_listed), Field(max_length=100)] = []
    memory: Memory | None = None
    limit: Positive = 1e6

    @property
    def is_of_task(self) -> bool:
        return bool(self.topic or self.success or self.failure or self.action)

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.action or (self.success and self.failure))


class Compare(Strict):
    baseline: Annotated[str, Field(min_length=1, max_length=4096, pattern="^[^\0]*$")]
    by: Literal["episode", "time"] | None = None
    carry_over: Annotated[float, Field(ge=0, le=1e6, strict=True)] = 0.0
    rates: dict[Name, Positive] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_a_baseline(cls, keys: Any) -> Any:
        if not isinstance(keys, str | dict | Compare):
            raise ValueError("it should be round-robin, throttle or the path of a strategy")
        return {"baseline": keys} if isinstance(keys, str) else keys

    @property
    def strategy(self) -> Path | None:
        return None if self.baseline in ("round-robin", "throttle") else Path(self.baseline)


def _kind_of(resource: Any) -> str:
    """By the keys that it has, even misspelt, so that the mistakes named are the right ones."""
    keys = dict(resource) if isinstance(resource, dict | Strict) else {}
    modules = keys["modules"].values() if isinstance(keys.get("modules"), dict) else ()
    fed = "output" not in keys and any(isinstance(m, dict) and "input" in m for m in modules)
    return (
        "budgeted"
        if fed or "keep_free" in keys or get_close_matches("budget", keys)
        else "exclusive"
    )


Resource = Annotated[
    Annotated[Exclusive, Tag("exclusive")] | Annotated[Budgeted, Tag("budgeted")],
    Discriminator(_kind_of),
]


class Config(Strict):
    """The keys of an arbiter's file. `Config.model_validate` makes one from a dictionary."""

    resources: Annotated[dict[Name, Resource], Field(min_length=1)]
    reward: Reward = Reward()
    task: Task | None = None
    learner: str = "default"
    learner_options: dict[str, Any] = {}
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    shadow: bool = False
    frozen: bool = False
    compare: Annotated[
        Compare | None, BeforeValidator(lambda keys: None if keys is False else keys)
    ] = None
    state_dir: UsablePath | None = None
    save_period: Period = 10.0
    log: bool = True
    log_megabytes: Annotated[float, Field(ge=1, le=1e6, strict=True)] = 200.0
    use_sim_time: bool = False
