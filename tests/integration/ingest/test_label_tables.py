import io
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from tests.support.inputs import (
    PROJECT_PATHS,
    describe_samples,
    get_error_message,
    prepare_samples,
    read_sample_metadata,
    read_warnings,
    write_file,
    write_images,
)

FILES = ("photos/007.png", "photos/7.png", "photos/é 'x'.PNG", "photos/d.png", "photos/e.png")
CLEAN_TABLE = "id,label\n007,NA\n7,None\né 'x',=1+1\n"
EXPECTED_SINGLE_LABEL = dict(
    zip(FILES, ["labelled NA", "labelled None", "labelled =1+1", "pool", "pool"], strict=True)
)
TAGS = ["labelled a b -c", "labelled b c -a", "labelled a -b -c", "pool", "pool"]
EXPECTED_MULTI_LABEL = dict(zip(FILES, TAGS, strict=True))


@pytest.fixture(autouse=True)
def photo_files(project):
    write_images(*FILES)


def write_labels(text, name="labels.csv"):
    write_file(Path("data/labels", name), text)


def parse_csv(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=name)
        for name, text in {
            "clean": CLEAN_TABLE,
            "tabs": CLEAN_TABLE.replace(",", "\t"),
            "semicolons, BOM, CRLF": "\ufeff" + CLEAN_TABLE.replace(",", ";").replace("\n", "\r\n"),
            "old Mac line ends": CLEAN_TABLE.replace("\n", "\r"),
            "title and empty rows": "Labels, week 1;\n;\n\n"
            + CLEAN_TABLE.replace(",", ";")
            + ";\n",
            "separator line": "sep=;\n" + CLEAN_TABLE.replace(",", ";"),
            "stray spaces": CLEAN_TABLE.replace(",", " , ").replace("\n", " \n "),
            "empty columns": CLEAN_TABLE.replace("\n", ",,\n"),
            "no header": CLEAN_TABLE.partition("\n")[2],
            "repeated rows": CLEAN_TABLE + "7,None\n7.png,None\n7,\n",
            "unknowns": CLEAN_TABLE + "d,-1\ne,\ngone,\n",
            "short row": CLEAN_TABLE + "d\n",
            "extensions": "file,class\n007.png,NA\n7.PNG,None\né 'x'.png,=1+1\n",
            "directories": "path,y\nphotos/007,NA\n./photos/7.png,None\nphotos\\é 'x'.PNG,=1+1\n",
            "another machine's paths": CLEAN_TABLE.replace("\n", "\nC:\\me\\photos\\", 3),
            "decomposed accents": CLEAN_TABLE.replace("é", "e\u0301"),
            "guarded formula": CLEAN_TABLE.replace("=", "'="),
            "label first": "breed,photo\nNA,007\nNone,7\n=1+1,é 'x'\n",
            "pandas index": ",id,kind\n7,007,NA\n8,7,None\n9,é 'x',=1+1\n",
            "extra columns": "id,label,by\n007,NA,x\n7,None,y\né 'x',=1+1,z\n",
            "one-hot": "image,NA,None,=1+1\n007,1.0,0.0,0.0\n7,0,1,0\né 'x',,,1\nd,,,\n",
            "label_next": "sample_id,label,suggestion\n007,NA,x\n7,None,x\né 'x',=1+1,x\nd,,NA\n",
            "label_issues": "sample_id,given,suggested,score\n007,NA,x,1\n7,None,x,.5\n"
            "é 'x',=1+1,x,0",
        }.items()
    ],
)
def test_table_variants_give_same_samples(project, text):
    write_labels(text)
    assert describe_samples(project) == EXPECTED_SINGLE_LABEL


