"""Exact nearest-neighbor search by inner product."""

import numpy as np

MAX_SIMILARITY_COUNT = 2**21  # queries times keys, in one matrix product
MAX_CHUNK_SIZE = 64


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` as float32 with unit L2 norm. A zero row stays zero."""
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.linalg.vector_norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def find_nearest(queries: np.ndarray, keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's `k` largest inner products with `keys`, descending, and their indices."""
    batch_size = max(256, MAX_SIMILARITY_COUNT // len(keys))
    chunk_size = int(np.clip(np.sqrt(len(keys) / k), 1, MAX_CHUNK_SIZE))
    padded_keys = np.pad(keys, ((0, -len(keys) % chunk_size), (0, 0)))
    similarities = np.empty((len(queries), k), np.float32)
    indices = np.empty((len(queries), k), np.int32)
    for start in range(0, len(queries), batch_size):
        rows = slice(start, start + batch_size)
        products = queries[rows] @ padded_keys.T
        products[:, len(keys) :] = -np.inf
        # The k largest values lie in the k chunks with the largest maxima, and a vectorized
        # maximum costs a fraction of a partition.
        maxima = products.reshape(len(products), chunk_size, -1).max(1)
        chunks = np.argpartition(maxima, -k, axis=1)[:, -k:]
        columns = chunks[:, :, None] + np.arange(chunk_size) * maxima.shape[1]
        columns = columns.reshape(len(products), -1)
        values = np.take_along_axis(products, columns, 1)
        order = np.argsort(-values, axis=1)[:, :k]
        similarities[rows] = np.take_along_axis(values, order, 1)
        indices[rows] = np.take_along_axis(columns, order, 1)
    return similarities, indices
