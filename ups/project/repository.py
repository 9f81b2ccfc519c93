"""The git repository that DVC requires."""

import shutil
import subprocess
from pathlib import Path

from ups.errors import ProjectError

FALLBACK_IDENTITY = {"user.name": "UPS", "user.email": "ups@localhost"}


def run_git(directory: Path, *arguments: str, check: bool = True) -> str:
    """Run git in `directory` and return its standard output."""
    if not shutil.which("git"):
        raise ProjectError("DVC requires git, which is not on PATH. Install git.")
    result = subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True)
    if check and result.returncode:
        raise ProjectError(f"git failed in {directory}: {(result.stderr or result.stdout).strip()}")
    return result.stdout.strip()


def commit_files(root: Path, names: list[str]) -> None:
    """Commit `names` and no other staged file. `dvc exp run` requires an initial commit."""
    if not (root / ".git").exists():
        run_git(root, "init")
    identity_options = []
    for key, fallback in FALLBACK_IDENTITY.items():
        value = run_git(root, "config", key, check=False) or fallback
        identity_options += ["-c", f"{key}={value}"]
    run_git(root, "add", "--force", "--", *names)
    if run_git(root, "status", "--porcelain", "--", *names):
        message = "Set up a UPS project"
        run_git(root, *identity_options, "commit", "--message", message, "--", *names)