@pytest.mark.parametrize(
    "text",
    [
        "id,tags\n007,a b\n7,b c\né 'x',a\n",
        "id,labels\n007,a; b\n7,b;c;\né 'x',a\nd,\n",
        "id,label\n007,a|b\n7,b|c\né 'x',a\n",
        'id,tags\n007,"a, b"\n7,"b,c"\né \'x\',a\n',
        "id;tags\n007;a,b\n7;b,c\né 'x';a\n",
        "id,labels\n007,\"['a', 'b']\"\n7,['b' 'c']\né 'x',\"[\"\"a\"\"]\"\n",
        "id,a,b,c\n007,1,1,0\n7,0,1,1\né 'x',1,0,0\nd,-1,-1,-1\n",
        "sample_id,a,b,c\n007,yes,YES,no\n7,FALSE,TRUE,yes\né 'x',yes,no,no\nd,undecided,,\n",
    ],
)
def test_tag_encodings_give_same_samples(project, text):
    write_labels(text)
    assert describe_samples(project) == EXPECTED_MULTI_LABEL


def test_repeated_ids_accumulate_when_task_is_multi(project):
    write_labels("id,label\n007,a\n007,b\n7,b\n7,c\né 'x',a\n")
    assert "photos/007.png (a, b)" in get_error_message(project)
    assert describe_samples(project, task="multi") == EXPECTED_MULTI_LABEL


def test_parquet_accepts_list_and_dictionary_columns(project):
    parse_csv(CLEAN_TABLE).astype("category").iloc[[2, 0, 1]].to_parquet("data/labels/a.parquet")
    assert describe_samples(project) == EXPECTED_SINGLE_LABEL
    tags = [["a", "b"], ["b", "c"], ["a"], None]
    pd.DataFrame({"id": ["007", "7", "é 'x'", "d"], "y": tags}).to_parquet("data/labels/a.parquet")
    assert describe_samples(project) == EXPECTED_MULTI_LABEL


def test_xlsx_cells_are_read_as_displayed(project):
    workbook = openpyxl.Workbook()
    for row in (["Week 1"], [], ["id", "label"], [7, "NA"], [7.0, "None"], ["é 'x'", "=1+1"]):
        workbook.active.append(row)
    workbook.active["A4"].number_format = "000"
    workbook.active["B6"].data_type = "s"
    workbook.create_sheet("Empty")
    workbook.save("data/labels/a.xlsx")
    write_file("data/labels/~$a.xlsx", "Excel's lock")
    assert describe_samples(project) == EXPECTED_SINGLE_LABEL


def test_float_formatted_classes_sort_numerically(project):
    write_labels("id,label\n007,10.0\n7,2.0\nd,1.0\ne,-1.0\n")
    prepare_samples(project)
    assert read_sample_metadata()["classes"] == ["1", "2", "10"]


def test_names_with_spaces_or_commas_are_not_split(project):
    write_labels('id,breed\n007,golden retriever\n7,flat retriever\nd,"tench, Tinca"\n')
    prepare_samples(project)
    assert read_sample_metadata()["classes"] == [
        "flat retriever",
        "golden retriever",
        "tench, Tinca",
    ]


@pytest.mark.parametrize(
    ("text", "message", "settings", "expected"),
    [
        ("id,y\n007,hot dog\n7,dog\n", "data.task: single", {"task": "single"}, "hot dog"),
        ("id,y\n007,hot dog\n7,dog\n", "data.tag_separator", {"tag_separator": " "}, "dog hot"),
        ("id,u,v\n007,a,c\n7,b,d\n", "data.label_columns", {"label_columns": ["v"]}, "c"),
        (
            "id,file,y\n007,7,a\n7,007,b\n",
            "data.id_column",
            {"id_column": "file", "label_columns": ["y"]},
            "b",
        ),
        ("id,a,b\n007,1,0\n7,0,1\nd,0,0\n", "data.task: multi", {"task": "multi"}, "a -b"),
    ],
)
def test_ambiguous_table_error_names_resolving_setting(project, text, message, settings, expected):
    write_labels(text)
    assert message in get_error_message(project)
    assert describe_samples(project, **settings)[FILES[0]] == f"labelled {expected}"


def test_all_errors_are_reported_together(project):
    write_file("in/photos/broken.png", "not an image")
    write_labels(
        "id,label,split\n007,cat,\n007,dog,\n7,Cat,\n07,cat,\nd,bird,test\nbroken,dog,\ne,cat,x\n"
    )
    message = get_error_message(project)
    for fragment in (
        "no file (1): 07 (is it photos/7.png?)",
        "photos/007.png (cat, dog)",
        "Cat and cat",
        "no labelled training sample (1): bird",
        "photos/broken.png (not a",
        "or pool (1): x",
    ):
        assert fragment in message


