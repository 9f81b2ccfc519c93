"""The `ups` command, run in this process."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from ups.cli.main import app
from ups.storage.files import list_files


@pytest.fixture(autouse=True)
def isolated_directory(tmp_path, tmp_path_factory, monkeypatch):
    """An empty working directory and cache directory, on a machine without a GPU."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr("ups.project.machine.is_cuda_available", lambda: False)


def run_ups(*arguments):
    """Return the command's output. A UpsError propagates."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def read_tree(directory):
    return {
        path: path.read_bytes() for path in list_files(Path(directory)) if ".git" not in path.parts
    }
