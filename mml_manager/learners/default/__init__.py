"""The default learner: it explains reward by a few rules, and schedules by them."""

from mml_manager.learners.default.learner import RuleLearner

__all__ = ["RuleLearner"]
