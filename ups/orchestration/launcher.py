"""Starting Snakemake for a project, from any working directory."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def start_snakemake(root: Path, arguments: Sequence[str], **options: Any) -> subprocess.Popen:
    """Start Snakemake with this interpreter, which also runs the stages outside conda.

    Args:
        root: The project directory. Relative paths in `arguments` are relative to it.
        arguments: Snakemake's command line, such as ["--cores", "8"].
        **options: Passed to `subprocess.Popen`.
    """
    return subprocess.Popen([sys.executable, "-m", "snakemake", *arguments], cwd=root, **options)
