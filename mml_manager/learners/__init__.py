"""The learners by name. Other packages add theirs under the entry point group below."""

from importlib.metadata import entry_points

from mml_core.errors import unknown
from mml_manager.learners.base import Learner, Situation
from mml_manager.learners.baselines import FixedSchedule, Random, RoundRobin
from mml_manager.learners.default import RuleLearner
from mml_manager.learners.experts import SpragueBallard, Whittle
from mml_manager.learners.mml import ModuleManagement

__all__ = ["Learner", "Situation", "find_learner"]

ENTRY_POINT_GROUP = "mml_attention.learners"
BUILT_IN: dict[str, type[Learner]] = {
    "default": RuleLearner,
    "mml": ModuleManagement,
    "random": Random,
    "round-robin": RoundRobin,
    "fixed": FixedSchedule,
    "whittle": Whittle,
    "sprague-ballard": SpragueBallard,
}


def find_learner(name: str) -> type[Learner]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    plugins = entry_points(group=ENTRY_POINT_GROUP)
    if name not in plugins.names:
        raise unknown("learner", name, [*BUILT_IN, *sorted(plugins.names)])
    return plugins[name].load()
