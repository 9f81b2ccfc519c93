"""The number of threads that a process may use."""

import os
import sys


def get_cpu_count() -> int:
    """Return the number of CPUs in this process's affinity mask."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def get_thread_count(limit: int | None = None) -> int:
    """Return the minimum of the CPU count, OMP_NUM_THREADS and `limit`."""
    cpu_count = get_cpu_count()
    # OpenMP takes one count for each nesting level, and ignores an invalid value.
    outer_level = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    granted_count = int(outer_level) if outer_level.isdecimal() else 0
    return min(cpu_count, granted_count or cpu_count, limit or cpu_count)
