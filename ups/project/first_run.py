"""What the first run of a project will download, and a rough estimate of its duration."""

from ups.artifacts.backbone import BUILTIN_MODELS
from ups.config.decode import DecodeConfig
from ups.config.model import ModelConfig
from ups.config.train import TrainConfig
from ups.features.defaults import describe_first_run, measure_core_gigaflops
from ups.ingest.profile import DatasetProfile
from ups.project.machine import Machine
from ups.project.overrides import Params

# Measured in float32: training `fast` (width 32) on one 32 px image takes as long as this matmul.
FAST_GIGAFLOPS_PER_IMAGE = 0.16


def describe_cost(profile: DatasetProfile, params: Params, machine: Machine) -> str:
    model = ModelConfig(**params["model"])
    decode = DecodeConfig(**params["decode"])
    if profile.kind == "embedding":
        return "The first run downloads nothing, and only fits heads to the embeddings."
    frame_count = decode.frames if profile.kind == "video" else 1
    if model.pretrained and model.name not in BUILTIN_MODELS and ":" not in model.name:
        image_count = profile.sample_count * frame_count
        return describe_first_run(model, decode.size, image_count, machine.thread_count)
    trained_count = len(params["seeds"]) * _count_trained_samples(profile, params)
    text = f"The first run downloads no weights, and trains on at most {trained_count:,} samples"
    if model.name != "fast" or machine.has_gpu:
        return f"{text}."
    scale = frame_count * (model.width / 32) ** 2 * (decode.size / 32) ** 2
    gigaflops = trained_count * scale * FAST_GIGAFLOPS_PER_IMAGE
    minutes = gigaflops / (machine.thread_count * measure_core_gigaflops()) / 60
    return (
        f"{text}, in about {max(1, round(minutes)):,} min on {machine.thread_count} of this "
        "CPU's cores; bf16 is faster."
    )


def _count_trained_samples(profile: DatasetProfile, params: Params) -> int:
    """Return the sum of the batch sizes of one seed, if the whole pool were selected."""
    total = 0
    for index, entry in enumerate(params["generations"]):
        train = TrainConfig(**params["train"] | entry["train"])
        epoch_size = max(profile.sample_count if index else profile.labeled_count, train.batch_size)
        epoch_limit = int(train.epochs * epoch_size)
        total += min(train.steps * train.batch_size, epoch_limit) if train.steps else epoch_limit
    return total
