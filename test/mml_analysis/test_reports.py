import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mml_analysis.page import Section, new_figure, write_page
from mml_analysis.results import Row, result_table, samples_by_bench
from mml_analysis.statistics import estimate
from mml_analysis.tables import epochs_writer, read_epochs
from mml_core.records import EpochResult

HOSTILE = '</script><img src=x onerror="alert(1)">$\\frac$'


def test_the_interval_is_students():
    assert estimate([1, 2, 3, 4, 5]) == pytest.approx((3, 1.963), abs=1e-3)
    assert str(estimate([81.24])) == "81.2"


def test_a_table_puts_the_published_figure_beside_ours_and_leaves_curves_out():
    rows = [
        Row("b", "mml", s, metric, 80 + s) for s in range(3) for metric in ("success", "success@50")
    ]
    table = result_table("b", samples_by_bench(rows)["b"], {("b", "mml", "success"): 81.2})
    assert table == [["b", "mml"], ["success", "81.0 ± 2.5 (81.2)"]]


@given(st.text("=+-@'\",\n é", min_size=1), st.floats(-1e9, 1e9))
def test_any_name_survives_the_csv_and_never_starts_a_formula(tmp_path_factory, name, reward):
    path = tmp_path_factory.getbasetemp() / "epochs.csv"
    result = EpochResult(0, "success", reward, 3, {name: 2})
    with epochs_writer(path, [name]) as write:
        write(result)
        assert read_epochs(path) == [result]
    with path.open(newline="") as file:
        assert next(csv.reader(file))[-1][0] not in "=+-@"


def test_users_text_stays_text_in_a_page(tmp_path):
    figure = new_figure()
    figure.subplots().set_title(HOSTILE)
    section = Section(HOSTILE, HOSTILE, [figure], [[HOSTILE], [HOSTILE]], film={"colours": HOSTILE})
    page = write_page(tmp_path / "page.html", HOSTILE, HOSTILE, [section]).read_text()
    assert "<img src=x" not in page
    assert page.count("</script>") == 1
