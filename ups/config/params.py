"""Validation of the whole of params.yaml, which runs before any job starts."""

from typing import Any

from ups.config.base import BaseConfig
from ups.config.data import DataConfig
from ups.config.decode import DecodeConfig
from ups.config.deliver import DeliverConfig
from ups.config.execution import ExecutionConfig
from ups.config.infer import InferConfig
from ups.config.model import ModelConfig
from ups.config.select import SelectConfig
from ups.config.shadowing import find_reselection_errors
from ups.config.train import TrainConfig
from ups.errors import ConfigError

SECTIONS: dict[str, type[BaseConfig]] = {
    "data": DataConfig,
    "decode": DecodeConfig,
    "model": ModelConfig,
    "train": TrainConfig,
    "infer": InferConfig,
    "select": SelectConfig,
    "deliver": DeliverConfig,
    "execution": ExecutionConfig,
}
OVERRIDABLE = ("train", "infer", "select")
KEYS = ("seeds", "generations", *SECTIONS)


def create_generation_entry(index: int) -> dict[str, Any]:
    """Return an entry of `generations` with no overrides.

    DVC's templates have no arithmetic, so each entry names its predecessor.
    """
    predecessor = f"gen{index - 1}" if index else "start"
    return {"id": index, "after": predecessor} | {section: {} for section in OVERRIDABLE}


def validate_params(params: dict[str, Any]) -> None:
    """Raise one ConfigError that lists every invalid setting."""
    errors = [f"{key}: unknown key. Allowed: {', '.join(KEYS)}." for key in params.keys() - KEYS]
    errors += [f"{key}: missing." for key in KEYS if key not in params]
    if not errors:
        for name, config_class in SECTIONS.items():
            errors += _list_section_errors(config_class, params[name], name)
        errors += _list_seed_errors(params["seeds"])
        errors += _list_generation_errors(params, check_overrides=not errors)
        errors = errors or find_reselection_errors(params)
    if errors:
        raise ConfigError("Invalid settings:\n" + "\n".join(errors))


def _list_section_errors(config_class: type[BaseConfig], values: Any, name: str) -> list[str]:
    try:
        config_class.parse(values, name)
    except ConfigError as error:
        return [str(error)]
    return []


def _list_seed_errors(seeds: Any) -> list[str]:
    is_valid = isinstance(seeds, list) and all(type(seed) is int and seed >= 0 for seed in seeds)
    if is_valid and seeds and len(set(seeds)) == len(seeds):
        return []
    return [f"seeds: must be a list of distinct integers >= 0, like [0, 1]. Found {seeds!r}."]


def _list_generation_errors(params: dict[str, Any], *, check_overrides: bool) -> list[str]:
    entries = params["generations"]
    if not isinstance(entries, list) or not entries:
        return [f"generations: must be a list of lines like {_format_entry(0)}. Found {entries!r}."]
    errors = []
    for index, entry in enumerate(entries):
        name = f"generations.{index}"
        without_overrides: Any = isinstance(entry, dict) and {
            key: {} if isinstance(value, dict) else value for key, value in entry.items()
        }
        if without_overrides != create_generation_entry(index):
            errors.append(f"{name}: must have the form {_format_entry(index)}. Found {entry!r}.")
        elif check_overrides:
            for key in OVERRIDABLE:
                values = params[key] | entry[key]
                errors += _list_section_errors(SECTIONS[key], values, f"{name}.{key}")
    return errors


def _format_entry(index: int) -> str:
    return str(create_generation_entry(index)).replace("'", "")
