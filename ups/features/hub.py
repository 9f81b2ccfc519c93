"""Loading a timm model from the Hugging Face Hub or from a local directory."""

import logging
import math
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import save

from ups.artifacts.backbone import BUILTIN_MODELS, EncoderSpec
from ups.config.model import ModelConfig
from ups.errors import ConfigError
from ups.features.defaults import OPEN_CLIP_ARCHITECTURES, OPEN_CLIP_WEIGHTS_FILE_NAME
from ups.features.download import retry_download

DEFAULT_STRIDE = 32  # of a model that declares no patch size
logger = logging.getLogger("ups")


class TimmSource:
    """A timm model's name or directory. `key` is the setting that names it, for error messages."""

    def __init__(self, name: str, key: str, root: Path, cache_directory: Path | None) -> None:
        self.name = name
        self.key = key
        self.options: dict[str, Any] = {"cache_dir": cache_directory}
        self.model_arguments: dict[str, Any] = {}
        self.is_local = (root / name).is_dir()
        self.identifier = OPEN_CLIP_ARCHITECTURES.get(name, name)
        if self.is_local:
            self.identifier = f"local-dir:{root / name}"
            self.model_arguments = self._read_model_arguments(root / name)
        elif name in OPEN_CLIP_ARCHITECTURES:
            self.options["pretrained_cfg_overlay"] = {
                "hf_hub_id": f"timm/{name}",
                "hf_hub_filename": OPEN_CLIP_WEIGHTS_FILE_NAME,
            }
        elif not timm.is_model(name):
            raise ConfigError(
                f"{key}: {name} is unknown. Allowed: {', '.join(BUILTIN_MODELS)}, a name from "
                "timm.list_models(), a directory in models/ that holds a timm model, or "
                "module:Class."
            )

    def create_model(self, *, pretrained: bool, **arguments: Any) -> Any:
        return timm.create_model(
            self.identifier, pretrained, num_classes=0, **self.options, **arguments
        ).eval()

    def load_native_model(self, *, pretrained: bool) -> Any:
        """Create the model at its published input size, retrying an interrupted download."""
        create = partial(self.create_model, pretrained=pretrained)
        try:
            return create() if self.is_local else retry_download(create, self.name)
        except Exception as error:  # the HTTP client's errors share no base class with timm's
            raise self._create_load_error(error) from None

    def _read_model_arguments(self, directory: Path) -> dict[str, Any]:
        from timm.models._hub import load_model_config_from_path

        try:
            return load_model_config_from_path(directory)[2]
        except (OSError, ValueError, KeyError) as error:
            raise self._create_load_error(error) from None

    def _create_load_error(self, error: Exception) -> ConfigError:
        return ConfigError(
            f"{self.key}: cannot load {self.name}: {error}\nIf the download was interrupted, run "
            "the same command again. Without network access, copy the model's config.json and "
            f"model.safetensors to a directory in models/, and set {self.key} to it."
        )


@torch.inference_mode()
def save_encoder(
    source: TimmSource, config: ModelConfig, size: int, weights_path: Path
) -> EncoderSpec:
    """Write the model's weights, if it is pretrained, and return how to rebuild it.

    Args:
        source: The model.
        config: The `model` section.
        size: Requested input size. Unless it is `config.input_size` for `config.name`, the
            nearest size that the model supports replaces it.
        weights_path: Output file.
    """
    native_model = source.load_native_model(pretrained=config.pretrained)
    pretrained_config = native_model.pretrained_cfg
    native_size = pretrained_config["input_size"][-1]
    is_size_explicit = config.input_size is not None and source.name == config.name
    stride = _get_stride(native_model)
    sizes = [size] if is_size_explicit else [math.ceil(size / stride) * stride, native_size]
    for input_size in sizes:
        arguments = {"img_size": input_size} if _has_fixed_size(native_model) else {}
        try:
            model = native_model
            if arguments and input_size != native_size:
                model = source.create_model(pretrained=config.pretrained, **arguments)
            images = torch.zeros(1, len(pretrained_config["mean"]), input_size, input_size)
            width = model(images).shape[1]
            break
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:
            logger.debug("%s rejects an input size of %d: %s", source.name, input_size, error)
    else:
        raise ConfigError(
            f"model.input_size: {source.name} does not support {size}. Set it to null, or to the "
            f"model's own size of {native_size}."
        )
    if config.pretrained:
        state = {name: tensor.contiguous().clone() for name, tensor in model.state_dict().items()}
        weights_path.write_bytes(save(state))
    layer_widths = _select_layers(model, images, config.layers if config.is_frozen else [])
    logger.info("%s reads images of %d pixels a side.", source.name, input_size)
    return EncoderSpec(
        architecture=pretrained_config["architecture"],
        arguments=source.model_arguments | {"num_classes": 0} | arguments,
        input_size=input_size,
        mean=list(pretrained_config["mean"]),
        std=list(pretrained_config["std"]),
        width=width,
        clip_width=model.num_features,
        layer_indices=list(layer_widths),
        layer_widths=list(layer_widths.values()),
        weights_file_name=weights_path.name,
    )


def _has_fixed_size(model: Any) -> bool:
    return bool(model.pretrained_cfg["fixed_input_size"])


def _get_stride(model: Any) -> int:
    """Return the number that the model's input size must be a multiple of."""
    patch_size = getattr(getattr(model, "patch_embed", None), "patch_size", None)
    if isinstance(patch_size, tuple) and hasattr(model, "num_prefix_tokens"):
        return patch_size[0]
    return DEFAULT_STRIDE if _has_fixed_size(model) else 1


def _select_layers(model: Any, images: torch.Tensor, depths: list[float]) -> dict[int, int]:
    """Return the index and width of the layer nearest to each relative depth."""
    if not depths or not hasattr(model, "forward_intermediates"):
        return {}
    feature_maps = model.forward_intermediates(images)[1]
    indices = sorted({max(0, round(depth * len(feature_maps)) - 1) for depth in depths})
    return {index: feature_maps[index].shape[1] for index in indices}
