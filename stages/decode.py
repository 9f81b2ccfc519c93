"""Convert each distinct sample to a row of pixels.npy, and group the copies. It reads no labels."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa

from ups import media
from ups.artifacts.tables import read_array, read_table, write_table
from ups.config.decode import DecodeConfig
from ups.media.decoder import Decoder
from ups.media.digests import hash_sample
from ups.media.duplicates import find_duplicate_groups
from ups.media.fitting import (
    STATISTIC_COUNT,
    create_configured_mapping,
    find_lossy_samples,
    fit_mapping,
    measure_sample,
)
from ups.media.images import suspend_pillow_limit
from ups.media.intensity import PixelMapping
from ups.media.parallel import fill_rows
from ups.media.samples import Sample
from ups.media.source import SampleSource
from ups.runtime.context import StageContext, logger, run_stage
from ups.storage.files import remove_path
from ups.storage.row_cache import RowCache

STATISTICS_BATCH_SIZE = 4096


def write_cached_rows(
    context: StageContext,
    source: SampleSource,
    name: str,
    process_sample: Callable[[Sample], np.ndarray],
    *,
    key: str,
    output_path: Path,
    shape: tuple[int, ...],
    dtype: type,
    batch_size: int,
) -> tuple[int, dict[int, str]]:
    """Write a row for each sample, computing only those that are not cached under `key`.

    Returns:
        The number of rows that were computed, and the error of each row that failed.
    """
    errors: dict[int, str] = {}
    thread_count = 1 if source.kind == "embedding" else context.thread_count

    def compute_rows(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows: np.ndarray = np.zeros((len(indices), *shape), dtype)
        entries = source.get_entries(indices)
        batch_errors = fill_rows(rows, process_sample, source.read_sample, entries, thread_count)
        errors.update({int(indices[index]): error for index, error in batch_errors.items()})
        return rows, ~np.isin(np.arange(len(rows)), list(batch_errors))

    cache_key = context.compute_cache_key(Path(media.__file__).parent, key, version("pillow"))
    cache_directory = context.get_work_directory(cache_key, name)
    cache = RowCache(cache_directory, source.files["digest"].to_numpy(), batch_size)
    attempted_count = cache.fill(compute_rows, name, context.owns_block)
    cache.write(output_path, shape, dtype)
    return attempted_count - len(errors), errors


def measure_samples(
    context: StageContext, source: SampleSource, config: DecodeConfig
) -> np.ndarray:
    """Return the (row_count, STATISTIC_COUNT) statistics, which are zero for 8-bit samples."""
    if not source.may_exceed_8_bits:
        return np.zeros((len(source.files), STATISTIC_COUNT))
    statistics_path = context.paths.work / "intensity_statistics.npy"
    remove_path(statistics_path)  # it may be a hard link to the cache
    write_cached_rows(
        context,
        source,
        "intensity",
        partial(measure_sample, mapping=create_configured_mapping(config)),
        key=repr(config.bands),
        output_path=statistics_path,
        shape=(STATISTIC_COUNT,),
        dtype=np.float64,
        batch_size=STATISTICS_BATCH_SIZE,
    )
    return read_array(statistics_path)


def log_mapping(mapping: PixelMapping) -> None:
    for name, curve in (("Integer", mapping.integer_curve), ("Float", mapping.float_curve)):
        if curve:
            values = ", ".join(f"{value:g}" for value in curve)
            logger.info("%s pixels are stored with the intensity range [%s].", name, values)


def main(context: StageContext) -> None:
    paths = context.paths
    context.track_inputs(paths.files)
    config = context.get_config(DecodeConfig)
    # data.path is not a declared parameter: the data may move, and digests identify it.
    source = SampleSource(paths.root / context.params["data"]["path"], *read_table(paths.files))
    pixels_path = context.register_output(paths.pixels)
    with suspend_pillow_limit():
        statistics = measure_samples(context, source, config)
        mapping = fit_mapping(statistics, config)
        log_mapping(mapping)
        decoder = Decoder(source.kind, config, source.embedding_dim, mapping)
        decoded_count, errors = write_cached_rows(
            context,
            source,
            "decode",
            decoder.decode_sample,
            key=repr(decoder),
            output_path=pixels_path,
            shape=decoder.shape,
            dtype=decoder.dtype,
            batch_size=decoder.batch_size,
        )

    pixels = read_array(pixels_path)
    pixel_hashes = np.array([hash_sample(row) for row in pixels], "S")
    warnings = np.full(len(pixels), None)
    for warning, mask in find_lossy_samples(statistics, mapping).items():
        warnings[mask] = warning
    columns = {
        "pixel_hash": pa.array(pixel_hashes).cast(pa.string()),
        "error": pa.array(map(errors.get, range(len(pixels))), pa.string()),
        "warning": pa.array(warnings, pa.string()),
        "duplicate_group": find_duplicate_groups(pixels, pixel_hashes),
    }
    rows_path = context.register_output(paths.rows)
    write_table(rows_path, pa.table(columns), kind=decoder.kind, pixel_mapping=mapping.metadata)
    logger.info("Decoded %d new samples of %d.", decoded_count, len(pixels))


if __name__ == "__main__":
    run_stage("decode", main)
