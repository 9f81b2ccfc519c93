from pathlib import Path

import pytest

from tests.support.cli import read_tree
from ups.artifacts.ownership import write_output
from ups.errors import ProjectError

OUTPUT_PATH = Path("output")


def write_file_output(text):
    with write_output(OUTPUT_PATH) as path:
        path.write_text(text)


def write_directory_output(text):
    with write_output(OUTPUT_PATH, is_directory=True) as path:
        path.mkdir()
        (path / "a.txt").write_text(text)


@pytest.mark.parametrize("write", [write_file_output, write_directory_output])
def test_unedited_output_is_replaced(write):
    write("first")
    write("second")

    assert list(read_tree(OUTPUT_PATH).values()) == [b"second"]


@pytest.mark.parametrize(
    ("write", "edited_path"),
    [
        (write_file_output, "output"),
        (write_directory_output, "output/a.txt"),
        (write_directory_output, "output/added.txt"),
    ],
)
def test_edited_output_is_kept(write, edited_path):
    write("first")
    Path(edited_path).write_text("user content")
    expected_tree = read_tree(".")

    with pytest.raises(ProjectError, match="was edited since"):
        write("second")

    assert read_tree(".") == expected_tree


def test_file_saved_during_write_is_kept():
    with pytest.raises(ProjectError, match="did not write"), write_output(OUTPUT_PATH) as path:
        path.write_text("output")
        OUTPUT_PATH.write_text("user content")

    assert read_tree(".") == {OUTPUT_PATH: b"user content"}


def test_dangling_symbolic_link_is_kept():
    OUTPUT_PATH.symlink_to("unmounted/labels.csv")

    with pytest.raises(ProjectError, match="did not write"):
        write_file_output("first")

    assert OUTPUT_PATH.is_symlink()


def test_empty_directory_accepts_only_directory_output():
    OUTPUT_PATH.mkdir()

    with pytest.raises(ProjectError, match="is a directory"):
        write_file_output("first")
    write_directory_output("second")

    assert Path("output/a.txt").read_text() == "second"
