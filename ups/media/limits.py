"""Limits on the size of an image, checked from its header before any pixel is decoded."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

MAX_PIXEL_COUNT = 200_000_000
MAX_DECODED_BYTES = 1_600_000_000  # reached only by images with many bands or more than 8 bits
MAX_CONCURRENT_BYTES = 2**28  # a larger image is decoded while no other such image is
PILLOW_BYTES_PER_PIXEL = 4

# Receives the number of bytes that a reader is about to allocate, and may block.
ReserveMemory = Callable[[int], None]
_large_image_lock = threading.RLock()


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXEL_COUNT:
        raise ValueError(f"{width}x{height} exceeds the limit of {MAX_PIXEL_COUNT:,} pixels")


@contextmanager
def limit_memory() -> Iterator[ReserveMemory]:
    """Serialize the decoding of large images, so that peak memory is independent of threads."""
    with ExitStack() as stack:

        def reserve_memory(byte_count: int) -> None:
            if byte_count > MAX_DECODED_BYTES:
                raise ValueError(
                    f"its {byte_count:,} bytes of pixels exceed the limit of {MAX_DECODED_BYTES:,}"
                )
            if byte_count > MAX_CONCURRENT_BYTES:
                stack.enter_context(_large_image_lock)

        yield reserve_memory
