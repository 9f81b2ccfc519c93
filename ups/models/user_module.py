"""Imports a user's network from the copy of models/ in a backbone directory.

Each copy becomes a package with a unique name, so that one process can load several projects whose
modules have equal names. Neither `sys.path` nor the name `models` in `sys.modules` changes.
"""

import builtins
import importlib
import inspect
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from ups.errors import ConfigError
from ups.models.dropout import replace_dropout_layers
from ups.storage.files import compute_cache_key

USER_PACKAGE = "models"
ALIAS_PREFIX = "_ups_models_"


def create_user_module(
    name: str, backbone_directory: Path, class_count: int, channel_count: int
) -> nn.Module:
    """Instantiate `name`, which has the form `module:Class`, with MC dropout layers."""
    module_name, _, attribute = name.partition(":")
    try:
        alias = _register_package(backbone_directory.absolute() / USER_PACKAGE)
        factory = getattr(importlib.import_module(_apply_alias(module_name, alias)), attribute)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ConfigError(f"model.name: cannot import {name}: {error}") from None
    arguments = {"num_classes": class_count}
    if "in_channels" in inspect.signature(factory).parameters:
        arguments["in_channels"] = channel_count
    return replace_dropout_layers(factory(**arguments))


def _apply_alias(module_name: str, alias: str) -> str:
    package, dot, submodule = module_name.partition(".")
    return alias + dot + submodule if package == USER_PACKAGE else module_name


class _AliasLoader(SourceFileLoader):
    """Executes a module in which `import models...` resolves to the module's own package."""

    def exec_module(self, module: ModuleType) -> None:
        alias = module.__name__.partition(".")[0]

        def import_module(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            name = name if level else _apply_alias(name, alias)
            return builtins.__import__(name, globals, locals, fromlist, level)

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_module}
        super().exec_module(module)

    def set_data(self, *arguments: Any, **options: Any) -> None:
        """Write no bytecode: the directory is a pipeline output."""


class _AliasFinder:
    """Finds the submodules of aliased packages, and no other module."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(ALIAS_PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _AliasLoader(name, spec.loader.path)
        return spec


def _register_package(directory: Path) -> str:
    """Import `directory` as a package named for its path and content, and return that name."""
    alias = ALIAS_PREFIX + compute_cache_key(str(directory), directory)
    if alias in sys.modules:
        return alias
    if _AliasFinder not in sys.meta_path:
        sys.meta_path.insert(0, _AliasFinder)
    importlib.invalidate_caches()
    init_path = directory / "__init__.py"
    loader = _AliasLoader(alias, str(init_path))
    spec = spec_from_file_location(alias, init_path, loader=loader)
    assert spec
    sys.modules[alias] = module_from_spec(spec)
    try:
        if init_path.exists():
            loader.exec_module(sys.modules[alias])
    except BaseException:
        del sys.modules[alias]
        raise
    return alias
