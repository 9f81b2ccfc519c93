"""A test of whether horizontal flips preserve the labels."""

import numpy as np

# Fraction of nearest-neighbor matches. A few near-duplicates alone lose some when flipped.
MAX_MATCH_LOSS = 0.2


def check_flip_invariance(
    images: np.ndarray, class_mask: np.ndarray, *, is_photographic: bool
) -> tuple[bool, str]:
    """Return whether flipped images match their own class as often as the originals, and why.

    A wrong flip costs more than a missing one, so an inconclusive test enables it only for photos.

    Args:
        images: Shape (sample_count, size, size, channel_count).
        class_mask: Shape (sample_count, class_count).
        is_photographic: Whether the images are color photos.
    """
    image_type = "photos" if is_photographic else "not photos"
    default = is_photographic, f"too few labels to test, and these are {image_type}"
    if len(images) < 2:
        return default
    original_matches = _match_nearest_class(images, images, class_mask)
    flipped_matches = _match_nearest_class(images[:, :, ::-1], images, class_mask)
    lost_count = original_matches.sum() - flipped_matches.sum()
    noise_margin = 2 * np.sqrt((original_matches != flipped_matches).sum())
    max_lost_count = MAX_MATCH_LOSS * original_matches.sum()
    reason = (
        f"{original_matches.mean():.0%} are nearest to their own class, "
        f"{flipped_matches.mean():.0%} when flipped"
    )
    if lost_count > max(noise_margin, max_lost_count):
        return False, reason
    return (True, reason) if lost_count + max(noise_margin, 3) < max_lost_count else default


def _match_nearest_class(
    queries: np.ndarray, images: np.ndarray, class_mask: np.ndarray
) -> np.ndarray:
    """Return whether each query shares a class with its nearest image, excluding itself."""
    similarities = _normalize_images(queries) @ _normalize_images(images).T
    np.fill_diagonal(similarities, -np.inf)
    return (class_mask & class_mask[similarities.argmax(1)]).any(1)


def _normalize_images(images: np.ndarray) -> np.ndarray:
    rows = images.reshape(len(images), -1).astype(np.float32)
    rows -= rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
