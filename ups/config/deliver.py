"""The `deliver` section of params.yaml."""

import math

from pydantic import Field

from ups.config.base import BaseConfig

SEARCH_COUNT = 3  # threshold searches that share deliver.risk: see ups.delivery.guarantee


def compute_min_calibration_size(precision: float, risk: float) -> int:
    """Return how many accepted calibration samples the bound needs if all of them are correct."""
    return math.ceil(math.log(risk / SEARCH_COUNT) / math.log(precision))


class DeliverConfig(BaseConfig):
    """Which labels are accepted, and how many samples are proposed for labelling."""

    estimated_precision: float = Field(
        0.95, gt=0, lt=1, description="accept as many labels of each class as this estimate allows"
    )
    target_precision: float | None = Field(
        None, gt=0, lt=1, description="instead, guarantee this precision with calibration labels"
    )
    risk: float = Field(
        0.05, gt=0, lt=1, description="probability that target_precision is not reached"
    )
    label_next: int = Field(100, ge=1, le=2000, description="rows of label_next.csv")
