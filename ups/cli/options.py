"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

# Not imported from ups.project.preset, which would load pydantic for --help.
_PRESET_NAMES = sorted(path.stem for path in Path(__file__).parents[1].glob("project/presets/*"))

DataOption = Annotated[
    Path | None, Option(metavar="PATH", help="A data directory, archive or .npz.")
]
LabelsOption = Annotated[
    Path | None, Option(metavar="FILE", help="A label table, or a directory of them.")
]
PresetOption = Annotated[
    str | None, Option(metavar="NAME", help=f"One of: {', '.join(_PRESET_NAMES)}.")
]
GenerationsOption = Annotated[
    int | None, Option(metavar="N", help="The number of generations, including generation 0.")
]
AssignmentsOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any key of params.yaml, as in select.tau_p=0.8."),
]
ModelOption = Annotated[
    Path, Option("--model", metavar="DIR", help="The delivered model's directory.")
]
DEFAULT_MODEL_DIRECTORY = Path("data/final")
