"""A study file, and the complete params of each of its variants."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from ups.artifacts.paths import ProjectPaths
from ups.config.base import BaseConfig
from ups.config.params import validate_params
from ups.config.yaml_file import read_params
from ups.errors import ConfigError, UpsError
from ups.project.initial_config import InitialConfig, build_initial_config
from ups.project.overrides import Overrides, Params, apply_overrides, resolve_input_paths

PROJECT_PRESET = "project"  # a preset name that stands for the project's params.yaml
MAX_VARIANT_COUNT = 1000


class StudyConfig(BaseConfig):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a variant may be named 250

    title: str | None = None
    preset: str | None = None
    set: Overrides = Field(default_factory=dict)
    variants: dict[str, Overrides | None] = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, preset: str | None, overrides: Overrides) -> "StudyConfig":
        """Read a study file. `preset` and `overrides` take precedence over its own."""
        study = cls.parse(read_params(path), path.name)
        if not study.variants and not study.grid:
            raise ConfigError(f"{path} must have `variants`, a `grid`, or both.")
        count = max(len(study.variants), 1) * math.prod(map(len, study.grid.values()))
        if count > MAX_VARIANT_COUNT:
            raise ConfigError(f"{path} has {count:,} variants. The limit is {MAX_VARIANT_COUNT:,}.")
        update = {"preset": preset or study.preset, "set": study.set | overrides}
        return study.model_copy(update=update)

    @property
    def uses_project_params(self) -> bool:
        return self.preset == PROJECT_PRESET or not (self.preset or "data.path" in self.set)

    def build_base_config(self, root: Path) -> InitialConfig:
        """Return what all variants share. Relative paths are resolved against `root`."""
        if not self.uses_project_params:
            return build_initial_config(self.preset, resolve_input_paths(self.set, root))
        params = read_params(ProjectPaths(root).params)
        validate_params(params)
        input_paths = {f"data.{key}": params["data"][key] for key in ("path", "labels")}
        overrides = resolve_input_paths(input_paths | self.set, root)
        return InitialConfig(apply_overrides(params, overrides), ["Starting from params.yaml."])

    def expand_variants(self, base_params: Params, root: Path) -> dict[str, Params]:
        """Return each named variant at each grid point. All are validated before any runs."""
        variants = {}
        errors = []
        for name, overrides in (self.variants or {"": None}).items():
            for values in itertools.product(*self.grid.values()):
                point = dict(zip(self.grid, values, strict=True))
                assignments = [f"{key}={value}" for key, value in point.items()]
                label = ", ".join(filter(None, [name, *assignments]))
                try:
                    resolved_overrides = resolve_input_paths((overrides or {}) | point, root)
                    variants[label] = apply_overrides(base_params, resolved_overrides)
                except UpsError as error:
                    errors.append(f"In the variant '{label}': {error}")
        if errors:
            raise ConfigError("\n".join(errors))
        return variants
