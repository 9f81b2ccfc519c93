"""Checks how per-generation overrides interact with the settings of their sections."""

from collections.abc import Mapping
from typing import Any


def describe_overridden_settings(params: Mapping[str, Any]) -> list[str]:
    """Return a warning for each setting whose section value the last generation does not use.

    The last generation normally supplies the delivered model, so an edit of such a value appears
    to have no effect.
    """
    generations = params["generations"]
    messages = []
    for section, last_overrides in generations[-1].items():
        if not isinstance(last_overrides, Mapping):
            continue
        for key in last_overrides.keys() & params[section].keys():
            section_value = params[section][key]
            if last_overrides[key] == section_value:
                continue
            values = [entry[section].get(key, section_value) for entry in generations]
            is_used = any(key not in entry[section] for entry in generations)
            effect = "does not apply to the last generation" if is_used else "has no effect"
            messages.append(
                f"{section}.{key}={section_value} {effect}: the generations use {values}. "
                f"Edit or remove `{key}` under `generations` in params.yaml."
            )
    return sorted(messages)


def find_reselection_errors(params: Mapping[str, Any]) -> list[str]:
    """Reject an override that enables reselection: the select stage reads only the section."""
    if params["train"].get("reselect_steps"):
        return []
    return [
        f"generations.{entry['id']}.train.reselect_steps={interval} requires a nonzero "
        "train.reselect_steps. Set it in the section, and to 0 in the generations that skip it."
        for entry in params["generations"]
        if (interval := entry["train"].get("reselect_steps"))
    ]


def uses_lora(params: Mapping[str, Any]) -> bool:
    """Return whether any generation trains LoRA adapters."""
    return any(
        (params["train"] | entry["train"]).get("lora_rank") for entry in params["generations"]
    )
