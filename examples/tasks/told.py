"""A scheduler that is told which module each task needs."""

from mml_manager.learners import Learner, Situation

RIGHT_MODULE = {"talk": 0, "navigate": 1, "dock": 2}  # by its place in peers.yaml


class Told(Learner):
    def choose(self, situation: Situation) -> int:
        right = RIGHT_MODULE.get(situation.task or "", 0)
        return right if situation.activity[right] else int(situation.activity.argmax())
