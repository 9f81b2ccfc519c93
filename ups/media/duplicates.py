"""Grouping of the stored rows that are copies of one image or clip, resized or compressed again.

Two rows are near-duplicates if all of these hold:
- They are much closer to each other than to their other neighbors. In a uniform data set, such as
  digits or photos from a fixed camera, this demands a correspondingly smaller distance.
- Their thumbnails differ little, relative to their contrast and to their edges.
- No small region differs much, as a defect would.
- The quadrants have equal means, which resampling and compression preserve.
"""

import math

import numpy as np

from ups.media.neighbors import find_isolated_pairs

NEIGHBOR_RANK = 12
MAX_DISTANCE_RATIO = 0.3
MAX_RMS_TO_CONTRAST = 0.35
MAX_RMS_TO_GRADIENT = 0.45
MAX_PEAK_TO_GRADIENT = 2.0
MAX_PEAK_DIFFERENCE = 48  # grey levels
MAX_QUADRANT_TO_RMS = 0.3
QUADRANT_TOLERANCE = 1.0  # grey levels
SATURATED_QUADRANT_TOLERANCE = 6.0  # clipped ringing shifts the mean of a black or white area
SATURATION_MARGIN = 8
MIN_THUMBNAIL_SIZE = 8
SEARCH_THUMBNAIL_SIZE = 16
VERIFICATION_THUMBNAIL_SIZE = 32
MAX_FRAME_COUNT = 4
DESCRIPTOR_DIM = 64
BATCH_VALUE_COUNT = 2**22


def find_duplicate_groups(pixels: np.ndarray, pixel_hashes: np.ndarray) -> np.ndarray:
    """Return for each row the lowest index among its identical and near-identical rows.

    Args:
        pixels: The contents of pixels.npy. Embeddings are grouped only if they are identical.
        pixel_hashes: (row_count,), equal for identical rows.
    """
    _, first_indices, inverse = np.unique(pixel_hashes, return_index=True, return_inverse=True)
    groups = first_indices[inverse]
    if pixels.ndim == 2:
        return groups
    rows = np.sort(first_indices)
    descriptors = _compute_descriptors(pixels, rows)
    pairs = rows[find_isolated_pairs(descriptors, NEIGHBOR_RANK, MAX_DISTANCE_RATIO)]
    verified_pairs = [
        batch[_verify_pairs(pixels, batch)] for batch in _split_batches(pixels, pairs)
    ]
    return _label_components(len(pixels), np.concatenate(verified_pairs))[groups]


def _split_batches(pixels: np.ndarray, indices: np.ndarray) -> list[np.ndarray]:
    batch_size = max(1, BATCH_VALUE_COUNT // math.prod(pixels.shape[1:]))
    return np.split(indices, range(batch_size, len(indices), batch_size))


def _compute_thumbnails(pixels: np.ndarray, rows: np.ndarray, max_size: int) -> np.ndarray:
    """Return float32 (row_count, frame_count, channel_count, height, width) thumbnails."""
    size = pixels.shape[-2]
    clips = pixels[rows] if pixels.ndim == 5 else pixels[rows][:, None]
    clips = clips[:, :: math.ceil(clips.shape[1] / MAX_FRAME_COUNT)]
    planes = np.moveaxis(clips, -1, 2).astype(np.float32, order="C")
    # Halving the size removes most of the noise that resampling and compression add.
    thumbnail_size = min(max_size, max(MIN_THUMBNAIL_SIZE, size // 4 * 2))
    bins = np.arange(size) * thumbnail_size // size == np.arange(thumbnail_size)[:, None]
    averaging = (bins / bins.sum(axis=1, keepdims=True)).astype(np.float32)
    return averaging @ planes @ averaging.T


def _compute_descriptors(pixels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Project thumbnails onto fixed random orthonormal directions, which preserves distances."""
    input_dim = _compute_thumbnails(pixels, rows[:1], SEARCH_THUMBNAIL_SIZE).size
    directions = np.random.default_rng(0).standard_normal((input_dim, DESCRIPTOR_DIM), np.float32)
    projection = np.linalg.qr(directions).Q
    return np.concatenate(
        [
            _compute_thumbnails(pixels, batch, SEARCH_THUMBNAIL_SIZE).reshape(-1, input_dim)
            @ projection
            for batch in _split_batches(pixels, rows)
        ]
    )


def _verify_pairs(pixels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return a mask of the pairs whose thumbnails agree both overall and locally."""
    first, second = (
        _compute_thumbnails(pixels, rows, VERIFICATION_THUMBNAIL_SIZE) for rows in pairs.T
    )
    contrast = np.minimum(*(_compute_rms(images.std(axis=(3, 4))) for images in (first, second)))
    is_similar = _compute_rms(first - second) < MAX_RMS_TO_CONTRAST * contrast

    # The other tests use the mean of the channels, since chroma subsampling tints sharp edges.
    first = first.mean(axis=2)
    second = second.mean(axis=2)
    gradient = np.maximum(_compute_gradient_rms(first), _compute_gradient_rms(second))
    difference = first - second
    rms = _compute_rms(difference)
    is_similar &= rms <= MAX_RMS_TO_GRADIENT * gradient
    peak = np.abs(difference).max(axis=(1, 2, 3))
    is_similar &= peak <= np.minimum(MAX_PEAK_TO_GRADIENT * gradient, MAX_PEAK_DIFFERENCE)
    half_size = difference.shape[-1] // 2
    quadrants = difference.reshape(*difference.shape[:2], 2, half_size, 2, half_size)
    quadrant_rms = _compute_rms(quadrants.mean(axis=(3, 5)))
    saturated_fraction = (np.minimum(first, 255 - first) < SATURATION_MARGIN).mean(axis=(1, 2, 3))
    tolerance = QUADRANT_TOLERANCE + SATURATED_QUADRANT_TOLERANCE * saturated_fraction
    return is_similar & (quadrant_rms <= np.maximum(MAX_QUADRANT_TO_RMS * rms, tolerance))


def _compute_rms(values: np.ndarray) -> np.ndarray:
    """Return the root mean square over all axes but the first."""
    return np.sqrt(np.square(values).mean(axis=tuple(range(1, values.ndim))))


def _compute_gradient_rms(images: np.ndarray) -> np.ndarray:
    vertical, horizontal = (_compute_rms(np.diff(images, axis=axis)) for axis in (-2, -1))
    return np.hypot(vertical, horizontal) / math.sqrt(2)


def _label_components(node_count: int, edges: np.ndarray) -> np.ndarray:
    """Return the lowest node index in each node's connected component."""
    if not len(edges):
        return np.arange(node_count)  # avoids importing SciPy
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), (node_count, node_count))
    _, components = connected_components(graph, directed=False)
    return np.unique(components, return_index=True)[1][components]
