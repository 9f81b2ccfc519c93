import tempfile
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ups.storage.row_cache import RowCache


def fill_cache(directory, numbers, block_size, owns_block=lambda index: True):
    """Cache the row [n, n] for each number. Return the cache and the numbers computed."""
    computed_numbers = set()

    def compute_rows(indices):
        computed_numbers.update(numbers[indices])
        return numbers[indices, None] * np.ones(2), np.ones(len(indices), bool)

    cache = RowCache(directory, numbers.astype(str), block_size)
    with ThreadPool(2) as pool:
        cache.fill(compute_rows, "rows", owns_block, pool.imap)
    return cache, computed_numbers


@given(
    runs=st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=20), min_size=2, max_size=2),
    block_size=st.integers(1, 8),
    shard_count=st.integers(1, 3),
)
def test_only_new_rows_are_computed_for_any_shard_count(runs, block_size, shard_count):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name, "cache")
        cached_numbers = set()
        for run_index, numbers in enumerate(map(np.array, runs)):
            computed_numbers = set()
            for shard in range(shard_count):
                computed_numbers |= fill_cache(
                    directory, numbers, block_size, lambda index, s=shard: index % shard_count == s
                )[1]
            cache, remaining_numbers = fill_cache(directory, numbers, block_size)
            output_path = Path(name, f"{run_index}.npy")
            cache.write(output_path, (2,), np.float64)

            assert not remaining_numbers
            assert computed_numbers == set(numbers) - cached_numbers
            assert np.array_equal(np.load(output_path), np.stack([numbers] * 2, 1))
            cached_numbers = set(numbers)


@pytest.mark.parametrize("kind", ["index", "rows"])
@pytest.mark.parametrize("length", [0, 50, -5])
def test_truncated_segment_is_recomputed(tmp_path, kind, length):
    numbers = np.arange(4)
    fill_cache(tmp_path / "cache", numbers, 4)
    (path,) = tmp_path.glob(f"cache/*.{kind}.npy")
    path.write_bytes(path.read_bytes()[:length])

    cache, computed_numbers = fill_cache(tmp_path / "cache", numbers, 4)
    cache.write(tmp_path / "rows.npy", (2,), np.float64)

    assert computed_numbers == {0, 1, 2, 3}
    assert np.load(tmp_path / "rows.npy")[:, 0].tolist() == [0, 1, 2, 3]


def test_only_the_row_that_fails_its_checksum_is_recomputed(tmp_path):
    fill_cache(tmp_path, np.arange(4), 4)
    (path,) = tmp_path.glob("*.rows.npy")
    path.write_bytes(path.read_bytes()[:-4] + bytes(4))

    assert fill_cache(tmp_path, np.arange(4), 4)[1] == {3}
