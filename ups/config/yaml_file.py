"""Reading params.yaml, and other YAML files that users write."""

from pathlib import Path
from typing import Any

import yaml

from ups.errors import ConfigError


def read_params(path: Path) -> dict[str, Any]:
    try:
        params = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except (OSError, yaml.YAMLError) as error:
        raise ConfigError(f"Cannot read {path}: {error}") from None
    if not isinstance(params, dict):
        raise ConfigError(f"{path} must be a YAML mapping of keys to values.")
    return params
