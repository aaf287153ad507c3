"""A scenario's arbiter: its configuration, its learner, and the file that it saves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError, unknown
from mml_core.graph import ros_name
from mml_core.records import STEP_SECONDS
from mml_manager import Arbiter
from mml_manager.gate.background import BackgroundArbiter
from mml_manager.gate.config import Config
from mml_manager.gate.conflicts import conflicts
from mml_manager.gate.in_step import InStepArbiter
from mml_manager.gate.learning import Learning
from mml_manager.gate.loading import explained
from mml_manager.gate.store import Store
from mml_manager.gate_part import GatePart

RESOURCE = "gaze"
ROBOTS_PATIENCE = 0.1  # seconds for the learner, whose reward comes with the tick that it answers
# Keys of an arbiter's file that connect it to topics, a clock or a folder, as a scenario does.
WIRED = {
    "arbiter": {"state_dir", "use_sim_time", "shadow"},
    "reward": {"topic", "success", "failure", "action", "memory"},
    "resource": {"output", "action", "period", "discover", "type", "stop", "locks", "budget"},
    "module": {
        "topic",
        "action",
        "timeout",
        "activity",
        "hint",
        "observations",
        "needs",
        "renamed_from",
    },
}


class RunStore(Store):
    """Keeps `strategy.json` in a run's folder, which is that run's alone."""

    def __init__(self, out: Path | None, config: Config, new: Callable[[], Arbiter]) -> None:
        super().__init__(out or Path(), config)
        self.refusal = None if out else "This run has no folder, so nothing is saved."
        self._new = new

    @property
    def frozen(self) -> bool:
        return not self.refusal and super().frozen

    def claim(self) -> None:
        pass

    def release(self) -> None:
        pass

    def path(self, resource: str) -> Path:
        return self.folder / "strategy.json"

    def opened(self, resource: str) -> tuple[Arbiter, bool]:
        """A node that is restarted goes on from what it last saved."""
        if not self.refusal and self.path(resource).exists():
            return Arbiter.load(self.path(resource), self._config.seed), True
        return self._new(), False

    def initial(self, resource: str) -> Arbiter:
        return self._new()


def gate_part(
    settings: Settings,
    modules: Sequence[str],
    hinted: Sequence[str],
    run_times: Mapping[str, int],
    robot_step: float | None = None,
) -> GatePart:
    """`robot_step` is the seconds between a robot's ticks, which wait for no learner."""

    def new() -> Arbiter:
        if settings.strategy:
            return _resumed(settings, modules, run_times)
        options = settings.learner_options
        if taken := options.keys() & {"modules", "learner", "seed", "run_times"}:
            raise MmlError(f"'{taken.pop()}' is no option of a learner")
        return Arbiter(modules, settings.learner or "default", settings.seed, run_times, **options)

    config = _config(settings, modules, new(), robot_step or STEP_SECONDS)
    store = RunStore(settings.out, config, new)
    is_live = robot_step and settings.out  # a robot's recording is replayed with no folder
    background = partial(BackgroundArbiter, patience=ROBOTS_PATIENCE)
    learning = Learning(config, store, background if is_live else InStepArbiter)
    return GatePart(config, learning, hinted)


def _config(settings: Settings, modules: Sequence[str], arbiter: Arbiter, period: float) -> Config:
    """The user's keys under `arbiter:`, on top of the scenario's wiring."""
    keys = settings.arbiter
    ((resource, own),) = keys.get("resources", {RESOURCE: {}}).items()
    listed = {ros_name(name): each for name, each in own.get("modules", {}).items()}
    names = {ros_name(name): name for name in modules}
    for name in listed.keys() - names.keys():
        raise MmlError(f"arbiter: {unknown('module', name, modules)}")
    for key in _wired_keys(keys, own, listed):
        raise MmlError(f"arbiter: leave out `{key}`, since the scenario does its own wiring")
    wired = {
        "max_wait_factor": arbiter.max_wait_factor,
        **own,
        "output": topics.GAZE.name,
        "period": period,
        "modules": {name: {**listed.get(name, {}), "topic": f"{name}/request"} for name in names},
    }
    try:
        config = Config.model_validate({**keys, "resources": {resource: wired}})
    except ValidationError as error:
        raise MmlError("\n".join(f"arbiter: {each}" for each in explained(error))) from error
    for mistake in conflicts(config, "/arbiter") if listed else ():
        raise MmlError(f"arbiter: {mistake}")
    gaze = config.resources[resource]
    gaze = gaze.model_copy(update={"modules": {names[n]: m for n, m in gaze.modules.items()}})
    return config.model_copy(
        update={
            "resources": {resource: gaze},
            "learner": arbiter.learner_name,
            "seed": settings.seed,
            "reward": config.reward.model_copy(update={"topic": topics.REWARD.name}),
        }
    )


def _wired_keys(keys: Any, resource: Any, modules: Mapping[str, Any]) -> Iterator[str]:
    places = [("arbiter", keys), ("reward", keys.get("reward")), ("resource", resource)]
    for place, values in [*places, *(("module", module) for module in modules.values())]:
        yield from sorted(WIRED[place] & values.keys()) if isinstance(values, dict) else ()


def _resumed(settings: Settings, modules: Sequence[str], run_times: Mapping[str, int]) -> Arbiter:
    if settings.learner_options:
        raise MmlError("A stored strategy keeps its own options, so leave out learner_options")
    arbiter = Arbiter.load(str(settings.strategy), settings.seed)
    if settings.learner not in (None, arbiter.learner_name):
        raise MmlError(
            f"{settings.strategy} was learned by '{arbiter.learner_name}', "
            f"so '{settings.learner}' cannot use it"
        )
    if not set(modules) & set(arbiter.modules):
        raise MmlError(f"{settings.strategy} knows none of the modules of {settings.scenario}")
    for name in modules:
        if name not in arbiter.modules:
            arbiter.add_module(name, run_times.get(name, 1))
    return arbiter
