"""Compute a frozen backbone's features, once for all generations and seeds."""

from functools import cache
from multiprocessing.pool import ThreadPool
from threading import Lock

import numpy as np

from ups.artifacts.backbone import METADATA_FILE_NAME, get_feature_width
from ups.artifacts.tables import read_array, read_json, read_table
from ups.runtime.context import StageContext, logger, run_stage
from ups.storage.row_cache import RowCache

BLOCK_ROW_COUNT = 64


def extract_features(context: StageContext, pixels: np.ndarray, width: int) -> None:
    # Imported here, because without a frozen backbone this stage does not need torch.
    import torch

    from ups.features.extractor import FeatureExtractor
    from ups.models.device import initialize_stage_compute

    paths = context.paths
    compute = initialize_stage_compute(context.execution.device, context.thread_count)
    load_extractor = cache(lambda: FeatureExtractor(paths.backbone, compute))
    pixel_hashes = read_table(paths.rows, ["pixel_hash"])[0]["pixel_hash"].fill_null("").to_numpy()
    key = context.compute_cache_key(paths.backbone, str(compute), torch.__version__)
    block_row_count = BLOCK_ROW_COUNT * (1 if compute.device.type == "cpu" else 32)
    row_cache = RowCache(context.get_work_directory(key), pixel_hashes, block_row_count)

    device_lock = Lock()

    def compute_rows(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stored_rows = pixels[indices]
        with device_lock:
            return load_extractor()(stored_rows), np.ones(len(indices), bool)

    # While a GPU computes one block, the next is read and the previous one is written.
    with ThreadPool(2) as pool:
        map_blocks = map if compute.device.type == "cpu" else pool.imap
        computed_count = row_cache.fill(compute_rows, "features", context.owns_block, map_blocks)
    logger.info(
        f"Computed the features of {computed_count:,} of {len(pixels):,} samples, on {compute}."
    )
    if not context.shard:
        row_cache.write(context.register_output(paths.features), (width,), np.float16)


def main(context: StageContext) -> None:
    paths = context.paths
    context.track_inputs(paths.backbone, paths.pixels, paths.rows)
    metadata = read_json(paths.backbone / METADATA_FILE_NAME)
    pixels = read_array(paths.pixels)
    if metadata["frozen"] and pixels.ndim > 2:
        extract_features(context, pixels, get_feature_width(metadata, pixels.shape[1:]))
    elif not context.shard:
        with context.register_output(paths.features).open("wb") as file:
            np.save(file, np.empty((0, 0), np.float16))


if __name__ == "__main__":
    run_stage("features", main)
