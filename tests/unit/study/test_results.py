from pathlib import Path

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from ups.study.results import summarize_runs, write_results


def create_run(variant, seed, generation, val, test):
    keys = {"variant": variant, "seed": seed, "generation": generation, "metric": "accuracy"}
    scores = {"val": val, "test": test, "test_ece": None, "positive_precision": None}
    return keys | scores | {"labels": 30, "positives": 100 * generation + seed, "negatives": 0}


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3))
def test_rank_depends_only_on_last_validation_score(test_scores):
    runs = []
    for name, val, test in zip("abc", (0.6, None, 0.8), test_scores, strict=True):
        runs += [create_run(name, 0, 0, val and 1 - val, test), create_run(name, 0, 1, val, test)]

    summary = summarize_runs(runs)

    assert summary["variant"].tolist() == ["c", "a", "b"]
    assert summary["rank"].tolist() == [1, 2, pd.NA]


def test_results_have_mean_and_std_over_seeds_and_escape_names():
    name = "=1+1 | <b>$^$"
    runs = [create_run(name, 0, 0, 0.1, 0.2), create_run(name, 0, 1, 0.5, 0.6)]
    runs += [create_run(name, 2, 0, 0.1, 0.4), create_run(name, 2, 1, 0.7, 0.6)]
    expected = r"| 1 | =1+1 \| \<b\>\$^\$ | 2 | 60.0 ± 14.1 | 60.0 ± 0.0 | 30.0 ± 14.1 | 30 | 101 |"

    markdown = write_results(Path("output"), "$^$", runs, [])

    assert expected in " ".join(markdown.split())
    assert pd.read_csv("output/results.csv")["variant"].tolist() == [f"'{name}"]
    assert Path("output/results.png").read_bytes().startswith(b"\x89PNG")
