from ups.metrics.summary import build_summary


def test_summary_averages_test_metrics_over_seeds():
    verdict = {
        "generation": 2,
        "pool_accuracy": {"estimate": 0.9, "low": 0.8, "high": 0.95},
        "supervised_baseline": {"estimate": 0.7},
    }
    acceptance = {"accepted": 1, "pool": 3, "estimated_precision": 0.96}
    seed_metrics = [{"test": {"accuracy": accuracy, "ece": 0.1}} for accuracy in (0.8, 0.9)]
    assert build_summary(verdict, acceptance, seed_metrics) == {
        "generation": 2,
        "pool_accuracy": 0.9,
        "pool_accuracy_low": 0.8,
        "pool_accuracy_high": 0.95,
        "supervised_baseline": 0.7,
        "accepted_fraction": 0.3333,
        "accepted_precision": 0.96,
        "test_accuracy": 0.85,
    }


def test_summary_omits_unmeasured_figures():
    verdict = {"generation": 0, "pool_accuracy": {"estimate": None}, "supervised_baseline": None}
    acceptance = {"accepted": 0, "pool": 3, "estimated_precision": None}
    assert build_summary(verdict, acceptance, [{}]) == {"generation": 0, "accepted_fraction": 0}
