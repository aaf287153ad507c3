"""The default learner: what staleness costs and what a grant earns, scheduled by an index."""

from mml_manager.learners.staleness.learner import StalenessLearner

__all__ = ["StalenessLearner"]
