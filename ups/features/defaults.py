"""The default backbones, the input size that suits a machine, and what a first run costs."""

import os
import platform
import time
from typing import NamedTuple

import numpy as np

from ups.config.model import ModelConfig

DINOV2_BASE = "vit_base_patch14_reg4_dinov2.lvd142m"
SIGLIP2_BASE = "ViT-B-16-SigLIP2"
# OpenCLIP repositories of the timm organisation, and the architecture of their image towers.
OPEN_CLIP_ARCHITECTURES = {SIGLIP2_BASE: "vit_base_patch16_siglip_224.v2_webli"}
OPEN_CLIP_WEIGHTS_FILE_NAME = "open_clip_model.safetensors"
MAX_HUB_TIMEOUT_SECONDS = 86_400  # the Hub's HTTP client overflows on one of over 24 days
MIN_INPUT_SIZE = 98  # pretrained models lose much accuracy on smaller inputs
NATIVE_INPUT_SIZE = 224
INT8_SPEEDUP = 1.4  # of a whole backbone over a float32 matrix product, measured with AVX2
# Pairs of a maximum image count and the input size to which a CPU enlarges small images.
ENLARGED_SIZES = ((2_000, 154), (20_000, 126))


class BackboneCost(NamedTuple):
    download_megabytes: int
    gigaflops: float  # for one image of NATIVE_INPUT_SIZE


BACKBONE_COSTS = {DINOV2_BASE: BackboneCost(346, 47), SIGLIP2_BASE: BackboneCost(1535, 35)}


def limit_hub_timeout() -> None:
    """Call this before importing huggingface_hub, which reads the variable once."""
    if timeout := os.environ.get("HF_HUB_ETAG_TIMEOUT"):
        os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(timeout), MAX_HUB_TIMEOUT_SECONDS))


def choose_enlarged_size(image_count: int, *, has_gpu: bool) -> int:
    """Return `model.input_size` for small images, whose features improve as they are enlarged."""
    if has_gpu:
        return NATIVE_INPUT_SIZE
    return next((size for limit, size in ENLARGED_SIZES if image_count <= limit), MIN_INPUT_SIZE)


def get_input_size(config: ModelConfig, stored_size: int) -> int:
    """Return the requested input size, which each model rounds up to a size that it supports."""
    return config.input_size or max(stored_size, MIN_INPUT_SIZE)


def describe_first_run(
    config: ModelConfig, stored_size: int, image_count: int, thread_count: int
) -> str:
    """Say what the first run downloads, and how long this CPU needs for frozen features."""
    names = config.backbone_names
    if not BACKBONE_COSTS.keys() >= set(names):
        return f"The first run loads the weights of {' and '.join(names)}."
    downloads = [f"{name} ({BACKBONE_COSTS[name].download_megabytes:,} MB)" for name in names]
    description = f"The first run downloads {' and '.join(downloads)}, unless cached."
    if not config.is_frozen:
        return description
    area_ratio = (get_input_size(config, stored_size) / NATIVE_INPUT_SIZE) ** 2
    gigaflops = image_count * area_ratio * sum(BACKBONE_COSTS[name].gigaflops for name in names)
    if config.int8 and platform.machine() in ("x86_64", "AMD64"):
        gigaflops /= INT8_SPEEDUP
    minutes = gigaflops / (thread_count * measure_core_gigaflops()) / 60
    return (
        f"{description} Features are computed once, in about {max(1, round(minutes)):,} min on "
        f"{thread_count} of this CPU's cores; bf16 or a GPU is several times faster."
    )


def measure_core_gigaflops() -> float:
    """Return the float32 matrix throughput of one core, in GFLOP per second."""
    side = 768
    matrix = np.ones((side, side), np.float32)
    matrix @ matrix  # warm-up
    start_time = time.process_time()
    matrix @ matrix
    return 2 * side**3 / max(time.process_time() - start_time, 1e-3) / 1e9
