"""Processing of a batch of samples in threads, with a recorded reason for each failure."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ups.errors import DataError, UpsError
from ups.media.samples import Sample


def fill_rows[T](
    rows: np.ndarray,
    process_sample: Callable[[Sample], np.ndarray],
    read_sample: Callable[[T], Sample],
    items: Sequence[T],
    thread_count: int,
) -> dict[int, str]:
    """Set `rows[i]` to `process_sample(read_sample(items[i]))`.

    `read_sample` is called in order and by one thread at a time, as compressed archives require.

    Returns:
        The error message for each index whose row was left unchanged, in index order.
    """
    errors: dict[int, str] = {}
    pending_indices = iter(range(len(items)))
    read_lock = threading.Lock()

    def process_pending(_: int) -> None:
        while True:
            try:
                with read_lock:
                    if (index := next(pending_indices, None)) is None:
                        return
                    sample = read_sample(items[index])
                rows[index] = process_sample(sample)
            except (UpsError, ImportError):
                raise
            except MemoryError:
                raise DataError(
                    "Out of memory while decoding. Allow more memory, lower execution.threads "
                    f"(now {thread_count}), or downscale the largest files."
                ) from None
            except Exception as error:  # decoders raise many types on corrupt input
                assert index is not None
                errors[index] = describe_error(error)

    with ThreadPoolExecutor(thread_count) as executor:
        list(executor.map(process_pending, range(thread_count)))
    return dict(sorted(errors.items()))


def describe_error(error: Exception) -> str:
    """Return why a sample is unreadable, without the path that an OSError would include."""
    return getattr(error, "strerror", None) or str(error) or "corrupt file"
