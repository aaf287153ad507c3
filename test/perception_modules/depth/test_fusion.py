import numpy as np
import pytest

from mml_core.errors import MmlError
from perception_modules.depth.fusion import Fusion


def looks(seed, count=600):
    """`near` is good nearby, `far` is biased but steady, and `twin` shares the noise of `near`."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(0.3, 1.5, count)
    shared, own, other = rng.normal(size=(3, count))
    near = truth + 0.03 * truth**2 * shared
    readings = near, 1.1 * truth + 0.015 * own, near + 0.01 * truth**2 * other
    return [
        dict(zip(("near", "far", "twin"), row, strict=True)) for row in np.transpose(readings)
    ], truth


@pytest.fixture(scope="module")
def fusion():
    return Fusion(*looks(0))


def test_it_learns_which_cue_to_trust_at_which_range(fusion):
    assert fusion.trust(0.35)["far"] < 0.3
    assert fusion.trust(1.4)["far"] > 0.8


def test_a_saved_fusion_gives_the_same_ranges(fusion, tmp_path):
    fusion.save(tmp_path / "fusion.json")
    loaded, (new, _) = Fusion.load(tmp_path / "fusion.json"), looks(1, 20)
    assert list(map(loaded, new)) == list(map(fusion, new))


def test_it_beats_each_cue_and_knows_how_well(fusion):
    unseen, truth = looks(1, 300)
    metres, sigmas = np.transpose([fusion(look) for look in unseen])
    for cue in fusion.cues:
        assert np.abs(metres - truth).mean() < 0.5 * np.abs([u[cue] for u in unseen] - truth).mean()
    assert 0.8 < np.std((metres - truth) / sigmas) < 1.2


def test_shared_noise_is_not_counted_twice(fusion):
    assert fusion({"near": 1.0, "twin": 1.0}).sigma > 0.95 * fusion({"near": 1.0}).sigma


def test_missing_and_wild_cues_are_left_out(fusion):
    assert fusion({"near": None, "far": None}) is None
    assert fusion({"near": None, "far": 1.1}).metres == pytest.approx(1.0, abs=0.01)
    assert fusion({"near": 1.0, "far": 3.0, "twin": 1.0}).metres == pytest.approx(1.0, abs=0.02)


def test_too_little_to_learn_from_is_refused(fusion):
    with pytest.raises(MmlError, match="10 are needed"):
        Fusion(*looks(0, 5))
    with pytest.raises(MmlError, match="its true distance"):
        Fusion(looks(0)[0], [1.0])
    with pytest.raises(MmlError, match="Unknown cue 'fra'"):
        fusion({"fra": 1.0})


@pytest.mark.parametrize("nothing", [0.0, -1.0, np.nan, np.inf])
def test_a_reading_that_is_no_distance_counts_as_missing(fusion, nothing):
    assert fusion({"near": nothing, "far": 1.1}) == fusion({"far": 1.1})


@pytest.mark.parametrize("blunder", [2.0, 15.0])
def test_one_blunder_among_the_training_looks_does_not_discredit_a_cue(fusion, blunder):
    training, truth = looks(0)
    training[np.abs(truth - 0.35).argmin()]["near"] = blunder
    assert Fusion(training, truth).trust(0.35) == pytest.approx(fusion.trust(0.35), abs=0.05)


@pytest.mark.parametrize("look", [{"fine": 0.5, "coarse": 1.2}, {"fine": 1.4, "coarse": 0.6}])
def test_cues_that_all_disagree_give_a_sigma_that_covers_each(look):
    rng = np.random.default_rng(0)
    distances = rng.uniform(0.3, 1.5, 200)
    looks = [{"fine": rng.normal(d, 0.002), "coarse": rng.normal(d, 0.02)} for d in distances]
    metres, sigma = Fusion(looks, distances)(look)
    assert all(abs(metres - reading) < 2.1 * sigma for reading in look.values())
