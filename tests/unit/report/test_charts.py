import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from ups.artifacts.labels import LabelSpace
from ups.metrics.splits import MultiLabelPredictions, SingleLabelPredictions
from ups.report.chart import PLOT_BOTTOM, PLOT_TOP, compute_ticks
from ups.report.charts import build_score_charts, compute_reliability_points, estimate_score


def create_predictions(correct_count, sample_count):
    predicted_labels = (np.arange(sample_count) >= correct_count).astype(int)
    return SingleLabelPredictions(
        LabelSpace("single", ["a", "b"]),
        np.zeros(sample_count, int),
        predicted_labels,
        np.full(sample_count, 0.85),
        np.arange(sample_count),
    )


@given(st.floats(0, 1), st.floats(0, 1))
def test_ticks_cover_range_and_stay_between_0_and_1(first, second):
    ticks = compute_ticks(min(first, second), max(first, second))

    assert 2 <= len(ticks) <= 7
    assert 0 <= ticks[0] <= min(first, second) + 1e-9
    assert max(first, second) - 1e-9 <= ticks[-1] <= 1 + 1e-9


def test_count_ticks_are_integers():
    assert compute_ticks(0, 2, min_step=1).tolist() == [0, 1, 2]


def test_accuracy_and_reliability_intervals_match_wilson():
    interval = binomtest(55, 61).proportion_ci(method="wilson")
    expected = [55 / 61, interval.low, interval.high]

    assert estimate_score(create_predictions(55, 61)) == pytest.approx(expected)
    (point,) = compute_reliability_points(create_predictions(55, 61))
    assert point == pytest.approx([0.85, *expected])


def test_one_error_in_61_is_small_on_chart():
    generations = [create_predictions(59, 61), create_predictions(58, 61)]
    (chart,) = build_score_charts({"val": generations}, "accuracy")

    before, after = chart.scale_points(chart.series[0])

    assert after[1] - before[1] < 0.15 * (PLOT_BOTTOM - PLOT_TOP)
    assert before[3] < after[1] < before[2]  # inside the first error bar


def test_map_interval_matches_sampling_variation():
    rng = np.random.default_rng(0)
    estimates = []
    for _ in range(200):
        targets = rng.choice(np.int8([1, -1]), (200, 3), p=[0.3, 0.7])
        means = (targets > 0) + rng.standard_normal(targets.shape)
        space = LabelSpace("multi", list("abc"))
        predictions = MultiLabelPredictions(space, targets, means, np.arange(200))
        estimates.append(estimate_score(predictions))
    scores, lows, highs = np.transpose(estimates)

    assert scores[-1] == pytest.approx(predictions.compute_metrics()[0]["map"])
    assert np.mean(highs - lows) == pytest.approx(2 * 1.96 * scores.std(), rel=0.15)
