from collections import Counter

import numpy as np
import pytest

from mml_manager.learners.default.agenda import Agenda, Shares, Trust, Use
from mml_manager.learners.default.blocks import Blocks
from mml_manager.learners.default.focus import Focus, Probe


@pytest.mark.parametrize(("gain", "least", "most"), [(-1, 0, 40), (0, 170, 200), (1, 195, 200)])
def test_rules_are_set_aside_only_if_they_pay_less(gain, least, most):
    rng = np.random.default_rng(0)
    agenda, trusted = Agenda(rng), 0
    for _ in range(200):
        agenda.choose_trust([Trust.RULES])
        trusted += agenda.trust == Trust.RULES
        agenda.judge(rng.normal(gain * (agenda.trust == Trust.RULES), 0.3))
    assert least <= trusted <= most


@pytest.mark.parametrize(
    ("plain", "focused", "least", "most"), [(0.95, 0, 1, 10), (0.1, 0.1, 70, 100)]
)
def test_finding_out_is_paced_by_its_harm_and_the_headroom(plain, focused, least, most):
    rng = np.random.default_rng(0)
    agenda, uses = Agenda(rng), Counter()
    for _ in range(200):
        agenda.choose_use(agenda.tolerated(Shares(0.0, 0.5)))
        uses[agenda.use] += 1
        agenda.judge(float(rng.random() < (focused if agenda.use == Use.FOCUS else plain)))
    assert least <= uses[Use.FOCUS] <= most


def probed(seed, outcome_of):
    rng, weights = np.random.default_rng(seed), np.ones(12)
    focus = Focus(weights, rng)
    while len(focus.probes) < 100:
        if favoured := focus.draw(weights, wildly=False).nonzero()[0].tolist():
            focus.probes.append(Probe(favoured, float(rng.random() < outcome_of(set(favoured)))))
            focus.infer(weights)
    return focus


@pytest.mark.parametrize("seed", range(4))
def test_the_focus_finds_modules_that_are_needed_together(seed):
    focus = probed(seed, lambda favoured: 0.9 if {2, 7} <= favoured else 0.1)
    assert (focus.chances > 0.8).nonzero()[0].tolist() == [2, 7]
    assert focus.tilt > 0.8


def test_noise_seldom_tilts_the_turns():
    assert sum(probed(seed, lambda favoured: 0.5).tilt > 0 for seed in range(8)) <= 1


@pytest.mark.parametrize("period", [1, 7, 25, 150])
def test_a_block_never_splits_a_lump(period):
    blocks = Blocks()
    ends = [
        (step, blocks.close(-1e9, 1e9))
        for step in range(1, 3000)
        if blocks.count(period * (step % period == 0), 1, False, 5)
    ]
    assert all(step % period == 0 and outcome == 1 for step, outcome in ends[-5:])
