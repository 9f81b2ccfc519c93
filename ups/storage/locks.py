"""File locks that show which jobs are running, and keep a job from running twice at once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


def get_lock_path(work_directory: Path, name: str) -> Path:
    return work_directory / "locks" / name


@contextmanager
def lock_job(work_directory: Path, job_name: str) -> Iterator[None]:
    """Hold the job's lock. Block while another process holds it, such as an orphaned job."""
    lock = FileLock(get_lock_path(work_directory, job_name))
    try:
        lock.acquire(timeout=0.2)  # outlasts a probe by is_job_running
    except Timeout:
        logging.getLogger("ups").info("Waiting for another process that is running %s.", job_name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_job_running(work_directory: Path, job_name: str) -> bool:
    """Return whether a process holds the lock of the job or of one of its shards.

    `job_name` may be a glob pattern.
    """
    lock_directory = get_lock_path(work_directory, job_name).parent
    for path in (*lock_directory.glob(job_name), *lock_directory.glob(f"{job_name}-shard*")):
        try:
            with FileLock(path, blocking=False):
                continue
        except Timeout:
            return True
    return False
