import pytest

from ups.storage import code_digest
from ups.storage.code_digest import compute_code_digest, hash_import_closure

SOURCES = {
    "__init__.py": "from ups import unused",
    "unused.py": "",
    "types.py": "",
    "report/__init__.py": "",
    "report/page.py": (
        "import numpy\n"
        "from typing import TYPE_CHECKING\n"
        "from . import charts\n"
        "if TYPE_CHECKING:\n    from ups.types import Page\n"
        "def render():\n    from ups.models.registry import create_model\n"
    ),
    "report/charts.py": "from ups.report.page import render",
    "report/unused.py": "",
    "report/template/page.html": "<html>",
    "report/__pycache__/page.pyc": "",
    "models/__init__.py": "",
    "models/registry.py": "MODELS = {'a': 'ups.models.a:A'}\nname = f'ups.models.zoo.{0}'",
    "models/a.py": "",
    "models/zoo/__init__.py": "",
    "models/zoo/b.py": "",
}


@pytest.fixture
def install_library(tmp_path, monkeypatch):
    def install(name, overrides=()):
        for relative_path, source in (SOURCES | dict(overrides)).items():
            path = tmp_path / name / relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source)
        monkeypatch.setattr(code_digest, "LIBRARY_DIRECTORY", tmp_path / name)

    return install


def test_closure_has_lazy_relative_and_named_imports_and_package_data(install_library):
    install_library("library")
    excluded = {"__init__.py", "unused.py", "types.py", "report/unused.py"}
    expected = {f"ups/{name}" for name in SOURCES.keys() - excluded if "__pycache__" not in name}

    assert hash_import_closure(["ups.report.page"]).keys() == expected


@pytest.mark.parametrize(
    ("overrides", "expected_equal"),
    [
        ({}, True),
        ({"report/unused.py": "x = 1"}, True),
        ({"__init__.py": "__version__ = '9'"}, True),
        ({"models/a.py": "x = 1"}, False),
        ({"report/template/page.html": "<p>"}, False),
        ({"report/charts.py": "def ("}, False),
    ],
)
def test_digest_depends_on_imported_code_only(install_library, overrides, expected_equal):
    install_library("first")
    original_digest = compute_code_digest("ups.report.page")
    install_library("second", overrides)

    assert (compute_code_digest("ups.report.page") == original_digest) == expected_equal
