"""The array library on which a head runs: NumPy, or torch for export."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ups.heads.nearest import find_nearest

Array = Any  # of the backend's library


class Backend(NamedTuple):
    """An array namespace, and its equivalent of `find_nearest`."""

    xp: Any
    find_nearest: Callable[[Array, Array, int], tuple[Array, Array]]


NUMPY_BACKEND = Backend(np, find_nearest)


def scale_to_unit_norm(vectors: Array) -> Array:
    """Return the rows of `vectors` with unit L2 norm. A zero row stays zero."""
    return vectors / ((vectors * vectors).sum(1)[:, None] + 1e-20) ** 0.5


def compute_probabilities(logits: Array, is_single_label: bool, xp: Any = np) -> Array:
    """Return the softmax of each row, or for tags the sigmoid of each entry."""
    if not is_single_label:
        return (1 + xp.tanh(logits / 2)) / 2
    exponentials = xp.exp(logits - xp.amax(logits, 1)[:, None])
    return exponentials / exponentials.sum(1)[:, None]
