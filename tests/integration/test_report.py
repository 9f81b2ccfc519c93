import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.browser import browser as browser
from tests.support.scored_runs import ScoredRun
from ups.artifacts.labels import Origin
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json

PATHS = ProjectPaths(Path())
MARKUP_NAMES = ["<b>x</b>", "</script>", "$a$", '"><img src=x>', "=1+1", "猫 & {{ 7 * 7 }}"]
SHAPES = {"image": (8, 8, 3), "video": (4, 8, 8, 1), "embedding": (5,)}
THRESHOLD_NAMES = ("tau_p", "kappa_p", "tau_n", "kappa_n")


def write_report(
    project, media_kind="image", skills=(1.5, 3), seeds=(0,), select=(), crossfit=None, **options
):
    """Run the report stage on synthetic scores. `skills` has a value for each generation."""
    project.params["seeds"] = list(seeds)
    project.params["generations"] = project.params["generations"][: len(skills)]
    project.update_params({f"select.{name}": value for name, value in dict(select).items()})
    for seed in reversed(seeds):
        run = ScoredRun(seed=seed, **options)
        for generation, skill in enumerate(skills):
            run.write_inference(generation, skill)
            project.run("select", "evaluate", seed=seed, generation=generation)
    run.write_crossfit(crossfit or {0: skills[0]}, whole_loop=bool(crossfit))
    project.run("choose")
    PATHS.prepared.mkdir(exist_ok=True)
    shape = (len(run.ids), *SHAPES[media_kind])
    np.save(PATHS.pixels, run.rng.integers(256, size=shape, dtype=np.uint8))
    shutil.copytree(PATHS.chosen.directory, PATHS.final.directory, dirs_exist_ok=True)
    project.run("deliver", "report")
    return run


def write_issues(project, sample_ids):
    """Replace label_issues.csv, which is empty for these clean labels, and rerun the report."""
    table = pd.DataFrame({"sample_id": sample_ids.to_pylist(), "given": "<b>", "suggested": "<b>"})
    table.to_csv(PATHS.final.label_issues, index=False)
    project.run("report")


def read_html_between(start_pattern, end_pattern="</table>"):
    pattern = f"{start_pattern}.*?>(.*?){end_pattern}"
    return re.search(pattern, PATHS.final.report.read_text(), re.S)[1]


def read_text_between(start_pattern, end_pattern):
    return " ".join(re.sub("<.*?>", "", read_html_between(start_pattern, end_pattern)).split())


def read_grid():
    return json.loads(read_text_between('id="grid"', "</script>"))


def count_selected_labels(project, thresholds):
    """Run the select stage, and return its numbers of positives and negatives."""
    project.update_params({f"select.{name}": value for name, value in thresholds.items()})
    project.run("select", generation=1)
    manifest = pd.read_parquet(PATHS.get_generation_paths(0, 1).manifest)
    pseudo_labels = manifest.query("source == 'pseudo'")
    return [sum(map(len, pseudo_labels[column])) for column in ("positive", "negative")]


def test_report_leads_with_accuracy_acceptance_and_next_steps(project):
    run = write_report(project, crossfit={-1: 1, 0: 1.5, 1: 3})
    verdict = read_json(PATHS.final.verdict)
    accuracy = verdict["pool_accuracy"]
    accepted_count = pd.read_csv(PATHS.final.labels)["accepted"].sum()
    write_issues(project, run.ids[:3])

    header = read_text_between("<header", "</header>")

    assert f"estimated accuracy of {accuracy['estimate']:.1%}" in header
    assert f"{accuracy['low']:.1%} to {accuracy['high']:.1%}" in header
    assert f"baseline scores {verdict['supervised_baseline']['estimate']:.1%}" in header
    assert f"take? {accepted_count} {accepted_count / 200:.1%} of the pool" in header
    assert "Check 3 suspected label errors" in header
    class_cells = re.findall(
        r"<td>(\d+)</td><td>[^<]*</td></tr>", read_html_between('id="classes"')
    )
    labels = pd.read_csv(PATHS.final.labels)
    assert list(map(int, class_cells)) == labels.groupby("label")["accepted"].sum().tolist()
    held_out_accuracy = verdict["generations"][1]["estimate"]
    assert f"<td>1</td><td>{100 * held_out_accuracy:.1f}<" in read_html_between('id="generations"')
    assert "Label 100 requested samples" in header
    assert read_json(PATHS.final.summary)["pool_accuracy"] == round(accuracy["estimate"], 4)


def test_report_recommends_spot_check_without_random_labels(project):
    write_report(project, origin=Origin.REQUESTED, val=0)

    assert read_text_between("<h1", "</h1>") == "The accuracy of the pool's labels is unknown"
    assert read_text_between("<ol", "</ol>").startswith("Do a spot check")


