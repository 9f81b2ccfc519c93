"""Speed against plain baselines, in one run: python -m benchmarks.speed [CASE...]

The data is synthetic, since speed does not depend on it. docs/speed.md has the results.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory

from benchmarks import commands, interfaces, networks, scale
from benchmarks.timing import run_in_subprocess
from ups.runtime.threads import get_thread_count

CASES = [*networks.CASES, *commands.CASES, *interfaces.CASES, *scale.CASES]


def run_case(case: Callable[[], Iterator[str]]) -> list[str]:
    with TemporaryDirectory() as directory, chdir(directory), redirect_stdout(StringIO()):
        return list(case())


def main(prefixes: list[str]) -> None:
    print(f"Threads: {get_thread_count()}")
    for case in CASES:
        name = case.__name__.removeprefix("measure_")
        if name.startswith(tuple(prefixes or [""])):
            lines = run_in_subprocess(run_case, case)
            print(*(f"{name}: {line}" for line in lines), sep="\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
