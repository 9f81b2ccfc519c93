"""The `select` section of params.yaml."""

from typing import Annotated, Literal

from pydantic import Field

from ups.config.base import BaseConfig
from ups.errors import ConfigError

Probability = Annotated[float, Field(ge=0, le=1)]
ClassName = Annotated[str, Field(coerce_numbers_to_str=True)]  # YAML reads a class 7 as a number


class SelectConfig(BaseConfig):
    """Which labels the next generation trains on. None of these needs new inference."""

    tau_p: Probability = Field(0.4, description="a positive's mean is at least this")
    kappa_p: Probability = Field(0.25, description="and its deviation is below this")
    tau_n: Probability = Field(0.05, description="a negative's mean is below this")
    kappa_n: Probability = Field(0.05, description="and its deviation is below this")
    max_negatives: int = Field(32, ge=0, description="for each sample; 0: no negative learning")
    balance: Literal["shares", "equal", "none"] = Field(
        "shares", description="shares: as in the pool; equal: the paper's; none"
    )
    shares: dict[ClassName, Annotated[float, Field(gt=0)]] | None = Field(
        None, description="each class's share of the pool; null: estimated"
    )
    keep: list[Probability] = Field(
        [0.65, 0.7, 0.75, 0.8],
        min_length=1,
        description="shares: most kept of each class, by generation; the last value repeats",
    )
    neighbour_weight: float = Field(
        0.4, ge=0, lt=1, description="of the nearest samples' means, against a sample's own"
    )
    drop_foreign: bool = Field(True, description="leave out samples that are like no class")

    def get_class_priors(self, classes: list[str], is_single_label: bool) -> list[float]:
        """Return `shares` in the order of `classes`."""
        shares = self.shares or {}
        if mismatches := sorted(set(shares) ^ set(classes)):
            raise ConfigError(
                f"select.shares must name each class and no other. Check: {', '.join(mismatches)}."
            )
        if not is_single_label and max(shares.values()) > 1:
            raise ConfigError(
                f"select.shares contains {max(shares.values()):g}. In a multi-label task each "
                "value is the fraction of samples with that tag, so it must be at most 1."
            )
        return [shares[name] for name in classes]
