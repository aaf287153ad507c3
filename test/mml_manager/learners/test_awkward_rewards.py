"""Rewards that are rare and huge, late, brief, or no more than an episode's outcome."""

import numpy as np
import pytest

from mml_manager import Arbiter

NAMES = list("abcd")
EVERYONE = dict.fromkeys(NAMES, 1.0)


def effects(arbiter):
    return {(f.kind, *f.modules): f.effect for f in arbiter.learner.findings(arbiter.modules)}


def test_a_rare_huge_loss_hides_no_small_gain_and_is_avoided():
    arbiter, rng, wait, earned = Arbiter(NAMES), np.random.default_rng(0), 0, []
    for _ in range(1600):
        winner = arbiter.grant(EVERYONE)
        wait = 0 if winner == "b" else wait + 1
        risk = 0.02 * (wait >= 5)
        earned.append((winner == "a") - 200 * risk)
        arbiter.reward((winner == "a") - 200 * (rng.random() < risk) + rng.normal(0, 0.1))
    assert effects(arbiter)["grant", "a"] == pytest.approx(1, abs=0.05)
    assert np.mean(earned[-600:]) > 0.3  # round robin has 0.25


def test_a_small_gain_is_no_finding_while_rare_losses_outweigh_it():
    arbiter, rng, grants = Arbiter(NAMES), np.random.default_rng(0), 0
    for _ in range(1600):
        is_risky = arbiter.grant(EVERYONE) == "a"
        grants += is_risky
        arbiter.reward(is_risky * (1 - 200 * (grants % 50 == 0)) + rng.normal(0, 0.1))
        assert grants < 80 or effects(arbiter).get(("grant", "a"), 0) <= 0
    assert arbiter.wanted_shares()["a"] < 0.2


def test_a_late_reward_counts_for_the_task_that_earned_it():
    arbiter, earned = Arbiter(NAMES), [0] * 5
    for step in range(600):
        task = "ab"[step // 6 % 2]
        earned.append(arbiter.grant(EVERYONE, task=task) == task)
        arbiter.reward(earned[-6])
    assert np.mean(earned[-200:]) > 0.7


def test_tasks_that_come_once_for_a_few_steps_teach_together():
    arbiter, earned = Arbiter(NAMES), []
    for step in range(300):
        earned.append(arbiter.grant(EVERYONE, task=f"goal {step // 5}") == "b")
        arbiter.reward(earned[-1])
    assert np.mean(earned[-100:]) > 0.65


def test_a_new_task_soon_gives_up_the_favourite_of_the_last():
    arbiter = Arbiter(NAMES)
    for task, steps in (("a", 100), ("b", 40)):
        earned = []
        for _ in range(steps):
            earned.append(arbiter.grant(EVERYONE, task=task) == task)
            arbiter.reward(earned[-1])
    assert np.mean(earned) > 0.35


def test_a_reward_may_come_63_steps_late():
    arbiter, earned = Arbiter(NAMES), [0] * 63
    for _ in range(700):
        earned.append(arbiter.grant(EVERYONE) == "c")
        arbiter.reward(earned[-64])
    assert "c, 63 steps later" in arbiter.table()


def test_the_steps_before_anybody_gave_reward_are_no_zeros():
    arbiter = Arbiter(NAMES)
    for step in range(420):
        winner = arbiter.grant(EVERYONE)
        if step >= 300:
            arbiter.reward(5 + (winner == "d"))
    assert arbiter.wanted_shares()["d"] > 0.65


@pytest.mark.parametrize("lag", [1, 4])
def test_a_failure_that_is_reported_late_still_teaches_the_deadline(lag):
    arbiter, successes = Arbiter(list("abcdefgh")), []
    for _ in range(70):
        wait, due = 0, None
        for step in range(20):
            wait = 0 if arbiter.grant(dict.fromkeys(arbiter.modules, 1)) == "c" else wait + 1
            due = step + lag if wait >= 5 and due is None else due
            if step == due:
                break
        successes.append(due is None)
        arbiter.reward(1 if due is None else -1)
        arbiter.end_episode()
    assert np.mean(successes[-20:]) > 0.7  # round robin never succeeds


def test_an_outcome_of_yes_or_no_teaches_who_should_have_more_of_the_episode():
    chances = []
    for seed in range(2):
        arbiter, rng = Arbiter(NAMES, seed=seed), np.random.default_rng(seed)
        for episode in range(200):
            chance = min(sum(arbiter.grant(EVERYONE) == "b" for _ in range(10)) / 5, 1)
            chances += [chance] * (episode >= 100)
            arbiter.reward(rng.random() < chance)
            arbiter.end_episode()
    assert np.mean(chances) > 0.65  # round robin has 0.5


def test_a_new_task_may_begin_after_any_silence():
    for silence in range(126, 131):
        arbiter = Arbiter(NAMES)
        arbiter.grant(EVERYONE), arbiter.reward(1)
        for _ in range(silence):
            arbiter.grant(EVERYONE)
        assert arbiter.grant(EVERYONE, task="new") in NAMES


def test_a_strategy_with_no_modules_loads(tmp_path):
    arbiter = Arbiter([])
    arbiter.save(tmp_path / "s.json")
    assert Arbiter.load(tmp_path / "s.json").strategy() == arbiter.strategy()


def test_rewards_too_small_to_divide_by_count_as_nothing():
    arbiter = Arbiter(NAMES)
    for _ in range(200):
        arbiter.reward(5e-324 * (arbiter.grant(EVERYONE) == "a"))
    assert not arbiter.learner.worth().any()
