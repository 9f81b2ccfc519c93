"""The graph of dvc.yaml: which stages are stale, and the bookkeeping before and after each."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ups.artifacts.paths import ProjectPaths
from ups.errors import ProjectError
from ups.orchestration import lockfile
from ups.orchestration.internals import RWLOCK_PATH, DvcRepository, read_lock_owners
from ups.runtime import dependencies, fingerprints

BUSY_MESSAGE = "Another run is using this project{}. Wait for it to finish, or stop it."


def get_rule_name(stage_name: str) -> str:
    """Return the key in dvc.yaml of an expanded stage: "train" for "train@0-gen1"."""
    return stage_name.partition("@")[0]


def find_active_dvc_process(root: Path) -> dict[str, Any] | None:
    """Return the "pid" and "cmd" of a DVC process that is running a stage, if there is one."""
    for owner in read_lock_owners(root):
        # A killed process stays in the file, and its PID may have been reused.
        with suppress(psutil.NoSuchProcess):
            try:
                command = " ".join(psutil.Process(owner["pid"]).cmdline())
            except psutil.AccessDenied:
                return owner
            if command.endswith(owner["cmd"].split()[-1]):
                return owner
    return None


class Pipeline:
    """The stages of the project at `paths`, by their DVC names, in topological order."""

    def __init__(self, paths: ProjectPaths, params: dict[str, Any]) -> None:
        self.paths = paths
        self.repository = DvcRepository(paths.root)
        self._dependency_hashes: dict[str, dict[str, object]] = {}
        self._load_stages()
        if not fingerprints.get_library_link(paths).exists():
            fingerprints.link_library(paths)
        # Predict the outputs of check, so that only the stages that they affect are planned.
        listing_signature = dependencies.link_data(paths, params)
        self._fingerprints = dependencies.compute_fingerprints(paths, params, listing_signature)
        dependencies.update_volatile_marker(paths, is_volatile=listing_signature is not None)
        self._ignored_change = str(dependencies.get_volatile_marker(paths).relative_to(paths.root))

    def acquire_lock(self) -> None:
        """Exclude other runs, or raise ProjectError if there is one."""
        if not self.repository.acquire_lock():
            raise ProjectError(BUSY_MESSAGE.format(""))
        lockfile.repair_dvc_state(self.paths.root, self.repository.run_cache_directory)
        # `dvc repro` releases DVC's lock while a command runs.
        if owner := find_active_dvc_process(self.paths.root):
            self.repository.release_lock()
            raise ProjectError(BUSY_MESSAGE.format(f" (process {owner['pid']}: {owner['cmd']})"))
        (self.paths.root / RWLOCK_PATH).unlink(missing_ok=True)
        if self._read_definitions() != self._definitions:  # another run has ended meanwhile
            self.stages = self.repository.load_stages()

    def list_changes(self, name: str) -> list[str]:
        """Return what makes a stage stale: "command", parameter keys, paths and source files."""
        changes = self.repository.list_changes(name)
        rule_name = get_rule_name(name)
        if rule_name in self._fingerprints:
            changes += self._list_fingerprint_changes(rule_name)
        if rule_name == "check":
            for stage in self._fingerprints:
                changes += self._list_fingerprint_changes(stage)
        return [change for change in dict.fromkeys(changes) if change != self._ignored_change]

    def find_pending_stages(self, is_stale: Callable[[str], object]) -> set[str]:
        """Return the stale stages and their descendants, which is the most that may have to run."""
        pending: set[str] = set()
        for name in self.stages:
            if self.has_pending_input(name, pending) or is_stale(name):
                pending.add(name)
        return pending

    def has_pending_input(self, name: str, pending: set[str]) -> bool:
        """Return whether running `pending` may change an input that `list_changes` has read."""
        parents = pending.intersection(self.stages[name].parents)
        return any(not self.stages[parent].meta.get("predicted") for parent in parents)

    def add_ancestors(self, names: Iterable[str]) -> set[str]:
        closure = set(names)
        for name, stage in reversed(self.stages.items()):
            if name in closure:
                closure.update(stage.parents)
        return closure

    def find_producers(self, path: Path) -> list[str]:
        """Return the stages that write the relative `path`, or write into it."""
        return [
            name
            for name, stage in self.stages.items()
            if any(path.is_relative_to(out) or path in out.parents for out in stage.outputs)
        ]

    def prepare_stage(self, name: str, *, force: bool) -> str | None:
        """Return the stage's command, or None if it is fresh or was restored from the run cache."""
        self.repository.clear_memo()
        if not force and not self.list_changes(name):
            return None
        hashes = self.repository.hash_dependencies(name)
        if missing_paths := [path for path, value in hashes.items() if value is None]:
            raise ProjectError(f"{name} depends on {missing_paths[0]}, which is missing.")
        self.repository.remove_outputs(name)
        if not force and self.repository.restore_outputs(name):
            self._commit_stage(name)
            return None
        self._dependency_hashes[name] = hashes
        return self.stages[name].command

    def record_stage(self, name: str) -> None:
        """Commit a stage that has run, unless its dependencies changed after `prepare_stage`."""
        if name not in self._dependency_hashes:
            return
        self.repository.clear_memo()
        hashes = self.repository.hash_dependencies(name)
        expected_hashes = self._dependency_hashes[name]
        if changes := [path for path, value in hashes.items() if value != expected_hashes[path]]:
            raise ProjectError(
                f"{', '.join(changes)} changed while {name} ran, so it was not recorded. "
                "Run the same command again."
            )
        self._commit_stage(name)
        del self._dependency_hashes[name]
        if name == "check":
            self._fingerprints = {}  # DVC now sees them

    def _commit_stage(self, name: str) -> None:
        lockfile.write_lockfile_entry(self.paths.root, self.repository.commit_stage(name))

    def _list_fingerprint_changes(self, stage: str) -> list[str]:
        stored = fingerprints.read_fingerprint(self.paths, stage)
        expected = self._fingerprints[stage]
        if not stored:
            return ["fingerprint"]
        changes = ["data.path"] if stored.get("listing") != expected.get("listing") else []
        for part in ("code", "params"):
            old = stored.get(part, {})
            new = expected[part]
            changes += [key for key in old | new if old.get(key) != new.get(key)]
        return changes

    def _read_definitions(self) -> list[bytes]:
        paths = (self.paths.root / "dvc.yaml", self.paths.root / "dvc.lock", self.paths.params)
        return [path.read_bytes() for path in paths if path.exists()]

    def _load_stages(self) -> None:
        self._definitions = self._read_definitions()
        try:
            self.stages = self.repository.load_stages()
        except ProjectError:  # DVC was killed while it wrote dvc.lock, or is writing it now
            if not self.repository.acquire_lock():
                raise ProjectError(BUSY_MESSAGE.format("")) from None
            try:
                lockfile.repair_lockfile(self.paths.root)
                self.stages = self.repository.load_stages()
            finally:
                self.repository.release_lock()
