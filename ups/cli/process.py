"""Process-wide state, which only the command line sets."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def print_log_messages() -> Iterator[None]:
    """Print the library's messages to standard output."""
    logger = logging.getLogger("ups")
    handler = logging.StreamHandler(sys.stdout)
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
