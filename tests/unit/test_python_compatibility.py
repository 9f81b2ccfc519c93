"""GPU images have Python 3.12, so library and stage code must run there too.

Ruff's target version rejects names that an annotation uses before their definition.
"""

import ast
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = [path for name in ("ups", "stages", "benchmarks") for path in (ROOT / name).rglob("*.py")]
NEWER_MODULES = {"annotationlib", "compression"}


def parse_sources():
    return {path: ast.parse(path.read_bytes(), path, feature_version=(3, 12)) for path in SOURCES}


def list_annotations(tree):
    fields = (
        getattr(node, name, None) for node in ast.walk(tree) for name in ("annotation", "returns")
    )
    return [annotation for annotation in fields if annotation]


def list_imported_modules(tree):
    nodes = list(ast.walk(tree))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.split(".")[0] for name in names}


def test_sources_parse_and_evaluate_on_python_3_12():
    for path, tree in parse_sources().items():
        assert not list_imported_modules(tree) & NEWER_MODULES, path
        for annotation in list_annotations(tree):
            for node in ast.walk(annotation):
                if isinstance(node, ast.BinOp):  # `"Name" | None` fails when evaluated eagerly
                    operands = (getattr(side, "value", None) for side in (node.left, node.right))
                    assert not any(isinstance(operand, str) for operand in operands), path


def test_project_files_agree_on_the_python_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    version = (ROOT / ".python-version").read_text().strip()

    assert project["project"]["requires-python"] == f"=={version}.*"
    assert version == "{}.{}".format(*sys.version_info)
    assert project["tool"]["ruff"]["target-version"] == "py312"
