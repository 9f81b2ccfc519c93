"""The `data` section of params.yaml."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ups.config.base import BaseConfig


def _convert_to_names(value: Any) -> Any:
    """Accept one name without brackets, and names that YAML parsed as integers."""
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if type(item) is int else item for item in items]


Count = Annotated[int, Field(ge=1)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Names = Annotated[list[str], BeforeValidator(_convert_to_names)]


class DataConfig(BaseConfig):
    """The location of the samples and their labels, and the sizes of the splits."""

    path: str = Field("data/digits.builtin", min_length=1, description="a directory or an archive")
    labels: str = Field("data/labels", min_length=1, description="a label file or directory")
    task: Literal["auto", "single", "multi"] = Field("auto", description="labels for each sample")
    id_column: str | None = Field(None, description="null: detected in the table")
    label_columns: Names | None = Field(None, description="one column, or one for each class")
    split_column: str | None = Field(None, description="null: a column called split, if any")
    group_column: str | None = Field(None, description="null: a column called group, if any")
    tag_separator: str | None = Field(None, min_length=1, description="between a cell's tags")
    confirmed_classes: Names | None = Field(
        None, description="doubtful directory or cell names that are classes; * is a wildcard"
    )
    unlabelled_names: Names | None = Field(
        None, description="directory or cell names that mean no label; * is a wildcard"
    )
    keep_labels: Count | Fraction | None = Field(
        None, description="benchmarks: keep this count or fraction of labels and hide the rest"
    )
    val_fraction: float = Field(
        0.2, ge=0, lt=1, description="held out when no validation data is given and labels suffice"
    )
    test_fraction: float = Field(0.0, ge=0, lt=1, description="held out when no test data is given")
    calibration_fraction: Fraction = Field(
        0.3, description="reserved for deliver.target_precision, if that is set"
    )
