"""Digests of the source files that a module imports, directly or transitively.

The closure is computed from the source text, so it includes imports inside functions, and no
module is executed. It also follows string literals that name a module, as a registry of lazy
imports has them. A literal that ends in a dot stands for every module of that package.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from ups.storage import files

LIBRARY_DIRECTORY = Path(__file__).resolve().parents[1]
MODULE_LITERAL_PATTERN = re.compile(r"""["'](ups(?:\.\w+)+\.?)""")


def compute_code_digest(*modules: str) -> str:
    """Return a cache key for the import closure of library modules, such as "ups.media.decoder"."""
    return files.compute_cache_key(hash_import_closure(modules))


def hash_import_closure(
    modules: Iterable[str], stages_directory: Path | None = None
) -> dict[str, str]:
    """Hash each source and data file in the import closure of `modules`.

    Args:
        modules: Dotted names in the package `ups`, or in `stages`.
        stages_directory: The directory of the package `stages`, if it is part of the closure.

    Returns:
        The hash of each file by its relative path, such as "ups/errors.py", in sorted order.
    """
    hashes: dict[str, str] = {}
    pending = list(modules)
    visited = {"ups"}  # ups/__init__.py only holds the version and the lazy public API
    while pending:
        module = pending.pop()
        if module in visited:
            continue
        visited.add(module)
        package = module.rpartition(".")[0]
        pending += [package] if package else []
        base_name = module.replace(".", "/").rstrip("/")
        base_path = locate_source_file(base_name, stages_directory)
        if base_path is None:
            continue
        if module.endswith("."):
            pending += [module + path.stem for path in base_path.glob("[!_]*")]
            continue
        if base_path.is_dir():
            package = module
            for path in _list_package_data(base_path):
                hashes[f"{base_name}/{path.relative_to(base_path)}"] = files.hash_file(path)
        suffix = "/__init__.py" if base_path.is_dir() else ".py"
        if (source_path := Path(f"{base_path}{suffix}")).is_file():
            hashes[base_name + suffix] = files.hash_file(source_path)
            pending += list_imports(source_path.read_bytes(), package)
    return dict(sorted(hashes.items()))


def locate_source_file(name: str, stages_directory: Path | None) -> Path | None:
    """Map a relative path under "ups" or "stages" to its location. Other packages give None."""
    package, _, relative_path = name.partition("/")
    directory = {"ups": LIBRARY_DIRECTORY, "stages": stages_directory}.get(package)
    return directory and directory / relative_path


@cache
def list_imports(source: bytes, package: str) -> tuple[str, ...]:
    """Return the dotted names that `source`, a module of `package`, may import at run time."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return ()  # reported by the stage that imports the module
    literals = MODULE_LITERAL_PATTERN.findall(source.decode(errors="replace"))
    return (*_walk_imports(tree, package), *literals)


def _walk_imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{module}.{alias.name}" for alias in node.names)
    is_type_only = isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"
    children = getattr(node, "orelse", ()) if is_type_only else ast.iter_child_nodes(node)
    for child in children:
        if not isinstance(child, ast.expr):
            yield from _walk_imports(child, package)


def _list_package_data(directory: Path) -> Iterator[Path]:
    """Yield the files of a package other than modules, subpackages and hidden files."""
    for entry in directory.iterdir():
        if entry.suffix != ".py" and not (entry / "__init__.py").exists():
            for path in files.list_files(entry):
                if not path.name.startswith(".") and not path.name.endswith("~"):
                    yield path