@pytest.mark.parametrize(
    "task, select",
    [
        ("single", {"tau_p": 0.45, "max_negatives": 2}),
        ("single", {"balance": "equal", "kappa_n": 0.0123}),
        ("multi", {"max_negatives": 2}),
        ("multi", {"balance": "none", "tau_p": 0.1, "tau_n": 0.6, "kappa_n": 1.0}),
    ],
)
def test_grid_matches_select_stage(project, task, select):
    write_report(project, task=task, classes="abcdef", select=select)
    grid = read_grid()
    assert grid["current"] == {name: project.params["select"][name] for name in THRESHOLD_NAMES}
    steps = [grid["steps"][name] for name in THRESHOLD_NAMES]
    current = [grid["steps"][name].index(grid["current"][name]) for name in THRESHOLD_NAMES]
    random_points = np.random.default_rng(0).integers(list(map(len, steps)), size=(10, 4))
    expected_counts = []
    for point in [current, [0, -1, -1, -1], *random_points]:
        thresholds = dict(zip(THRESHOLD_NAMES, map(list.__getitem__, steps, point), strict=True))
        expected_counts.append(count_selected_labels(project, thresholds))
        positive_count = np.array(grid["positives"])[*point[:2], 0]
        negative_count = np.array(grid["negatives"])[*point, 0]
        assert [positive_count, negative_count] == expected_counts[-1]
    assert all(len(set(counts)) > 3 for counts in zip(*expected_counts, strict=True))


@pytest.mark.parametrize("task", ["single", "multi"])
def test_grid_precision_uses_only_validation_labels(project, task):
    unadjusted = {"balance": "none", "neighbour_weight": 0, "drop_foreign": False}
    run = write_report(project, task=task, select=unadjusted)
    grid = read_grid()
    val_mask = run.split == "val"
    table = pd.read_parquet(PATHS.get_generation_paths(0, 1).uncertainty)[val_mask]
    prefix = "tempered_" * (task == "single")
    mean = table.filter(regex="^mean_").to_numpy()
    std = table.filter(regex="^var_").to_numpy() ** 0.5
    negative_mean = table.filter(regex=f"^{prefix}mean_").to_numpy()
    negative_std = table.filter(regex=f"^{prefix}var_").to_numpy() ** 0.5
    targets = 2 * run.targets[val_mask] - 1 if task == "single" else run.targets[val_mask]
    for point in itertools.product([1, 5], [4, -1], [-1], [-2, -1]):
        tau_p, kappa_p, tau_n, kappa_n = (
            grid["steps"][name][index] for name, index in zip(THRESHOLD_NAMES, point, strict=True)
        )
        positive_mask = (mean >= tau_p) & (std < kappa_p)
        negative_mask = (negative_mean < tau_n) & (negative_std < kappa_n)
        if task == "single":
            top_mask = mean == mean.max(1, keepdims=True)
            positive_mask &= top_mask
            negative_mask &= ~top_mask & ~positive_mask.any(1, keepdims=True)
        expected_positives = [sum(targets[positive_mask] != 0), sum(targets[positive_mask] > 0)]
        expected_negatives = [sum(targets[negative_mask] != 0), sum(targets[negative_mask] < 0)]
        assert [*np.array(grid["positives"])[*point[:2], 1:]] == expected_positives
        assert [*np.array(grid["negatives"])[*point, 1:]] == expected_negatives


@pytest.mark.parametrize(
    "options, expected_pattern",
    [
        ({}, r"The pool helped: \+[\d.]+ points of validation accuracy"),
        ({"crossfit": {0: 1, 1: 3}}, "The pool helped: .* of cross-fitted accuracy"),
        (
            {"skills": (3, 1), "test": 0},
            r"The pool hurt: \N{MINUS SIGN}[\d.]+ points of validation",
        ),
        ({"task": "multi", "val": 0, "media_kind": "video"}, "The pool helped: .* of test mAP"),
        ({"skills": (2, 2), "media_kind": "embedding"}, "Cannot tell whether the pool helped"),
        ({"val": 0, "test": 0, "pool_truth": False}, "The gain from the pool is unmeasured"),
        ({"skills": (2,), "select": {"tau_p": 1, "max_negatives": 0}}, "The gain .* unmeasured"),
    ],
)
def test_report_states_whether_pool_helped(project, options, expected_pattern):
    write_report(project, **options)

    assert re.match(expected_pattern, read_text_between('<h2 id="gain"', "</h2>"))
    assert not re.search(r"\b(nan|None)\b", re.sub('src=".*?"', "", PATHS.final.report.read_text()))


