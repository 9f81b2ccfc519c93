"""Embeds the class names, if one of the frozen backbones has a text tower."""

import re
from functools import partial
from pathlib import Path

from ups.artifacts.backbone import METADATA_FILE_NAME, list_encoder_specs
from ups.artifacts.class_embeddings import ClassEmbeddings
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json
from ups.config.model import ModelConfig
from ups.errors import ConfigError
from ups.features.defaults import OPEN_CLIP_ARCHITECTURES, OPEN_CLIP_WEIGHTS_FILE_NAME
from ups.features.download import retry_download

MAX_CLASS_COUNT = 1000  # a name takes a tenth of a second, and a head has a square matrix of them


def format_prompt(template: str, class_name: str) -> str:
    """Insert `class_name`, in the form that SigLIP was trained on: lower case, no punctuation."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", class_name)
    return re.sub(r"[\W_]+", " ", template.replace("{}", words)).strip().lower()


def embed_class_names(
    classes: list[str], config: ModelConfig, paths: ProjectPaths
) -> ClassEmbeddings | None:
    """Return None if `model.prompt` is null, or no backbone embeds both images and text."""
    name = next((name for name in config.backbone_names if name in OPEN_CLIP_ARCHITECTURES), None)
    if not (name and config.prompt and config.is_frozen and 0 < len(classes) <= MAX_CLASS_COUNT):
        return None
    from huggingface_hub import hf_hub_download

    from ups.features.text_tower import embed_texts

    download = partial(hf_hub_download, f"timm/{name}", cache_dir=paths.get_weights_cache())
    try:
        weights_path, tokenizer_path = (
            Path(retry_download(partial(download, file_name), name))
            for file_name in (OPEN_CLIP_WEIGHTS_FILE_NAME, "tokenizer.json")
        )
    except Exception as error:  # the HTTP client's errors share no base class with the Hub's
        raise ConfigError(
            f"model.prompt: cannot load the text tower of {name}: {error}\nRun the same command "
            "again, or set model.prompt: null to work without the class names."
        ) from None
    prompts = [format_prompt(config.prompt, class_name) for class_name in classes]
    specs = list_encoder_specs(read_json(paths.backbone / METADATA_FILE_NAME))
    pooled_block = specs[config.backbone_names.index(name)].list_blocks(is_clip=False)[0]
    return ClassEmbeddings(pooled_block.name, embed_texts(prompts, weights_path, tokenizer_path))
