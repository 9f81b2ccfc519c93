"""The name, the command-line options and the log of a job, which is one execution of a stage."""

import argparse
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ups.errors import UpsError


def format_job_name(stage: str, seed: int | None = None, generation: int | None = None) -> str:
    """Return the name of a job's log and lock, such as "train-seed0-gen1"."""
    coordinates = {"seed": seed, "gen": generation}
    suffixes = (f"{prefix}{value}" for prefix, value in coordinates.items() if value is not None)
    return "-".join([stage, *suffixes])


def create_job_parser(stage: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m stages.{stage}")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--generation", type=int)
    parser.add_argument("--shard", type=int, nargs=2, metavar=("INDEX", "COUNT"))
    return parser


def parse_job_arguments(stage: str, argv: Sequence[str] | None) -> argparse.Namespace:
    return create_job_parser(stage).parse_args(argv)


class LogFileHandler(logging.FileHandler):
    """Drops a record that cannot be written, so a full disk is reported once, by the stage."""

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)


@contextmanager
def log_job(log_path: Path) -> Iterator[None]:
    """Send the library's log to `log_path`, and its INFO records to stdout too."""
    log_path.parent.mkdir(exist_ok=True)
    file_handler = LogFileHandler(log_path, "w", encoding="utf-8")
    file_handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    console_handler = logging.StreamHandler(sys.stdout)
    console_handler.setLevel(logging.INFO)
    logger = logging.getLogger("ups")
    previous_handlers = logger.handlers
    previous_propagate = logger.propagate
    previous_level = logger.level
    logger.handlers = [file_handler, console_handler]
    logger.propagate = False
    logger.setLevel(logging.DEBUG)
    logger.debug("started")
    try:
        yield
        logger.debug("finished")
    except Exception as error:
        logger.debug("failed: %s", error, exc_info=not isinstance(error, UpsError))
        raise
    finally:
        logger.handlers = previous_handlers
        logger.propagate = previous_propagate
        logger.setLevel(previous_level)
        with suppress(OSError):
            file_handler.close()
