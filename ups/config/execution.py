"""The `execution` section of params.yaml."""

from typing import Literal

from pydantic import Field

from ups.config.base import BaseConfig


class ExecutionConfig(BaseConfig):
    """How jobs run. Changing these makes nothing stale."""

    device: Literal["auto", "cpu", "cuda", "mps"] = Field(
        "auto", description="auto: CUDA when present"
    )
    threads: int | None = Field(None, ge=1, description="for each job; null: all it is granted")
    shards: int = Field(1, ge=1, description="Snakemake jobs that share features or inference")
    checkpoint_seconds: float = Field(120, ge=0, description="between training checkpoints")
