"""Progress bars with a rate and the time left."""

import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 3  # shorter work shows no bar


def track_progress[T](items: Iterable[T], name: str, total: int | None = None) -> Iterable[T]:
    """Iterate over `items`, counting each as one step."""
    return tqdm(items, name, total, **_get_bar_options())


def track_batches[T: Sized](batches: Sequence[T], name: str) -> Iterator[T]:
    """Iterate over `batches`, counting their samples."""
    sample_count = sum(map(len, batches))
    with tqdm(desc=name, total=sample_count, unit=" samples", **_get_bar_options()) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))


def _get_bar_options() -> dict[str, Any]:
    interval = 0.5 if sys.stderr.isatty() else 30
    return {"delay": DELAY_SECONDS, "mininterval": interval, "maxinterval": interval, "ascii": True}
