import csv

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ups.errors import DataError
from ups.spreadsheets.reader import read_sheet
from ups.spreadsheets.writer import write_sheet

CELL = st.text("=+-@'\",;|\t\n ab7猫", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELL, CELL), max_size=6))
def test_text_round_trips_and_formulas_are_escaped(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    columns = [pa.array([row[index] for row in rows], pa.string()) for index in (0, 1)]
    table = pa.table(columns, ["sample_id", "=1+1"])

    write_sheet(path, table)

    assert read_sheet(path).to_pydict() == table.to_pydict()
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[0] in "=+-@"]


def test_numbers_are_not_quoted_or_escaped(tmp_path):
    write_sheet(tmp_path / "a.csv", pa.table({"id": ["007"], "score": [-0.5], "ok": [True]}))
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1] == '"007",-0.5,true'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,label\na,café\n".encode("cp1252"), "CSV UTF-8"),
        ("a.tsv", "id\tlabel\n".encode("utf-16"), "CSV UTF-8"),
        ("a.csv", b'id,label\na,"cat\nb,dog\n', "cannot be read"),
        ("a.xlsx", b"id,label\n", "cannot be read"),
        ("a.parquet", b"id,label\n", "cannot be read"),
    ],
)
def test_unreadable_file_raises_data_error(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_sheet(tmp_path / name)
