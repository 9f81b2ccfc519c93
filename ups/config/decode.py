"""The `decode` section of params.yaml."""

from itertools import pairwise
from typing import Literal

from pydantic import Field, NonNegativeInt, field_validator

from ups.config.base import BaseConfig


class DecodeConfig(BaseConfig):
    """The format in which each sample is stored in pixels.npy."""

    size: int = Field(32, ge=8, le=1024, description="side of the stored square, in pixels")
    channels: Literal[1, 3] = Field(3, description="1 for grey, 3 for colour")
    frames: int = Field(8, ge=1, le=256, description="video: frames stored, evenly spaced in time")
    intensity_range: list[float] | None = Field(
        None, min_length=2, description="above 8 bits: [black, white]; null: fitted to the data"
    )
    bands: list[NonNegativeInt] | None = Field(
        None, description="TIFF: indices of 1 or 3 bands or pages; null: all are combined"
    )

    @field_validator("intensity_range")
    @classmethod
    def check_increasing(cls, values: list[float] | None) -> list[float] | None:
        if values and any(low >= high for low, high in pairwise(values)):
            raise ValueError("the values must increase, as in [0, 4095]")
        return values

    @field_validator("bands")
    @classmethod
    def check_band_count(cls, bands: list[int] | None) -> list[int] | None:
        if bands is not None and len(bands) not in (1, 3):
            raise ValueError("give one index (grey) or three (red, green, blue)")
        return bands