def test_closing_table_and_plot_average_over_seeds(project, capsys):
    write_report(project, seeds=(0, 1, 2))
    scores = np.zeros((2, 3))
    for generation, seed in np.ndindex(scores.shape):
        metrics = read_json(PATHS.get_generation_paths(seed, generation).metrics)
        scores[generation, seed] = metrics["test"]["accuracy"]
    last = 100 * scores[1]
    gain = 100 * (scores[1] - scores[0])
    expected = (
        f"{last.mean():.1f} ± {last.std(ddof=1):.1f} {gain.mean():+.1f} ± {gain.std(ddof=1):.1f}"
    )

    output = capsys.readouterr().out.partition("Each generation")[2]

    assert expected in " ".join(output.split())
    assert read_json(PATHS.final.verdict)["statement"] in output
    plot = pd.read_csv(PATHS.final.directory / "generations.csv")
    np.testing.assert_allclose(plot[["generation", "score"]].T, [[0, 1], scores.mean(1)], atol=1e-6)


def test_report_is_reproducible_without_torch_or_matplotlib(project):
    write_report(project)
    expected_bytes = PATHS.final.report.read_bytes()
    PATHS.final.report.unlink()
    for module in ("torch", "matplotlib"):
        Path(f"{module}.py").write_text(f"raise SystemExit('The report imported {module}.')\n")
    environment = {"PYTHONPATH": Path(__file__).parents[2]}

    subprocess.run([sys.executable, "-m", "stages.report"], env=environment, check=True)

    assert PATHS.final.report.read_bytes() == expected_bytes


def test_report_stays_small_with_1000_classes(project):
    write_report(project, classes=[f"class {index}" for index in range(1000)], skills=(3,))

    assert PATHS.final.report.stat().st_size < 1e6
    assert "The most frequent errors" in PATHS.final.report.read_text()


def test_class_names_and_sample_ids_are_escaped(project):
    run = write_report(project, classes=MARKUP_NAMES, ids=" <b>id</b>")
    write_issues(project, run.ids[:20])
    html = PATHS.final.report.read_text()

    assert not re.search("<b>|<img src=x", html)
    assert html.count("</script>") == 2
    assert html.count("<img src=") == 48


@pytest.fixture
def open_report(browser):
    """Open the report offline. Any error, or any request for another file, fails the test."""
    page = browser.new_page(offline=True)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on(
        "request", lambda request: request.is_navigation_request() or errors.append(request.url)
    )
    yield lambda: page.goto(PATHS.final.report.resolve().as_uri()) and page
    page.close()
    assert not errors


@pytest.mark.browser
@pytest.mark.parametrize(
    "task, media_kind", [("single", "image"), ("multi", "image"), ("single", "video")]
)
def test_sliders_match_select_stage(project, open_report, task, media_kind):
    project.update_params(
        {"select.kappa_n": 0.02, "select.keep": [0.9]}
    )  # so that each slider has an effect
    write_report(project, media_kind, task=task, classes="abcdef")
    page = open_report()

    def read_counts():
        texts = (page.inner_text(f"#{kind}") for kind in ("positives", "negatives"))
        return [int(text.replace(",", "")) for text in texts]

    initial_counts = read_counts()
    assert initial_counts == count_selected_labels(project, {})
    for slider, key in zip(THRESHOLD_NAMES[::-1], ["End", "End", "Home", "End"], strict=True):
        previous_counts = read_counts()
        page.press(f"#{slider}", key)
        thresholds = {name: float(page.inner_text(f"#{name}-value")) for name in THRESHOLD_NAMES}
        assert previous_counts != read_counts() == count_selected_labels(project, thresholds)
    page.click("#reset")
    assert read_counts() == initial_counts
    assert re.fullmatch(r"[\d.]+%", page.inner_text("#positives-precision"))
    image_widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert min(image_widths) > 0


@pytest.mark.browser
@pytest.mark.parametrize("task", ["single", "multi"])
def test_markup_in_names_is_rendered_as_text(project, open_report, task):
    write_report(project, task=task, classes=MARKUP_NAMES, ids="</script><b>id</b>")
    page = open_report()

    assert page.locator("#classes td.name").all_inner_texts() == MARKUP_NAMES
    assert page.locator("#accepted .id").first.inner_text().startswith("</script><b>id</b>")
    assert page.locator("b, img[src=x]").count() == 0


@pytest.mark.browser
def test_report_fits_narrow_viewport_and_states_unknown_precision(project, open_report):
    write_report(project, "embedding", classes=["a" * 200, "b"], val=0)
    page = open_report()
    page.set_viewport_size({"width": 375, "height": 700})

    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.inner_text("#positives-checked") == "no validation labels to check"
