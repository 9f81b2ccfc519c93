"""Measure both error rates of near-duplicate grouping, and how its time grows.

Usage: python -m benchmarks.near_duplicates [--seed N] [NAME:SIZE:DIRECTORY ...]

Each directory's images are stored at SIZE pixels. scikit-learn's digits are always included.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np
from PIL import Image

from ups.config.decode import DecodeConfig
from ups.formatting import format_table
from ups.media.archives import DIGITS_FILE_NAME, read_archive
from ups.media.decoder import Decoder
from ups.media.digests import hash_sample
from ups.media.duplicates import find_duplicate_groups
from ups.media.listing import get_media_kind, walk_files
from ups.media.samples import Sample

MAX_IMAGE_COUNT = 3000
COPIES_PER_VARIANT = 100
# The scale, format and quality of a copy.
VARIANTS = {
    "JPEG 75": (1.0, "JPEG", 75),
    "75%, JPEG 90": (0.75, "JPEG", 90),
    "50%, JPEG 60": (0.5, "JPEG", 60),
    "200%, WebP 80": (2.0, "WEBP", 80),
}
SCALING_ROW_COUNTS = (20_000, 200_000)


def create_copy(sample: Path | np.ndarray, scale: float, format_name: str, quality: int) -> bytes:
    image = Image.open(sample) if isinstance(sample, Path) else Image.fromarray(sample)
    size = (round(image.width * scale), round(image.height * scale))
    file = io.BytesIO()
    resized = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    resized.save(file, format_name, quality=quality)
    return file.getvalue()


def decode_with_copies(
    originals: list[Path] | list[np.ndarray], size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the originals and then the copies, and each copy's source index."""
    sources = rng.choice(len(originals), (len(VARIANTS), COPIES_PER_VARIANT), replace=False)
    samples: list[Sample] = list(originals)
    for variant, indices in zip(VARIANTS.values(), sources, strict=True):
        samples += [create_copy(originals[index], *variant) for index in indices]
    decoder = Decoder("image", DecodeConfig(size=size))
    return np.stack([decoder.decode_sample(sample) for sample in samples]), sources


def measure_error_rates(pixels: np.ndarray, sources: np.ndarray) -> list[str]:
    """Return the fraction of originals merged with another, and of each variant's copies missed.

    The first is an upper bound, since a public data set may itself contain near-duplicates.
    """
    pixel_hashes = np.array([hash_sample(row) for row in pixels])
    groups = find_duplicate_groups(pixels, pixel_hashes)
    original_count = len(pixels) - sources.size
    distinct_indices = np.unique(pixel_hashes[:original_count], return_index=True)[1]
    distinct_groups = groups[distinct_indices]
    merged_count = np.count_nonzero(np.bincount(distinct_groups)[distinct_groups] > 1)
    is_missed = groups[original_count:].reshape(sources.shape) != groups[sources]
    merged = f"{merged_count} ({merged_count / len(distinct_groups):.2%})"
    return [f"{original_count:,}", merged, *(f"{rate:.0%}" for rate in is_missed.mean(axis=1))]


def measure_scaling(rng: np.random.Generator) -> list[float]:
    """Return the CPU seconds for each of SCALING_ROW_COUNTS random images."""
    durations = []
    for row_count in SCALING_ROW_COUNTS:
        pixels = rng.integers(0, 256, (row_count, 16, 16, 3), np.uint8)
        start_time = time.process_time()
        find_duplicate_groups(pixels, np.arange(row_count))
        durations.append(time.process_time() - start_time)
    return durations


def list_images(directory: Path, rng: np.random.Generator) -> list[Path]:
    names = [name for name in walk_files(directory) if get_media_kind(name) == "image"]
    return [directory / names[index] for index in rng.permutation(len(names))[:MAX_IMAGE_COUNT]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", metavar="NAME:SIZE:DIRECTORY")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    digits = read_archive(Path(DIGITS_FILE_NAME))[0][0]
    images = list(map(digits.read_sample, range(digits.sample_count)))
    rows = [["digits", "8", *measure_error_rates(*decode_with_copies(images, 8, rng))]]
    for dataset in arguments.datasets:
        name, size, directory = dataset.split(":", 2)
        decoded = decode_with_copies(list_images(Path(directory), rng), int(size), rng)
        rows.append([name, size, *measure_error_rates(*decoded)])
    headers = ["Set", "Size", "Images", "Merged", *(f"Missed: {name}" for name in VARIANTS)]
    print(format_table(rows, headers, markdown=True))
    small_duration, large_duration = measure_scaling(rng)
    print(
        f"\n{SCALING_ROW_COUNTS[1]:,} rows take {large_duration:.1f} CPU seconds, "
        f"{large_duration / small_duration:.1f} times as long as {SCALING_ROW_COUNTS[0]:,}."
    )


if __name__ == "__main__":
    main()
