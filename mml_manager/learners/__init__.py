"""The learners by name. Other packages add theirs as `mml_core.plugins` describes."""

from mml_core.plugins import Registry
from mml_manager.learners.base import Learner, Situation
from mml_manager.learners.baselines import FixedSchedule, Random, RoundRobin
from mml_manager.learners.experts import SpragueBallard, Whittle
from mml_manager.learners.mml import ModuleManagement
from mml_manager.learners.staleness import StalenessLearner
from mml_manager.learners.weighted import Weighted

__all__ = ["LEARNERS", "Learner", "Situation", "find_learner"]

BUILT_IN: dict[str, type[Learner]] = {
    "default": StalenessLearner,
    "mml": ModuleManagement,
    "random": Random,
    "round-robin": RoundRobin,
    "weighted": Weighted,
    "fixed": FixedSchedule,
    "whittle": Whittle,
    "sprague-ballard": SpragueBallard,
}
LEARNERS = Registry(
    "learner",
    BUILT_IN,
    "a subclass of mml_manager.Learner",
    lambda found: isinstance(found, type) and issubclass(found, Learner),
)
find_learner = LEARNERS.find
