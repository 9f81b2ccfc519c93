"""The `infer` section of params.yaml."""

from typing import Self

from pydantic import Field, model_validator

from ups.config.base import BaseConfig


class InferConfig(BaseConfig):
    """How a trained network scores every sample."""

    passes: int = Field(10, ge=1, le=1000)
    dropout: bool = Field(True, description="false: the passes differ only by their views")
    views: int = Field(2, ge=1, le=18, description="mirrored and shifted copies among the passes")
    temperature: float = Field(1.0, gt=0, description="softens the means that select negatives")
    neighbours: int = Field(10, ge=0, le=100, description="nearest samples stored for selection")

    @model_validator(mode="after")
    def require_distinct_passes(self) -> Self:
        if self.passes > 1 and not self.dropout and self.views == 1:
            raise ValueError(
                f"with dropout: false and views: 1, all {self.passes} passes are identical: "
                "set passes: 1"
            )
        return self
