"""Writing the backbone directory, which holds a model's pretrained weights or its code."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ups.artifacts.backbone import BUILTIN_MODELS, METADATA_FILE_NAME, WEIGHTS_FILE_NAME
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import write_json
from ups.config.model import ModelConfig
from ups.errors import ConfigError
from ups.features.defaults import get_input_size


def write_backbone_directory(
    output_directory: Path, config: ModelConfig, stored_size: int, paths: ProjectPaths
) -> None:
    """Store all that is needed to build `config.name` without network access."""
    output_directory.mkdir()
    metadata: dict[str, Any] = {"kind": "builtin", "frozen": False}
    if ":" in config.name:
        metadata["kind"] = "user"
        _copy_user_code(config.name, paths, output_directory)
    elif config.name not in BUILTIN_MODELS:
        metadata = _save_encoders(config, stored_size, paths, output_directory)
    write_json(output_directory / METADATA_FILE_NAME, metadata)


def _save_encoders(
    config: ModelConfig, stored_size: int, paths: ProjectPaths, output_directory: Path
) -> dict[str, Any]:
    from ups.features.hub import TimmSource, save_encoder  # imports torch and timm

    size = get_input_size(config, stored_size)
    specs = []
    for index, name in enumerate(config.backbone_names):
        key = "model.extra_backbones" if index else "model.name"
        if (paths.root / name).is_dir():
            _require_tracked(name, key, paths)
        source = TimmSource(name, key, paths.root, paths.get_weights_cache())
        file_name = f"extra{index}-{WEIGHTS_FILE_NAME}" if index else WEIGHTS_FILE_NAME
        specs.append(asdict(save_encoder(source, config, size, output_directory / file_name)))
    metadata = {"kind": "timm", "frozen": config.is_frozen, "int8": config.int8}
    return metadata | specs[0] | {"extra_encoders": specs[1:]}


def _copy_user_code(name: str, paths: ProjectPaths, output_directory: Path) -> None:
    package = name.split(":")[0].split(".")[0]
    if (paths.root / package).exists() or (paths.root / f"{package}.py").exists():
        _require_tracked(package, "model.name", paths)
    shutil.copytree(
        paths.models,
        output_directory / paths.models.name,
        ignore=shutil.ignore_patterns("__pycache__", "README.md"),
        copy_function=shutil.copyfile,
    )


def _require_tracked(name: str, key: str, paths: ProjectPaths) -> None:
    """Reject a model outside models/, because DVC would not notice an edit to it."""
    if not (paths.root / name).absolute().is_relative_to(paths.models.absolute()):
        raise ConfigError(f"{key}: put {name} in models/, or a link to it, and name it there.")
