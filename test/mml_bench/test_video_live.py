import pytest

from mml_bench.benches.video_live import compare, cores_for
from mml_bench.experiment import Measured

THROTTLE = [(0.25, 0.0, 0.6), (0.5, 0.0, 0.72), (1.0, 0.0, 0.8)]
OURS = [(0.15, 0.1, 0.72), (0.3, 0.1, 0.78)]


def test_cores_are_read_between_settings_and_never_beyond_them():
    assert cores_for(0.66, THROTTLE) == pytest.approx((0.25 * 0.5) ** 0.5)
    assert cores_for(0.1, THROTTLE) == pytest.approx(0.25)
    assert cores_for(0.9, THROTTLE) is None


def test_our_own_cpu_counts_and_does_not_grow_with_the_detectors():
    curves = {"default": OURS, "throttle": THROTTLE}
    trials = {
        (m, 0): Measured([], {"curve": c, "detector_seconds": 0.03}) for m, c in curves.items()
    }
    found = {row.metric: row.value for row in compare(trials)}
    assert found["cpu_at_90"] == pytest.approx(0.3)
    assert found["cpu_at_90_15ms"] == pytest.approx(0.5)
    assert "cpu_at_100" not in found
