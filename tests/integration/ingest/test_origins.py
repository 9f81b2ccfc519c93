from pathlib import Path

import pytest

from tests.support.inputs import PROJECT_PATHS, read_rows_by_id, write_file, write_images
from ups.artifacts.tables import read_table, write_table

TABLE = "file,label\na,cat\nb,dog\n"


@pytest.fixture(autouse=True)
def flat_images(project):
    write_images("a.png", "b.png", "c.png", "d.png")
    write_file("data/labels/a.csv", TABLE)
    project.update_params({"data.path": "in"})


def scan_origins(project):
    project.run("scan")
    return {name: row["origin"] for name, row in read_rows_by_id(PROJECT_PATHS.labels).items()}


def test_requested_label_keeps_origin_after_paste_into_main_table(project):
    assert list(scan_origins(project).values()) == ["given", "given", None, None]
    write_file(PROJECT_PATHS.final.label_next, "sample_id,label,suggestion\nc.png,,cat\n")
    write_file("data/labels/a.csv", TABLE + "c,cat\nd,dog\n")
    expected = {"a.png": "given", "b.png": "given", "c.png": "requested", "d.png": "given"}
    assert scan_origins(project) == expected
    write_file(PROJECT_PATHS.final.label_next, "sample_id,label,suggestion\na.png,,cat\n")
    assert scan_origins(project) == expected


def test_correction_keeps_origin_after_file_moves_to_class_directory(project):
    write_file("data/corrections/a.csv", "file,label\nc,cat\na,dog\nb,cat\n")
    assert list(scan_origins(project).values()) == ["given", "given", "correction", None]
    Path("data/corrections/a.csv").unlink()
    Path("in/cat").mkdir()
    Path("in/c.png").rename("in/cat/c.png")
    assert scan_origins(project)["cat/c.png"] == "correction"


def test_previous_labels_without_origin_column_are_read(project):
    scan_origins(project)
    table, metadata = read_table(PROJECT_PATHS.labels)
    write_table(PROJECT_PATHS.labels, table.drop_columns("origin"), **metadata)
    write_file("data/labels/a.csv", TABLE + "c,cat\n")
    write_file("data/corrections/a.csv", "file,label\nc,cat\n")
    assert list(scan_origins(project).values()) == ["given", "given", "correction", None]


def test_scan_succeeds_without_labels(project):
    Path("data/labels/a.csv").unlink()
    assert set(scan_origins(project).values()) == {None}
    assert read_table(PROJECT_PATHS.labels)[1]["classes"] == []
