"""The select stage, against a literal implementation of the paper's rule."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.scored_runs import ScoredRun

PAPER_OVERRIDES = {"select.neighbour_weight": 0, "select.drop_foreign": False}
RULE_OPTIONS = st.fixed_dictionaries(
    {
        "tau_p": st.floats(0.3, 0.95),
        "kappa_p": st.floats(0.01, 0.3),
        "tau_n": st.floats(0, 0.3),
        "kappa_n": st.floats(0, 0.2),
        "balance": st.sampled_from(["none", "equal"]),
        "max_negatives": st.integers(0, 4),
    }
)


def run_selection(project, paths):
    """Return {sample_id: (positive classes, negative classes)} for the pseudo-labels."""
    project.run("select", generation=0)
    manifest = pd.read_parquet(paths.manifest).query("source == 'pseudo'")
    return {row.sample_id: (set(row.positive), set(row.negative)) for row in manifest.itertuples()}


def get_moments(row, class_name, prefix=""):
    mean = np.float32(row[f"{prefix}mean_{class_name}"])
    return mean, np.float32(row[f"{prefix}var_{class_name}"]) ** 0.5


def apply_literal_rule(table, classes, options, *, is_single_label):
    pool = table[table["split"] == "pool"].to_dict("records")
    passed = {name: [] for name in classes}
    for row in pool:
        for name in [row["predicted"]] if is_single_label else classes:
            mean, std = get_moments(row, name)
            if mean >= options["tau_p"] and std < options["kappa_p"]:
                passed[name].append((std, row["sample_id"]))
    is_balanced = options["balance"] == "equal"
    quota = max(25, min(map(len, passed.values()))) if is_balanced else len(pool)
    selected_ids = {
        name: {sample_id for _, sample_id in sorted(entries)[:quota]}
        for name, entries in passed.items()
    }
    labels = {}
    for row in pool:
        positive = {name for name in classes if row["sample_id"] in selected_ids[name]}
        other_classes = set(classes) - positive - {row.get("predicted")}
        entries = []
        for name in [] if is_single_label and positive else other_classes:
            mean, std = get_moments(row, name, "tempered_" * is_single_label)
            if mean < options["tau_n"] and std < options["kappa_n"]:
                entries.append((mean, name))
        negative = {name for _, name in sorted(entries)[: options["max_negatives"]]}
        if positive or negative:
            labels[row["sample_id"]] = positive, negative
    return labels


@pytest.mark.parametrize("task", ["single", "multi"])
@given(options=RULE_OPTIONS, seed=st.integers(0, 99))
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_unadjusted_rule_equals_paper(project, task, options, seed):
    paths = ScoredRun(task, "abcd", pool=300 + seed, val=5, test=5).write_inference(0, 3)
    project.update_params(
        PAPER_OVERRIDES | {f"select.{key}": value for key, value in options.items()}
    )
    table = pd.read_parquet(paths.uncertainty)
    expected = apply_literal_rule(table, "abcd", options, is_single_label=task == "single")
    assert run_selection(project, paths) == expected


def test_given_shares_limit_each_class(project):
    paths = ScoredRun(pool=1000).write_inference(0, 6)
    project.update_params({"select.shares": {"a": 1, "b": 1, "c": 2}, "select.keep": [0.4]})
    project.update_params({"select.drop_foreign": False})
    labels = [name for positive, _ in run_selection(project, paths).values() for name in positive]
    assert [labels.count(name) for name in "abc"] == [100, 100, 200]


def test_given_shares_must_name_all_classes(project):
    paths = ScoredRun().write_inference(0, 6)
    project.update_params({"select.shares": {"a": 1, "b": 1, "d": 2}})
    with pytest.raises(SystemExit, match="Check: c, d"):
        run_selection(project, paths)


def test_ood_sample_gets_no_positive_or_negative(project):
    paths = ScoredRun(pool=2000).write_inference(0, 4)
    project.update_params({"select.tau_n": 0.5, "select.kappa_n": 1})
    labels = run_selection(project, paths)
    ood_ids = pd.read_parquet(paths.decisions).query("foreign and split == 'pool'")["sample_id"]
    assert len(ood_ids) > 100
    assert not labels.keys() & set(ood_ids)


def test_equal_selections_give_identical_manifests(project):
    paths = ScoredRun().write_inference(0, 3)
    contents = set()
    for tau_p in (0.0, 0.01):
        project.update_params({"select.tau_p": tau_p})
        project.run("select", generation=0)
        contents.add(paths.manifest.read_bytes())
    assert len(contents) == 1
    assert list(pd.read_parquet(paths.manifest)) == ["sample_id", "source", "positive", "negative"]
