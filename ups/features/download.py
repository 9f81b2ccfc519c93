"""Retries of downloads from the Hugging Face Hub."""

import logging
import time
from collections.abc import Callable

RETRY_DELAYS_SECONDS = (1, 4)
logger = logging.getLogger("ups")


def retry_download[T](download: Callable[[], T], name: str) -> T:
    """Return the result of `download`, which is repeated after each of RETRY_DELAYS_SECONDS."""
    for delay in RETRY_DELAYS_SECONDS:
        try:
            return download()
        except Exception as error:  # the HTTP client's errors share no base class with the Hub's
            logger.info("Loading %s failed (%s). Retrying.", name, error)
            time.sleep(delay)
    return download()
