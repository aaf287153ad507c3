import csv

import pytest

from mml_analysis.tables import read_table, table_writer

TEXTS = ["=1+1", "a\r=1+1", "a\n@b", "a;=1+1;", "'a;'b", "-", "", 'a,"b"', "ドック"]


@pytest.mark.parametrize("delimiter", ",;")
def test_no_text_becomes_a_formula_or_a_row_of_its_own(tmp_path, delimiter):
    rows = [[text, "x"] for text in TEXTS]
    with table_writer(path := tmp_path / "table.csv", ["name", "other"]) as write:
        for row in rows:
            write(row)
    assert read_table(path)[1:] == rows
    with path.open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
