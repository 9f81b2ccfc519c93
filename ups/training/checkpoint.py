"""A single checkpoint file, which training replaces at intervals and when it is asked to stop."""

import pickle
import time
import zipfile
from pathlib import Path
from typing import Any

import torch

from ups.storage.files import write_atomically


class Checkpoint:
    """Saves and loads a trainer's state. Set `stop_requested` to save and stop after this step."""

    def __init__(self, path: Path, interval_seconds: float) -> None:
        self.path = path
        self.interval_seconds = interval_seconds
        self.stop_requested = False
        self._save_time = time.monotonic()

    def load(self, device: torch.device) -> dict[str, Any] | None:
        """Return the saved state on `device`, or None if the file is missing or corrupt."""
        try:
            with zipfile.ZipFile(self.path) as archive:  # torch.load does not verify checksums
                if archive.testzip():
                    return None
            return torch.load(self.path, device)
        except (FileNotFoundError, zipfile.BadZipFile, RuntimeError, pickle.UnpicklingError):
            return None

    def is_due(self) -> bool:
        return self.stop_requested or time.monotonic() - self._save_time >= self.interval_seconds

    def save(self, state: dict[str, Any]) -> None:
        with write_atomically(self.path) as temporary_path, temporary_path.open("wb") as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # torch's writer wraps the OSError of a full disk
                raise (error.__context__ or error) from None
        self._save_time = time.monotonic()
