"""Origins of labels that were requested or corrected, and then moved among the given labels."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.labels import Origin
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_table
from ups.errors import UpsError
from ups.ingest.catalog import Catalog
from ups.ingest.contents import ContentIndex
from ups.spreadsheets.reader import read_sheet


def restore_origins(catalog: Catalog, contents: ContentIndex, paths: ProjectPaths) -> None:
    """Update the origins of labels that appear to be given, from the project's previous outputs.

    A label keeps the origin that it had in the previous labels.parquet. A new label is not a random
    draw if a correction or label_next.csv names its sample. A sample is identified by its id, or by
    its content if the file was moved.
    """
    if (previous := _read_previous_labels(paths.labels)) is None:
        return
    annotations = catalog.annotations
    ids = pa.array([catalog.ids[index] for index in contents.sample_indices], pa.string())
    previous_rows = pc.coalesce(
        pc.index_in(ids, previous["sample_id"]), pc.index_in(contents.digests, previous["digest"])
    )
    previous_ids = previous["sample_id"].take(previous_rows).to_pylist()
    previous_origins = previous["origin"].take(previous_rows).to_pylist()
    requested_ids = _read_requested_ids(paths)
    for index, previous_id, previous_origin in zip(
        contents.sample_indices, previous_ids, previous_origins, strict=True
    ):
        if previous_id is None or annotations.get_origin(index) != Origin.GIVEN:
            continue
        if previous_origin is not None:
            annotations.origins[index] = Origin(previous_origin)
        elif previous_id in requested_ids:
            annotations.origins[index] = Origin.REQUESTED
        elif index in catalog.corrected_indices:
            annotations.origins[index] = Origin.CORRECTION


def _read_previous_labels(path: Path) -> pa.Table | None:
    try:
        table, _ = read_table(path)
    except UpsError:
        return None
    if "origin" in table.column_names:
        return table
    # Release 0.1.0 stored no origins.
    class_count = pc.add(*(pc.list_value_length(table[name]) for name in ("positive", "negative")))
    origins = pc.if_else(pc.greater(class_count, 0), Origin.GIVEN.value, None)
    return table.append_column("origin", origins)


def _read_requested_ids(paths: ProjectPaths) -> set[str]:
    request_path = paths.final.label_next
    requested_ids = set()
    for path in (request_path, *paths.edited.glob(f"{request_path.stem}*")):
        with suppress(UpsError, KeyError):
            requested_ids.update(read_sheet(path)["sample_id"].to_pylist())
    return requested_ids
