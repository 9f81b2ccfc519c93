"""Presets: the files in presets/, each of which lists its differences from the one it extends."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ups.config.params import SECTIONS, create_generation_entry
from ups.config.yaml_file import read_params
from ups.errors import ConfigError
from ups.project.overrides import Overrides, Params, apply_overrides, get_generation_count

PRESET_DIRECTORY = Path(__file__).with_name("presets")


def list_preset_names() -> list[str]:
    return sorted(path.stem for path in PRESET_DIRECTORY.glob("*.yaml"))


def get_gpu_preset_name(name: str) -> str:
    """Return the name of the GPU variant of a preset, or `name` if it has none."""
    gpu_name = "gpu" if name == "scratch" else f"{name}-gpu"
    return gpu_name if gpu_name in list_preset_names() else name


@dataclass
class Preset:
    kind: str | None = None  # the required media kind; None: `ups init` fits it to any data
    download: str | None = None  # a class name in torchvision.datasets
    generations: int = 4
    seeds: list[int] = field(default_factory=lambda: [0])
    sections: dict[str, Any] = field(default_factory=lambda: {name: {} for name in SECTIONS})
    generation_overrides: list[tuple[slice, dict[str, Any]]] = field(default_factory=list)

    @classmethod
    def load(cls, name: str) -> "Preset":
        if name not in list_preset_names():
            raise ConfigError(
                f"Unknown preset {name!r}. Allowed: {', '.join(list_preset_names())}."
            )
        document = read_params(PRESET_DIRECTORY / f"{name}.yaml")
        preset = cls.load(document.pop("extends")) if "extends" in document else cls()
        for index_range, sections in document.pop("overrides", {}).items():
            first, _, last = str(index_range).partition("-")
            indices = slice(int(first), int(last or first) + 1)
            preset.generation_overrides.append((indices, sections))
        for section in SECTIONS:
            preset.sections[section] |= document.pop(section, {})
        return replace(preset, **document)

    def build_params(self, overrides: Overrides) -> Params:
        """Return the complete, validated params of this preset with `overrides` applied."""
        count = get_generation_count(overrides, self.generations)
        entries = [create_generation_entry(index) for index in range(count)]
        for indices, sections in self.generation_overrides:
            for entry in entries[indices]:
                for section, values in sections.items():
                    entry[section] |= values
        params = {"seeds": self.seeds, "generations": entries} | self.sections
        return apply_overrides(params, overrides)
