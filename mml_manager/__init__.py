"""The arbiter: it learns from reward which module gets a resource."""

from mml_manager.arbiter import Arbiter
from mml_manager.learner_checks import check_learner
from mml_manager.learners import Learner, Situation

__all__ = ["Arbiter", "Learner", "Situation", "check_learner"]
