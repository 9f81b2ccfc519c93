"""A summary of a data source, from its names and a few samples, for choosing settings."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.config.decode import DecodeConfig
from ups.ingest.annotations import Task
from ups.ingest.builder import build_catalog
from ups.ingest.catalog import Catalog
from ups.ingest.label_files import list_files
from ups.media.listing import MediaKind
from ups.media.originals import read_dimensions

PROBED_SAMPLE_COUNTS = {"image": 48, "video": 12}
THUMBNAIL_SIZE = 32
MAX_GREY_CHANNEL_RANGE = 8
# Drawings, scans and digits have a uniform background, which fills more of the image than this.
MAX_PHOTO_BACKGROUND_FRACTION = 0.4


@dataclass(frozen=True)
class DatasetProfile:
    kind: MediaKind
    task: Task | None  # None if data.task is auto, and the labels are ambiguous or absent
    sample_count: int  # in all splits
    labeled_count: int  # training labels, before data.keep_labels
    class_count: int
    image_size: int  # the median of the shorter sides; 0 for embeddings
    channel_count: int  # 1 if all probed samples are grey, otherwise 3
    is_photographic: bool
    errors: list[str]  # those that will stop the scan stage and that need no decoding
    catalog: Catalog

    def sample_labeled_images(
        self, count: int, size: int, thread_count: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw up to `count` labelled training images, or middle frames of clips.

        Returns:
            uint8 images (n, size, size, channel_count), and a class mask (n, class_count).
        """
        labels = self.catalog.annotations.get_training_labels()
        indices = _sample_indices(list(labels), count)
        ids, images = _decode_thumbnails(
            self.catalog, indices, size, self.channel_count, thread_count
        )
        label_by_id = {self.catalog.ids[index]: labels[index] for index in indices}
        classes = sorted(self.catalog.annotations.classes)
        mask = [[name in label_by_id[sample_id].positive for name in classes] for sample_id in ids]
        return images, np.array(mask, bool).reshape(len(ids), len(classes))


def profile_dataset(config: DataConfig, root: Path) -> DatasetProfile:
    """Describe the data. Relative paths in `config` are resolved against `root`."""
    report = ValidationReport()
    catalog = build_catalog(config, root, list_files(root / config.path), [], report)
    annotations = catalog.annotations
    indices = catalog.get_included_indices()
    image_size = 0
    color_mask = photo_mask = np.zeros(0, bool)
    if catalog.kind != "embedding":
        probed_indices = _sample_indices(indices, PROBED_SAMPLE_COUNTS[catalog.kind])
        image_size = _compute_median_size(catalog, probed_indices)
        _, images = _decode_thumbnails(catalog, probed_indices, THUMBNAIL_SIZE, 3, 1)
        color_mask = np.ptp(images, axis=3).max(axis=(1, 2)) > MAX_GREY_CHANNEL_RANGE
        mode_counts = np.array([np.bincount(image[..., 1].ravel()).max() for image in images])
        photo_mask = color_mask & (mode_counts <= MAX_PHOTO_BACKGROUND_FRACTION * THUMBNAIL_SIZE**2)
    has_single_labels = annotations.labels and catalog.is_complete and not catalog.has_conflicts
    is_task_known = config.task != "auto" or annotations.is_multi_label or has_single_labels
    return DatasetProfile(
        kind=catalog.kind,
        task=catalog.task if is_task_known else None,
        sample_count=len(indices),
        labeled_count=len(annotations.get_training_labels()),
        class_count=len(annotations.classes),
        image_size=image_size,
        channel_count=3 if color_mask.any() else 1,
        is_photographic=bool(
            image_size >= THUMBNAIL_SIZE and 2 * photo_mask.sum() > len(photo_mask)
        ),
        errors=report.errors,
        catalog=catalog,
    )


def _sample_indices(indices: list[int], count: int) -> list[int]:
    return sorted(random.Random(0).sample(sorted(indices), min(count, len(indices))))


def _decode_thumbnails(
    catalog: Catalog, indices: list[int], size: int, channel_count: int, thread_count: int
) -> tuple[list[str], np.ndarray]:
    """Return the ids and the images of the readable samples among `indices`."""
    config = DecodeConfig(size=size, channels=1 if channel_count == 1 else 3, frames=1)
    batches = list(catalog.decode_samples(indices, config, thread_count))
    rows = [row for batch in batches for row in batch.rows]
    images = np.array(rows, np.uint8).reshape(len(rows), size, size, channel_count)
    return [sample_id for batch in batches for sample_id in batch.ids], images


def _compute_median_size(catalog: Catalog, indices: list[int]) -> int:
    dimensions = (read_dimensions(catalog.read_sample(index), catalog.kind) for index in indices)
    return int(np.median([min(pair) for pair in dimensions if pair] or [0]))
