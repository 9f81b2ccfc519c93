"""`ups export`: dispatch on the format."""

from pathlib import Path

from ups.artifacts.ownership import check_overwritable
from ups.artifacts.paths import ProjectPaths
from ups.errors import ConfigError
from ups.prediction.cvat import export_cvat
from ups.prediction.imagefolder import export_imagefolder
from ups.prediction.label_studio import export_label_studio
from ups.prediction.pool import DeliveredPool

POOL_EXPORTERS = {
    "label-studio": export_label_studio,
    "cvat": export_cvat,
    "imagefolder": export_imagefolder,
}


def export_project(paths: ProjectPaths, export_format: str, output_path: Path) -> list[Path]:
    """Write one export, and return the paths written."""
    check_overwritable(output_path)
    if export_format == "onnx":
        from ups.prediction.onnx_export import export_onnx  # imports torch

        return export_onnx(paths.final, output_path)
    if export_format not in POOL_EXPORTERS:
        raise ConfigError(
            f"Unknown export format {export_format!r}. Allowed: onnx, {', '.join(POOL_EXPORTERS)}."
        )
    pool = DeliveredPool(paths)
    for directory in (pool.data_path, paths.corrections.resolve()):
        if output_path.resolve().is_relative_to(directory):
            raise ConfigError(
                f"--out {output_path} is inside {directory}, so the next run would read the export "
                "as input. Choose a path outside it."
            )
    return POOL_EXPORTERS[export_format](pool, output_path)
