import openpyxl
import pytest

from ups.config.data import DataConfig

TABLE = "file,label\n0.png,cat\n1.png,dog\n2.png,cat\n3.png,dog\n"
ROWS = TABLE.partition("\n")[2]
EXPECTED = {"0.png": "cat", "1.png": "dog", "2.png": "cat", "3.png": "dog"}


@pytest.fixture(autouse=True)
def numbered_files(harness):
    harness.add_samples(*(f"{index}.png" for index in range(30)))


def write_cells(harness, cells, header="label"):
    rows = "".join(f'{index}.png,"{cell}"\n' for index, cell in enumerate(cells))
    harness.write_file("labels/a.csv", f"file,{header}\n{rows}")


def save_workbook(harness, sheets, merged_ranges=()):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        worksheet = workbook.create_sheet(title)
        for row in rows:
            worksheet.append(row)
    for cell_range in merged_ranges:
        worksheet.merge_cells(cell_range)
    workbook.save(harness.write_file("labels/a.xlsx", ""))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("title.csv", "Labels, week 1\n\n" + TABLE),
        ("title_and_other_header.csv", "Labels, week 1\nFoto,Art\n" + ROWS),
        ("pipes.csv", TABLE.replace(",", "|")),
        ("label_first.csv", "cat,0.png\ndog,1.png\ncat,2.png\ndog,3.png\n"),
        ("label_first_no_extension.csv", "cat,0\ndog,1\ncat,2\ndog,3\n"),
        ("pandas_default_header.csv", "0,1\n" + ROWS),
        ("concatenated.csv", TABLE + TABLE),
        ("tabs.txt", ROWS.replace(",", "\t")),
        ("spaces.txt", ROWS.replace(",", " ")),
        ("spaces_with_header.csv", TABLE.replace(",", "  ")),
        ("row_numbers.csv", "id,file,label\n1,0.png,cat\n2,1.png,dog\n3,2.png,cat\n4,3.png,dog\n"),
        ("invisible.csv", TABLE.replace("2.png,cat", "\u200e2.png,cat\u200b\u00a0")),
        ("placeholders.csv", TABLE + "4,#N/A\n5,NULL\n6,?\n7,#WERT!\n8,-\n9,nan\n10,unlabeled\n"),
        ("other_model.csv", TABLE.replace("label", "kind,prediction").replace("t\n", "t,dog\n")),
    ],
)
def test_table_variant_gives_expected_labels(harness, name, text):
    harness.write_file(f"labels/{name}", text)
    assert harness.read_labels() == EXPECTED


def test_path_label_list_allows_spaces_in_paths_and_labels(harness):
    harness.add_samples("my cat.png")
    harness.write_file("labels/a.txt", "my cat.png tabby cat\n1.png dog\n")
    assert harness.read_labels() == {"my cat.png": "tabby cat", "1.png": "dog"}


@pytest.mark.parametrize("extension", ["", ".png"])
def test_first_row_with_missing_file_is_not_taken_for_header(harness, extension):
    harness.write_file("labels/a.csv", ("gone.png,cat\n" + ROWS).replace(".png", extension))
    assert f"no file (1): gone{extension}" in harness.read_errors()


@pytest.mark.parametrize(
    "text",
    [
        "id,image,label\n1,IMG_5.png,cat\n2,IMG_9.png,dog\n",
        "id,photo,label\n1,IMG_5,cat\n2,IMG_9,dog\n",
        "No.,Aufnahme,label\n1,IMG_5,cat\n4,IMG_9,dog\n",
        ",key,label\n1,IMG_5,cat\n2,IMG_9,dog\n",
    ],
)
def test_row_numbers_are_not_taken_for_file_names(harness, text):
    harness.write_file("labels/a.csv", text)
    assert "Set data.id_column" in harness.read_errors()


