"""Inference, from the shape of an array sample, of whether it is an embedding, image or clip."""

import math
from typing import NamedTuple

import numpy as np

from ups.media.limits import check_pixel_count
from ups.media.listing import MediaKind

CHANNEL_COUNTS = (1, 3, 4)
MAX_SIGNAL_CHANNEL_COUNT = 16
MIN_SIGNAL_ASPECT_RATIO = 5


class ArrayLayout(NamedTuple):
    kind: MediaKind
    axes: tuple[int, ...] = ()  # the permutation that puts the channels last
    embedding_dim: int = 0

    def convert_sample(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "embedding":
            return values.reshape(-1).astype(np.float32)
        return values.transpose(self.axes)


def infer_array_layout(shape: tuple[int, ...], dtype: np.dtype) -> ArrayLayout:
    """Return the layout of one sample.

    Raises:
        ValueError: If the sample is of no supported kind, or could be of several.
    """
    if dtype.kind not in "biuf":
        raise ValueError(f"samples must be numbers, and the dtype is {dtype}")
    unsupported_error = ValueError(f"a sample of shape {shape} is no embedding, image or clip")
    if not 1 <= len(shape) <= 4 or 0 in shape:
        raise unsupported_error
    if max(shape) == math.prod(shape):  # (1, 256) or (512, 1, 1)
        return ArrayLayout("embedding", embedding_dim=max(shape))
    check_pixel_count(*sorted(shape)[-2:])
    if len(shape) == 2:
        _check_not_signal(shape)
        return ArrayLayout("image", (0, 1))
    axes = range(len(shape))
    channel_axes = [axis for axis in (axes[-1], axes[-3], 0) if shape[axis] in CHANNEL_COUNTS]
    if not channel_axes:
        raise unsupported_error
    permutation = (*(axis for axis in axes if axis != channel_axes[0]), channel_axes[0])
    if 1 in (shape[permutation[-2]], shape[permutation[-3]]):
        _check_not_signal(tuple(length for length in shape if length > 1))
    return ArrayLayout("image" if len(shape) == 3 else "video", permutation)


def _check_not_signal(shape: tuple[int, ...]) -> None:
    """Reject (channels, time) signals, which resizing to a square would destroy."""
    if min(shape) <= MAX_SIGNAL_CHANNEL_COUNT and max(shape) >= MIN_SIGNAL_ASPECT_RATIO * min(
        shape
    ):
        raise ValueError(
            f"a sample of shape {shape} may be a signal or a narrow image. Reshape the array to "
            f"(N, D) with D = {math.prod(shape)} for embeddings, or to (N, H, W, 1) for images"
        )
