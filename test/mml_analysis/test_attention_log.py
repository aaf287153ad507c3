import csv
from contextlib import closing

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mml_analysis import attention_log, failures
from mml_analysis.attention_log import AttentionLog
from mml_analysis.attention_report import attention_sections
from mml_analysis.moments import Claim, Moment
from mml_analysis.page import write_page
from mml_analysis.tables import read_table
from mml_analysis.waits import WaitRow, Waits
from mml_core.records import Frame, ProtoObject

A, B = Claim("gaze", "a"), Claim("gaze", "b")
GREY = Frame(lambda: np.full((6, 8, 3), 90, np.uint8))


def remembered(age):
    return [ProtoObject(1.0, 2.0, 3.0, 0, 0.0, 0.0, 0, id=7, age=age, source=0)]


def test_a_wait_ends_with_a_grant_a_lapse_or_the_recording():
    waits = Waits([A, B])
    for moment in [
        Moment(0, [A, B], [B]),
        Moment(2, [A, B], [A]),
        Moment(3, [A], []),
        Moment(33, [A], []),
    ]:
        waits.add(moment)
    assert waits.rows() == [WaitRow(*A, 4, 1, 2, 16.0, 30, 1), WaitRow(*B, 2, 1, 1, 1.0, 1, 0)]


@given(st.lists(st.sampled_from(["silent", "waits", "granted"]), min_size=1))
def test_waits_add_up_to_the_time_spent_asking_in_vain(steps):
    waits = Waits([A])
    for time, step in enumerate(steps):
        waits.add(Moment(time, [A] * (step != "silent"), [A] * (step == "granted")))
    (row,) = waits.rows()
    assert round(row.waits * row.mean_wait) == steps[:-1].count("waits")
    assert row.grants == steps.count("granted")


def test_a_long_recording_keeps_little_and_loses_nothing(tmp_path):
    with closing(AttentionLog(tmp_path, [A, B])) as log:
        for step in range(3000):
            outcome = {19: "success", 39: "bored"}.get(step % 40)
            granted = [B if step % 3 else A]
            log.add(Moment(step / 2, [A, B], granted, remembered(step), 0.5, outcome, GREY))
    assert len(log.bins) <= attention_log.MOST_BINS
    assert sum(stretch.grants[A] for stretch in log.bins) == 1000
    assert sum(stretch.reward for stretch in log.bins) == 1500
    assert log.bins[0].oldest == {0: log.bins[0].steps - 1}
    assert len(log.failures.kept) <= failures.MOST_KEPT
    assert [failure.epoch for failure in log.failures.kept] == list(range(1, 150, 8))
    assert len(list((tmp_path / "failures").iterdir())) == 75
    assert read_table(tmp_path / "memory.csv")[6] == [
        "5",
        "2.5",
        "7",
        "a",
        "5",
        "1.0",
        "2.0",
        "3.0",
    ]
    assert read_table(tmp_path / "failures.csv")[8] == [
        *("39", "19.5", "1", "bored", "a b", "a", "0.5", "39", "failures/epoch-1.jpg")
    ]


def test_names_stay_text_in_the_report_and_the_tables(tmp_path):
    name = '=1+1<script>alert("$\\x$")</script>'
    claim = Claim(f"@{name}", name)
    with closing(AttentionLog(tmp_path, [claim])) as log:
        log.add(Moment(0.0, [claim], [claim], remembered(0), -1.0, name, GREY))
    page = write_page(tmp_path / "report.html", name, name, attention_sections(log, "")).read_text()
    assert "<script" not in page
    assert "=1+1&lt;script&gt;" in page
    for table in tmp_path.glob("*.csv"):
        cells = [cell for row in csv.reader(table.read_text().splitlines()) for cell in row]
        assert f"'{name}" in cells
        assert not any(cell.startswith(("=", "@")) for cell in cells)