def test_ambiguous_id_is_resolved_by_split_column(project):
    write_images("train/1.png", "train/2.png", "train/3.png", "test/1.png", root="two")
    write_labels("id,label\n1,a\n2,b\n")
    assert "1 (test/1.png, train/1.png)" in get_error_message(project, path="two")
    write_labels("id,label,split\n1,a,train\n2,b,train\n1,b,test\n")
    assert describe_samples(project, path="two")["test/1.png"] == "test b"


def test_row_for_other_directory_does_not_match_same_file_name(project):
    write_labels("id,label\nphotos/007,a\nphotos/7,b\nother/d,a\n")
    assert "no file (1): other/d" in get_error_message(project, path="in/photos")


def test_missing_configured_column_is_reported(project):
    write_labels(CLEAN_TABLE)
    assert "data.id_column names key, but the columns are id, label" in get_error_message(
        project, id_column="key"
    )


def test_multiple_tables_merge_and_conflicts_are_reported(project):
    write_labels("id,label\n007,NA\n7,None\n", "a.csv")
    write_labels("image\tclass\né 'x'\t=1+1\n7\tNone\n", "b.tsv")
    assert describe_samples(project) == EXPECTED_SINGLE_LABEL
    PROJECT_PATHS.get_samples_path(0).unlink()
    write_labels("id,label\n7,NA\n", "c.csv")
    assert "c.csv (1): photos/7.png (None, NA)" in get_error_message(project)


def test_later_corrections_override_regardless_of_column_settings(project):
    write_labels(CLEAN_TABLE.replace("id,label", "key,kind"))
    write_file("data/corrections/1.csv", "sample_id,label,suggestion\nd,NA,None\ne,,NA\n")
    write_file("data/corrections/2.csv", "sample_id,label,confidence\nd,None,0.5\n007,,0.1\n")
    actual = describe_samples(project, id_column="key", label_columns=["kind"])
    assert actual == EXPECTED_SINGLE_LABEL | {"photos/d.png": "labelled None"}


def test_partial_tag_correction_keeps_other_tags(project):
    write_labels("id,tags\n007,a b\n7,b c\né 'x',a\n")
    write_file("data/corrections/1.csv", "sample_id,a,b,c\n007,undecided,no,\nd,,,yes\n")
    write_file(
        "data/corrections/2.csv", "sample_id,labels,suggestion\n7,c; b,a\né 'x',[],a\ne,,a\n"
    )
    changes = {FILES[0]: "labelled a -b -c", FILES[2]: "labelled -a -b -c", FILES[3]: "labelled c"}
    assert describe_samples(project, tag_separator=" ") == EXPECTED_MULTI_LABEL | changes


def test_tags_without_negatives_are_rejected(project):
    write_labels("id,a,b\n007,1,1\n7,,1\n")
    assert "ever marked absent" in get_error_message(project)


def test_directories_are_not_classes_when_table_uses_other_names(project):
    write_images("batch2/f.png")
    write_labels(CLEAN_TABLE)
    assert describe_samples(project) == EXPECTED_SINGLE_LABEL | {"batch2/f.png": "pool"}
    assert "batch2, photos" in read_warnings()


def test_table_overrides_class_directories(project):
    write_images(
        "cat/1.png", "cat/2.png", "dog/3.png", "unlabelled/4.png", "unlabelled/5.png", root="f"
    )
    write_labels("id,label\n2,dog\n4,cat\n")
    labels = ["labelled cat", "labelled dog", "labelled dog", "labelled cat", "pool"]
    assert [label for _, label in sorted(describe_samples(project, path="f").items())] == labels


def test_class_count_above_limit_is_rejected(project, monkeypatch):
    monkeypatch.setattr("ups.ingest.validation.MAX_CLASSES", 2)
    write_labels(CLEAN_TABLE)
    assert "There are 3 classes" in get_error_message(project)
