from tests.support.cli import isolated_directory  # noqa: F401