def test_free_text_column_is_not_taken_for_labels(harness):
    write_cells(harness, [f"caption{index}" for index in range(30)], header="text")
    assert "30 distinct values in 30 rows" in harness.read_errors()
    assert len(harness.read_labels(label_columns="text")) == 30


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["1", "2", "NA"], {}, ["1", "2"]),
        (["EU", "NA"], {}, ["EU", "NA"]),
        (["+", "-"], {}, ["+", "-"]),
        (["walk", "null"], {"confirmed_classes": "null"}, ["walk", "null"]),
        (["a", "b", "later"], {"unlabelled_names": "lat*"}, ["a", "b"]),
        (["a", "b", "unknown"], {"unlabelled_names": "unknown"}, ["a", "b"]),
        (["cat;indoor", "dog;indoor"], {}, ["cat + indoor", "dog + indoor"]),
        (["('a', 'b')", "{'b'}"], {}, ["a + b", "b"]),
        (["red_fox", "red_deer", "fox"], {}, ["red_fox", "red_deer", "fox"]),
    ],
)
def test_cell_values_give_expected_labels(harness, cells, settings, expected):
    write_cells(harness, cells)
    assert list(harness.read_labels(**settings).values()) == expected


def test_doubtful_cell_value_is_reported(harness):
    write_cells(harness, ["a", "b", "unknown"])
    assert "data.confirmed_classes: [unknown]" in harness.read_errors()


@pytest.mark.parametrize(
    "cells",
    [
        ["7f;aves;tyto;alba;barn owl", "9c;aves;ardea;alba;great egret", "2e;;;;blank"],
        ["animal|cat", "animal|dog", "plant|fern"],
        ["aves;tyto;alba", "aves;ardea;alba"],
        *(["cat", "dog", f"cat{separator}dog"] for separator in ("+", "/", " & ", " and ", "_")),
    ],
)
def test_taxonomy_or_joined_tags_require_a_setting(harness, cells):
    write_cells(harness, cells)
    assert "data.task: single" in harness.read_errors()
    assert list(harness.read_labels(task="single").values()) == cells


def test_classes_that_differ_by_a_joiner_are_reported(harness):
    write_cells(harness, ["cat", "ca\u200dt"])
    assert "invisible characters" in harness.read_errors()


def test_one_hot_column_without_samples_is_reported(harness):
    harness.write_file("labels/a.csv", "id,cat,dog,heron\n0,1,0,0\n1,0,1,0\n")
    assert "no labelled training sample (1): heron" in harness.read_errors()


def test_merged_cells_apply_to_each_row(harness):
    rows = [["Week 1"], ["file", "label"], ["0.png", "cat"], ["2.png"], ["1.png", "dog"], ["3.png"]]
    save_workbook(harness, {"Labels": rows}, merged_ranges=["A1:B1", "B3:B4", "B5:B6"])
    assert harness.read_labels() == EXPECTED


def test_sheet_without_sample_names_is_ignored(harness):
    notes = [["How to label"], [1, "Open the photo"], [2, "Type its class"]]
    save_workbook(harness, {"Read me": notes, "Labels": [*EXPECTED.items()]})
    assert harness.read_labels() == EXPECTED


def test_two_label_sheets_are_reported(harness):
    save_workbook(harness, {"train": [["0.png", "cat"]], "test": [["1.png", "dog"]]})
    assert "several sheets (train, test)" in harness.read_errors()


def test_file_named_test_defines_test_split(harness):
    harness.write_file("labels/train.csv", TABLE)
    harness.write_file("labels/test_labels.csv", "file,label\n4.png,cat\n")
    assert harness.read_labels() == EXPECTED | {"4.png": "cat"}
    assert harness.get_ids_in_split("test") == {"4.png"}


@pytest.mark.parametrize(("value", "expected"), [("Genre", ["Genre"]), ([0, "a"], ["0", "a"])])
def test_label_columns_accepts_string_or_list(value, expected):
    assert DataConfig(label_columns=value).label_columns == expected
