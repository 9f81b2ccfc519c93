"""Uncertainty-aware pseudo-label selection. Each public name is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ups.api import Project
    from ups.errors import UpsError
    from ups.prediction.predictor import Predictor
    from ups.selection.arrays import PseudoLabels, select_pseudo_labels

__all__ = ["Predictor", "Project", "PseudoLabels", "UpsError", "select_pseudo_labels"]
_MODULE_NAMES = {
    "Predictor": "ups.prediction.predictor",
    "Project": "ups.api",
    "PseudoLabels": "ups.selection.arrays",
    "UpsError": "ups.errors",
    "select_pseudo_labels": "ups.selection.arrays",
}

if not TYPE_CHECKING:  # a visible __getattr__ would make type checkers accept any name

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("ups-pipeline")
        if name not in _MODULE_NAMES:
            raise AttributeError(f"module 'ups' has no attribute {name!r}")
        return getattr(import_module(_MODULE_NAMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
