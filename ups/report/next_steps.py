"""The actions that the report recommends, most useful first."""

from typing import Any

MAX_INTERVAL_WIDTH = 0.1  # a wider accuracy interval makes a spot check the first step


def recommend_next_steps(
    verdict: dict[str, Any], acceptance: dict[str, Any], *, request_count: int, issue_count: int
) -> list[tuple[str, str]]:
    """Return (action, reason) pairs.

    Args:
        verdict: The contents of verdict.json.
        acceptance: The contents of acceptance.json.
        request_count: The number of rows in label_next.csv.
        issue_count: The number of samples in label_issues.csv.
    """
    accuracy = verdict["pool_accuracy"]
    interval_width = accuracy["high"] - accuracy["low"]
    steps = []
    if accuracy["estimate"] is None:
        steps.append(("Do a spot check", "Only randomly drawn labels can measure the accuracy."))
    elif interval_width > MAX_INTERVAL_WIDTH:
        reason = f"The interval is {100 * interval_width:.0f} points wide. Random labels narrow it."
        steps.append(("Do a spot check", reason))
    if issue_count:
        action = f"Check {issue_count:,} suspected label error{'s' * (issue_count > 1)}"
        steps.append((action, "A model trained without these labels contradicts them."))
    if request_count:
        action = f"Label {request_count:,} requested sample{'s' * (request_count > 1)}"
        steps.append((action, "They cover the parts of the pool where the model is least sure."))
    if acceptance["accepted"] and not acceptance["guaranteed"] and len(steps) < 3:
        steps.append(
            ("Set deliver.target_precision", "It guarantees the accepted labels' precision.")
        )
    return steps
