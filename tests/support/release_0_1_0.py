"""The files that release 0.1.0 stored."""

import tarfile
from pathlib import Path

import pytest

ARCHIVE_PATH = Path(__file__).parents[1] / "fixtures/release_0_1_0/stored.tar.xz"


@pytest.fixture
def release_directory(tmp_path):
    with tarfile.open(ARCHIVE_PATH) as archive:
        archive.extractall(tmp_path / "release", filter="data")
    return tmp_path / "release"
