"""Overrides of params.yaml by dotted key, from the command line, the API or a study."""

from copy import deepcopy
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import yaml

from ups.config.params import OVERRIDABLE, SECTIONS, create_generation_entry, validate_params
from ups.errors import ConfigError

Params = dict[str, Any]  # the nested document of params.yaml
Overrides = dict[str, Any]  # flat, as in {"select.tau_p": 0.8}; "generations" is a count
INPUT_KEYS = ("data.path", "data.labels")
MAX_GENERATION_COUNT = 1000


def parse_assignments(assignments: list[str]) -> Overrides:
    """Parse the KEY=VALUE arguments of `--set`."""
    overrides = {}
    for assignment in assignments:
        key, separator, text = assignment.partition("=")
        if not separator:
            raise ConfigError(f"--set {assignment}: expected KEY=VALUE, as in select.tau_p=0.8.")
        try:
            overrides[key] = _parse_value(text, _get_types(key))
        except yaml.YAMLError:
            raise ConfigError(f"--set {assignment}: the value is not valid YAML.") from None
    return overrides


def collect_overrides(
    data: str | Path | None,
    labels: str | Path | None,
    generations: int | None,
    overrides: Overrides | None,
) -> Overrides:
    """Merge the arguments that abbreviate a key with `overrides`, which take precedence."""
    arguments = {"data.path": data, "data.labels": labels, "generations": generations}
    return {key: value for key, value in arguments.items() if value is not None} | (overrides or {})


def resolve_input_paths(overrides: Overrides, base_directory: Path = Path()) -> Overrides:
    """Make data.path and data.labels absolute, since stages run in another directory."""
    paths = {
        key: base_directory / Path(str(overrides[key])).expanduser()
        for key in INPUT_KEYS
        if key in overrides
    }
    errors = [f"{key}: {path} does not exist." for key, path in paths.items() if not path.exists()]
    if errors:
        raise ConfigError("\n".join(errors))
    return overrides | {key: str(path.resolve()) for key, path in paths.items()}


def get_generation_count(overrides: Overrides, default: int) -> int:
    count = overrides.get("generations", default)
    if type(count) is not int or not 1 <= count <= MAX_GENERATION_COUNT:
        raise ConfigError(
            f"generations: must be an integer from 1 to {MAX_GENERATION_COUNT}. Found {count!r}."
        )
    return count


def apply_overrides(params: Params, overrides: Overrides) -> Params:
    """Return a validated copy of `params` with every key present and `overrides` applied.

    An override of a section's key applies to all generations.
    """
    params = deepcopy(params)
    count = get_generation_count(overrides, len(params["generations"]))
    entries = params["generations"][:count]
    entries += map(create_generation_entry, range(len(entries), count))
    params["generations"] = entries
    # Single-generation keys go last, or a section's key would remove them.
    for key in sorted(overrides, key=lambda key: key.startswith("generations.")):
        value = _wrap_scalar(key, overrides[key])
        match key.split("."):
            case ["generations"]:
                pass
            case ["generations", index, section, name] if section in OVERRIDABLE:
                if not index.isdecimal() or int(index) >= count:
                    raise ConfigError(f"{key}: the generation index must be 0 to {count - 1}.")
                entries[int(index)][section][name] = value
            case [section, name] if section in SECTIONS:
                params[section][name] = value
                for entry in entries:
                    entry.get(section, {}).pop(name, None)
            case ["seeds"]:
                params[key] = value
            case _:
                raise ConfigError(
                    f"{key}: unknown key. Allowed: seeds, generations, SECTION.KEY for the "
                    f"sections {', '.join(SECTIONS)}, and generations.INDEX.SECTION.KEY for "
                    f"{', '.join(OVERRIDABLE)}."
                )
    validate_params(params)
    return _normalize_values(params)


def _normalize_values(params: Params) -> Params:
    """Give each value its canonical form, since DVC distinguishes `1e-3` from `0.001`."""
    for name, config_class in SECTIONS.items():
        params[name] = config_class.parse(params[name], name).model_dump(mode="json")
    for entry in params["generations"]:
        for name in OVERRIDABLE:
            config = SECTIONS[name].parse(params[name] | entry[name], name)
            entry[name] = config.model_dump(mode="json", include=set(entry[name]))
    return params


def _get_types(key: str) -> list[Any]:
    """Return the types other than None that the setting `key` accepts. An unknown key has none."""
    match key.split(".")[-2:]:
        case ["seeds"]:
            return [list[int]]
        case [section, name] if section in SECTIONS and name in SECTIONS[section].model_fields:
            return _flatten_union(SECTIONS[section].model_fields[name].annotation)
    return []


def _flatten_union(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _flatten_union(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for option in get_args(annotation) for member in _flatten_union(option)]
    if get_origin(annotation) is list:
        return [GenericAlias(list, member) for member in _flatten_union(get_args(annotation)[0])]
    return [] if annotation is NoneType else [annotation]


def _parse_value(text: str, types: list[Any]) -> Any:
    """Parse YAML, but keep names verbatim: a column may be called `007`, `no` or `|`."""
    if text == "null":
        return None
    if types == [list[str]]:
        return yaml.load(text, yaml.BaseLoader) if text.startswith("[") else text
    return text if types == [str] else yaml.safe_load(text)


def _wrap_scalar(key: str, value: Any) -> Any:
    """Accept a single value for a list setting."""
    is_list = {get_origin(member) for member in _get_types(key)} == {list}
    return [value] if is_list and isinstance(value, str | int | float) else value
