from collections import Counter

import pytest

from mml_manager import Arbiter

EVERYONE = dict.fromkeys("abcd", 1.0)


def test_whittle_shares_by_the_root_of_the_stakes():
    arbiter = Arbiter(EVERYONE, "whittle", stakes=[4, 1, 1, 0])
    counts = Counter(arbiter.grant(EVERYONE) for _ in range(400))
    assert [counts[name] for name in "abcd"] == pytest.approx([200, 100, 100, 0], abs=3)


def test_sprague_ballard_follows_the_hints():
    arbiter = Arbiter(EVERYONE, "sprague-ballard", stakes=[1, 1, 1, 0])
    assert Counter(arbiter.grant(EVERYONE, {"c": 1}) for _ in range(50))["c"] > 45


@pytest.mark.parametrize("expert", ["whittle", "sprague-ballard"])
def test_deadlines_that_fall_together_are_both_met(expert):
    arbiter = Arbiter(EVERYONE, expert, stakes=[1, 1e-6, 1e-6, 1], deadlines=[0, 5, 5, 0])
    granted = "".join(arbiter.grant(EVERYONE) for _ in range(100))
    assert [max(map(len, granted.split(name))) for name in "bc"] == [4, 4]
