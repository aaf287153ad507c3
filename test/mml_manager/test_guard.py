import numpy as np
import pytest

from mml_manager.learners.default.guard import RECENT, Guard


@pytest.mark.parametrize(("guided_mean", "objects"), [(-1.0, True), (0.0, False), (1.0, False)])
def test_rules_are_set_aside_only_if_they_pay_clearly_less(guided_mean, objects):
    guard, rng = Guard(), np.random.default_rng(0)
    for guided in [False] * 10 + [True] * RECENT:
        guard.count(rng.normal(guided * guided_mean, 0.3), True, guided)
    assert guard.objects == objects
    for _ in range(RECENT):
        guard.count(0.0, True, False)
    assert not guard.objects
