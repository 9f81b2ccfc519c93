from tests.support.cli import isolated_directory  # noqa: F401
from tests.support.release_0_1_0 import release_directory  # noqa: F401
