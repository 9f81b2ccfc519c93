"""Timers for functions and for Python processes."""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

# An intermediate process, because a child's peak RSS starts at its parent's RSS.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_best_times(*functions: Callable[[], Any], rounds: int = 3) -> np.ndarray:
    """Call the functions alternately, and return each one's minimum time in seconds."""
    durations = np.zeros((rounds, len(functions)))
    for round_index, index in np.ndindex(durations.shape):
        start_time = time.perf_counter()
        functions[index]()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
            torch.cuda.synchronize()
        durations[round_index, index] = time.perf_counter() - start_time
    return durations.min(0)


def run_in_subprocess[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a new process, since stages tune their process's memory allocator."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_python(*arguments: str, memory: float | None = None) -> tuple[float, float]:
    """Return the seconds and the peak RSS in GB of `python *arguments`, limited to `memory` GB."""
    limit = ["prlimit", f"--data={memory * 1e9:.0f}"] if memory else []
    command = [*limit, sys.executable, "-S", "-c", PEAK_MEMORY_SCRIPT, sys.executable, *arguments]
    start_time = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return time.perf_counter() - start_time, int(result.stdout.split()[-1]) * 1024 / 1e9


def measure_module(command: str, memory: float | None = None) -> tuple[float, float]:
    return measure_python("-m", *command.split(), memory=memory)
