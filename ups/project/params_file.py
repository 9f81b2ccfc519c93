"""The text of params.yaml, with each setting's description as its comment."""

import io
import math
from pathlib import Path
from typing import Any

import yaml

from ups.config.params import SECTIONS
from ups.project.overrides import Params
from ups.project.preset import Preset

# One comment block at the top, since `dvc exp run -S` moves comments between these lists.
HEADER = """\
# Edit this file, then run `snakemake --cores 8` or `dvc repro`: only what a change affects reruns.
#
# Each seed is a whole run, and data/final comes from the first.
# Generation 0 trains on the labels alone, and each later one on its predecessor's selection too.
# A key in a generation's braces replaces, for that generation, the one in the section of that name.
seeds: {seeds}
generations:
"""
COMMENT_COLUMN = 30


def render_params(params: Params) -> str:
    text = HEADER.format(seeds=_format_value(params["seeds"]))
    text += "".join(f"  - {_format_value(entry)}\n" for entry in params["generations"])
    for name, config_class in SECTIONS.items():
        text += f"\n# {(config_class.__doc__ or name).splitlines()[0]}\n{name}:\n"
        for key, field in config_class.model_fields.items():
            line = f"  {key}: {_format_value(params[name][key])}"
            if field.description:
                line = f"{line:{COMMENT_COLUMN - 2}}  # {field.description}"
            text += line + "\n"
    return text


def add_missing_keys(text: str) -> tuple[str, list[str]]:
    """Return `text` with absent keys at their defaults, and their names. Comments are kept."""
    from ruamel.yaml import CommentedMap

    params = create_yaml_editor().load(text)
    added_keys = []
    for name, config_class in SECTIONS.items():
        section = params.setdefault(name, CommentedMap())
        defaults = config_class().model_dump(mode="json")
        for field_index, (key, field) in enumerate(config_class.model_fields.items()):
            if isinstance(section, CommentedMap) and key not in section:
                # The next section's heading is a comment on this one's last key, which stays last.
                index = max(0, min(field_index, len(section) - 1))
                value = create_yaml_editor().load(_format_value(defaults[key]))
                section.insert(index, key, value, field.description)
                added_keys.append(f"{name}.{key}")
    return (dump_yaml(params) if added_keys else text), added_keys


def create_yaml_editor() -> Any:
    """Return a YAML parser and emitter that preserves comments and formatting."""
    from ruamel.yaml import YAML

    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 2**20
    editor.indent(mapping=2, sequence=4, offset=2)
    return editor


def dump_yaml(document: Any) -> str:
    """Return the text of a document that `create_yaml_editor` loaded."""
    from ruamel.yaml.representer import RoundTripRepresenter

    class NullRepresenter(RoundTripRepresenter):
        """A subclass, since add_representer changes its class for the whole process."""

    NullRepresenter.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    editor = create_yaml_editor()
    editor.Representer = NullRepresenter
    stream = io.StringIO()
    editor.dump(document, stream)
    return stream.getvalue()


def _format_value(value: Any) -> str:
    """Return one line of YAML. The enclosing list suppresses the end-of-document marker."""
    options: dict[str, Any] = {"width": math.inf, "sort_keys": False, "allow_unicode": True}
    return yaml.safe_dump([value], default_flow_style=True, **options)[1:-2]


if __name__ == "__main__":  # make params
    digits_params = Preset.load("digits").build_params({})
    Path("params.yaml").write_text(render_params(digits_params), encoding="utf-8")
