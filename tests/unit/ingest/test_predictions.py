import pandas as pd
import pyarrow as pa
import pytest

from ups.spreadsheets.predictions import append_review_columns
from ups.spreadsheets.writer import write_sheet

POOL_IDS = [f"p{index}.png" for index in range(4)]
GIVEN = {"a.png": "007", "b.png": "8"}
GIVEN_TAGS = {"a.png": "cat + dog", "b.png": "owl"}


@pytest.fixture(autouse=True)
def given_labels(harness):
    harness.add_samples("a.png", "b.png", *POOL_IDS)
    harness.write_file("labels/a.csv", "file,label\na,007\nb,8\n")


def load_predictions(harness, columns, label_columns):
    """Return the table as pandas reads it, which converts 007 to 7 as a spreadsheet does."""
    table = append_review_columns(pa.table({"sample_id": POOL_IDS} | columns), label_columns)
    write_sheet(path := harness.root / "delivered.csv", table)
    return pd.read_csv(path, dtype={"row_confirmed": object})


@pytest.fixture
def predictions(harness):
    columns = {
        "label": ["007", "007", "8", "8"],
        "confidence": [0.51234] * 4,
        "accepted": [True] * 4,
    }
    return load_predictions(harness, columns, ["label"])


@pytest.fixture
def tag_predictions(harness):
    harness.write_file("labels/a.csv", "file,tags\na,cat;dog\nb,owl\n")
    columns = {
        "cat": ["yes", "no", "yes", "no"],
        "dog": ["no", "undecided", "yes", "no"],
        "owl": ["no", "yes", "undecided", "no"],
    }
    return load_predictions(harness, columns, list(columns))


def save_frame(harness, frame, name="corrections/week.csv", **options):
    path = harness.write_file(name, "")
    writer = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
    writer[path.suffix](path, index=False, **options)


@pytest.mark.parametrize(
    "name", ["corrections/b.csv", "corrections/b.xlsx", "corrections/b.parquet", "labels/b.csv"]
)
def test_only_changed_or_confirmed_rows_are_labels(harness, predictions, name):
    predictions.loc[0, "label"] = 8
    predictions.loc[2, "row_confirmed"] = "x"
    save_frame(harness, predictions.iloc[[2, 1, 0], ::-1], name)
    assert harness.read_labels() == GIVEN | {"p0.png": "8", "p2.png": "8"}
    assert list(harness.get_origins().values()) == ["given", "given", "correction", "correction"]


def test_edited_header_is_still_recognized(harness, predictions):
    predictions.loc[0, "label"] = 8
    save_frame(harness, predictions.rename(columns=lambda name: name.replace("_", " ").title()))
    assert harness.read_labels() == GIVEN | {"p0.png": "8"}


def test_cleared_model_output_is_reported(harness, predictions):
    save_frame(harness, predictions.assign(model_output=None))
    assert "Add a column row_confirmed" in harness.read_errors()


def test_configured_column_that_a_person_added_is_read(harness, predictions):
    save_frame(harness, predictions.assign(truth=["8", "", "", ""]), "labels/a.csv")
    harness.write_file("labels/b.csv", "file,truth\nb,9\n")
    assert harness.read_labels(label_columns="truth") == {"p0.png": "8", "b.png": "9"}


@pytest.mark.parametrize(
    ("marker", "expected"), [("suggestion", "requested"), ("model_output", "correction")]
)
def test_rows_pasted_among_given_labels_have_own_origin(harness, marker, expected):
    harness.write_file("labels/a.csv", f"sample_id,label,{marker}\na,cat,\nb,dog,\np0,cat,dog\n")
    assert harness.read_labels() == {"a.png": "cat", "b.png": "dog", "p0.png": "cat"}
    assert list(harness.get_origins().values()) == ["given", "given", expected]


def test_blanked_cell_does_not_mark_other_rows_as_changed(harness, predictions):
    predictions["label"] = [None, 7.0, 8.0, 8.0]
    save_frame(harness, predictions, sep=";")
    assert harness.read_labels() == GIVEN


def test_untouched_rows_do_not_override_earlier_corrections(harness, predictions):
    harness.write_file("corrections/1.csv", "file,label\np0,8\n")
    save_frame(harness, predictions, "corrections/2.csv")
    assert harness.read_labels() == GIVEN | {"p0.png": "8"}


