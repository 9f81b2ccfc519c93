"""Fitting a base preset to the data and the machine."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ups.artifacts.backbone import BUILTIN_MODELS
from ups.config.data import DataConfig
from ups.config.model import ModelConfig
from ups.features.defaults import DINOV2_BASE, SIGLIP2_BASE, choose_enlarged_size
from ups.ingest.profile import DatasetProfile, profile_dataset
from ups.project.flip_check import check_flip_invariance
from ups.project.machine import Machine
from ups.project.overrides import Overrides, Params
from ups.project.preset import get_gpu_preset_name

PATCH_SIZE = 14  # of the frozen preset's backbone
IMAGE_SIZES = (224, 168, 112, 98)
MIN_LARGE_IMAGE_SIZE = 128
CLIP_FRAME_COUNT = 4
MAX_PATCHES_PER_CORE = 2e6
MAX_FLIP_CHECK_SAMPLES = 1500
FLIP_CHECK_IMAGE_SIZE = 16


class Recommendation(NamedTuple):
    value: Any
    reason: str

    def __str__(self) -> str:
        value = str(self.value).lower() if isinstance(self.value, bool) else self.value
        return f"{value} ({self.reason})"


def read_profile(params: Params, labels_path: str | Path | None) -> DatasetProfile:
    """Profile data.path with the label tables at `labels_path`, if that exists."""
    with TemporaryDirectory() as empty_directory:
        labels = labels_path if labels_path and Path(labels_path).exists() else empty_directory
        return profile_dataset(DataConfig(**params["data"] | {"labels": str(labels)}), Path())


def is_unlabeled(profile: DatasetProfile) -> bool:
    return not (profile.labeled_count or profile.errors)


def describe_profile(profile: DatasetProfile) -> str:
    text = f"{profile.sample_count:,} {profile.kind}s"
    if profile.image_size:
        text += f", about {profile.image_size} px a side"
    if is_unlabeled(profile):
        return f"{text}, with no labels"
    return (
        f"{text}, with {profile.labeled_count:,} training labels in {profile.class_count:,} "
        f"classes ({profile.task}-label)"
    )


def select_base_preset(
    profile: DatasetProfile, preset_name: str | None, overrides: Overrides, machine: Machine
) -> Recommendation:
    """Return `preset_name` or the preset that suits the data, in its GPU variant if possible."""
    if preset_name:
        base = Recommendation(preset_name, "as given")
    elif profile.kind == "embedding":
        base = Recommendation("frozen", "the features are given")
    elif "model.name" in overrides or "model.pretrained" in overrides:
        name = str(overrides.get("model.name"))
        is_pretrained = _is_pretrained(name, pretrained=overrides.get("model.pretrained", True))
        base = Recommendation("frozen" if is_pretrained else "scratch", "suits the given model")
    elif is_unlabeled(profile):
        base = Recommendation("frozen", "its features rank the samples to label first")
    elif profile.image_size < 24 or (profile.image_size <= 64 and profile.channel_count == 1):
        base = Recommendation("scratch", "tiny or small grey images differ from pretraining data")
    else:
        base = Recommendation("frozen", "a pretrained backbone needs the fewest labels")
    gpu_name = get_gpu_preset_name(base.value)
    if machine.has_gpu and gpu_name != base.value and profile.kind != "embedding":
        return Recommendation(gpu_name, f"{base.value} for a GPU")
    return base


def recommend_overrides(
    profile: DatasetProfile, params: Params, machine: Machine
) -> dict[str, Recommendation]:
    """Return the settings of a base preset's `params` that depend on the data or the machine."""
    model = ModelConfig(**params["model"])
    is_video = profile.kind == "video"
    settings = {}
    if profile.task == "multi":
        settings["train.labelled_share"] = Recommendation(0.65, "true tags hold the hard cases")
    if (profile.task == "multi" or is_video) and params["select"]["neighbour_weight"]:
        settings["select.neighbour_weight"] = Recommendation(
            0.4, "neighbours often share only the scene"
        )
    if profile.kind == "embedding":
        return settings | {"model.name": Recommendation("linear", "the features are given")}
    if is_video and model.name in ("fast", "fast-deep", "cnn13"):
        settings["model.name"] = Recommendation("r3d18", "it learns from motion")
    if is_video and _is_pretrained(model.name, pretrained=model.pretrained):
        settings["decode.frames"] = Recommendation(CLIP_FRAME_COUNT, "enough to detect motion")
    settings["decode.size"] = _recommend_size(profile, model, machine)
    is_small_image = not is_video and profile.image_size < MIN_LARGE_IMAGE_SIZE
    if is_small_image and model.name == DINOV2_BASE and model.pretrained:
        size = settings["decode.size"].value
        enlarged_size = choose_enlarged_size(profile.sample_count, has_gpu=machine.has_gpu)
        if enlarged_size > size:
            settings["model.input_size"] = Recommendation(
                enlarged_size, "enlarging improves features"
            )
    color_mode = "grey" if profile.channel_count == 1 else "colour"
    settings["decode.channels"] = Recommendation(profile.channel_count, color_mode)
    settings["train.flip"] = _recommend_flip(profile, DataConfig(**params["data"]), machine)
    return settings


def recommend_backbones(profile: DatasetProfile, params: Params) -> dict[str, Recommendation]:
    """Return the backbones that join the default one."""
    model = ModelConfig(**params["model"])
    if profile.kind != "image" or model.name != DINOV2_BASE or not model.is_frozen:
        return {}
    return {"model.extra_backbones": Recommendation([SIGLIP2_BASE], "complementary features")}


def _is_pretrained(name: str, *, pretrained: bool) -> bool:
    return pretrained and name not in BUILTIN_MODELS and ":" not in name


def _recommend_flip(profile: DatasetProfile, data: DataConfig, machine: Machine) -> Recommendation:
    """Test on no more labels than data.keep_labels leaves to the run."""
    kept = data.keep_labels or profile.labeled_count
    label_count = min(
        MAX_FLIP_CHECK_SAMPLES, int(kept if kept >= 1 else kept * profile.labeled_count)
    )
    images, class_mask = profile.sample_labeled_images(
        label_count, FLIP_CHECK_IMAGE_SIZE, machine.thread_count
    )
    return Recommendation(
        *check_flip_invariance(images, class_mask, is_photographic=profile.is_photographic)
    )


def _recommend_size(
    profile: DatasetProfile, model: ModelConfig, machine: Machine
) -> Recommendation:
    is_video = profile.kind == "video"
    native_size = Recommendation(max(profile.image_size, 8), "their own size")
    if model.name in ("cnn13", "wrn28-2", "shake-shake") and not is_video:
        return Recommendation(32, "the architecture's input size")
    if not _is_pretrained(model.name, pretrained=model.pretrained):
        return min(native_size, Recommendation(112 if is_video else 32, "affordable from scratch"))
    if profile.image_size <= IMAGE_SIZES[-1]:
        return native_size
    preferred_size = (
        IMAGE_SIZES[0] if profile.image_size >= MIN_LARGE_IMAGE_SIZE else 168 if is_video else 112
    )
    image_count = profile.sample_count * (CLIP_FRAME_COUNT if is_video else 1)
    max_size = PATCH_SIZE * math.sqrt(MAX_PATCHES_PER_CORE * machine.thread_count / image_count)
    if max_size >= preferred_size or machine.has_gpu:
        return Recommendation(preferred_size, "suits the backbone")
    size = next((size for size in IMAGE_SIZES if size <= max_size), IMAGE_SIZES[-1])
    return Recommendation(size, f"under {preferred_size}: many samples, and no GPU")