def test_reformatted_numeric_class_is_reported(harness, predictions):
    predictions.loc[2, "label"] = 7
    save_frame(harness, predictions)
    assert "reformatted in the corrections (1): 007 and 7" in harness.read_errors()


def test_unrecognized_confirmation_is_reported(harness, predictions):
    predictions.loc[0, "row_confirmed"] = "wrong"
    save_frame(harness, predictions)
    assert 'row_confirmed holds "wrong"' in harness.read_errors()


def test_only_changed_or_confirmed_tag_rows_are_labels(harness, tag_predictions):
    tag_predictions.loc[1, "dog"] = "Yes"
    tag_predictions.loc[2, "row_confirmed"] = "TRUE"
    tag_predictions["notes"] = "blurred"
    save_frame(harness, tag_predictions.iloc[::-1, ::-1])
    assert harness.read_labels() == GIVEN_TAGS | {"p1.png": "dog + owl", "p2.png": "cat + dog"}
    assert not harness.catalog.annotations.labels[harness.catalog.ids.index("p2.png")].negative


def test_renamed_tag_column_is_reported(harness, tag_predictions):
    save_frame(harness, tag_predictions.rename(columns={"cat": "lynx"}))
    assert "column cat was renamed or removed" in harness.read_errors()


@pytest.mark.parametrize("columns", [["label", "confidence", "accepted"], ["label", "confidence"]])
def test_unmarked_predictions_require_confirmations(harness, predictions, columns):
    frame = predictions[["sample_id", *columns]]
    save_frame(harness, frame)
    assert "Add a column row_confirmed" in harness.read_errors()
    save_frame(harness, frame.assign(row_confirmed=["", "", "", "x"]))
    assert harness.read_labels() == GIVEN | {"p3.png": "8"}


def test_unmarked_tag_predictions_require_confirmations(harness, tag_predictions):
    frame = tag_predictions.drop(columns=["row_confirmed", "model_output"])
    save_frame(harness, frame)
    assert "Add a column row_confirmed" in harness.read_errors()
    save_frame(harness, frame.assign(row_confirmed=["x", "", "", ""]))
    assert harness.read_labels() == GIVEN_TAGS | {"p0.png": "cat"}


def test_label_issue_changes_only_its_own_tag(harness, tag_predictions):
    issues = {"sample_id": ["a.png", "b.png"], "given": ["dog", "not cat"], "suggested": ["", ""]}
    frame = append_review_columns(pa.table(issues), ["given"]).to_pandas()
    frame["given"] = ["not dog", "not cat"]
    harness.write_file("corrections/a.csv", "file,labels\np0,dog\n")
    save_frame(harness, frame)
    assert harness.read_labels() == {"a.png": "cat", "b.png": "owl", "p0.png": "dog"}


def test_review_file_overrides_other_corrections_and_sets_origins(harness):
    harness.write_file(
        "corrections/next.csv", "sample_id,label,suggestion\np0.png,8,8\np3.png,,8\n"
    )
    harness.write_file("corrections/z.csv", "file,label\np1,8\np2,8\n")
    rows = 'a.png,8,correction\np0.png,007,correction\np1.png,"NULL; ?",spot_check\n'
    harness.write_file("corrections/review.csv", f"sample_id,label,origin\n{rows}")
    expected = {"a.png": "8", "b.png": "8", "p0.png": "007", "p1.png": "NULL; ?", "p2.png": "8"}
    assert harness.read_labels() == expected
    assert harness.get_origins() == {
        "a.png": "given",
        "b.png": "given",
        "p0.png": "requested",
        "p1.png": "spot_check",
        "p2.png": "correction",
    }


def test_review_file_with_tag_lists_makes_task_multi_label(harness):
    rows = 'p0.png,"[""cat""]",requested\np1.png,"[""dog""]",requested\n'
    harness.write_file("corrections/review.csv", f"sample_id,labels,origin\n{rows}")
    assert harness.read_labels(labels="absent") == {"p0.png": "cat", "p1.png": "dog"}
    assert harness.catalog.task == "multi"
